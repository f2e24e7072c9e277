package timeline

import (
	"bytes"
	"context"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro/ocf"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

func TestFileNames(t *testing.T) {
	for name, want := range map[string]Instant{
		"10.commit.requested":    {Time: "10", Action: Commit},
		"10.inflight":            {Time: "10", Action: Commit, State: Inflight},
		"10.clustering.inflight": {Time: "10", Action: Clustering, State: Inflight},
		"10_11.replacecommit":    {Time: "10", Completion: "11", Action: Replace, State: Completed},
		"10.clean":               {Time: "10", Action: Clean, State: Completed},
	} {
		if got, ok := parseInstant(name); !ok || !reflect.DeepEqual(got, want) || got.fileName() != name {
			t.Errorf("%s is %+v, spelled %s", name, got, got.fileName())
		}
	}
	for _, name := range []string{"hoodie.properties", "history", "10_11.commit.tmp", ".10.commit.crc", "10"} {
		if _, ok := parseInstant(name); ok {
			t.Errorf("%s passes for an instant", name)
		}
	}
}

func TestTimeAfter(t *testing.T) {
	for _, c := range [][3]string{
		{"", "20300101000000001", "20300101000000002"},
		{"20300101000000002", "20300101000000002", "20300101000000004"},
		{"20301231235959999", "20300101000000000", "20310101000000000"},
		{"20300101000000", "20200101000000000", "20300101000001000"},
	} {
		if got, err := timeAfter(c[0], c[1], forWrite); err != nil || got != c[2] {
			t.Errorf("after %q at %s: got %s, %v, want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func listed(ledger Ledger, names string) *Timeline {
	var entries []store.Entry
	for name := range strings.FieldsSeq(names) {
		entries = append(entries, store.Entry{Name: name})
	}
	return newTimeline(props.New("t", 9, nil, nil, nil), entries, &Decision{Ledger: ledger})
}

func TestWhichFilesCount(t *testing.T) {
	ledger := Ledger{Floor: "30", Dead: spans{}.with(span{From: "60", Through: "69"}).with(span{From: "20"})}
	tl := listed(ledger, "10_11.commit 30_31.commit 40.inflight 50.clustering.inflight "+
		"50_51.replacecommit 62_63.commit")
	for time, want := range map[string]bool{"10": true, "15": true, "20": false, "30": true, "35": false, "40": false,
		"50": true, "62": false} {
		if tl.Committed(time) != want {
			t.Errorf("files of %s count: %v", time, !want)
		}
	}
	if want := []string{"10_11.commit", "62_63.commit"}; !reflect.DeepEqual(tl.leftovers, want) {
		t.Errorf("leftovers are %v, want %v", tl.leftovers, want)
	}
}

func TestCommitsSince(t *testing.T) {
	old := listed(Ledger{}, "10_11.commit 20.inflight 30_31.commit")
	for names, want := range map[string]bool{
		"10_11.commit 20_41.commit 30_31.commit": true,
		"10_11.commit 30_31.commit 40_41.commit": true,
		"30_31.commit 40_41.commit":              false, // 20 may have completed and been archived
		"10_11.commit 40_41.commit":              false, // 30 was undone
	} {
		if added, whole := listed(Ledger{}, names).commitsSince(old); whole != want || len(added) != 1 {
			t.Errorf("%s: added %v, whole %v", names, added, whole)
		}
	}
}

func TestBodiesRoundTripAndRefuseTruncation(t *testing.T) {
	want := &CommitBody{
		Written: map[string][]WriteStat{"p": {{FileID: "f", Size: 1 << 40}}}, Replaced: map[string][]string{"p": {"g"}},
		Extra: map[string]string{"k": "é"}, Operation: OpOverwrite,
	}
	for _, version := range []int{6, 9} {
		data, err := encodeCommit(want, version)
		storetest.Must(t, err)
		if got, err := decodeNew[CommitBody](data); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("version %d: got %+v, %v", version, got, err)
		}
		for n := 1; n < len(data)-16; n++ {
			if _, err := decodeNew[CommitBody](data[:n]); err == nil {
				t.Fatalf("version %d: the first %d of %d bytes pass for a body", version, n, len(data))
			}
		}
	}
	data, err := encodeAvro(want)
	storetest.Must(t, err)
	r, err := ocf.NewReader(bytes.NewReader(data))
	storetest.Must(t, err)
	if !strings.Contains(r.Schema().String(), "HoodieReplaceCommitMetadata") {
		t.Errorf("a replacecommit has the schema %s", r.Schema())
	}
}

// A writer pauses before its put for so long that its number is free again.
func TestNumberOfADeletedDecisionWinsNothing(t *testing.T) {
	ctx, s := context.Background(), store.NewMemory(nil)
	storetest.Must(t, props.Create(ctx, s, props.New("t", 9, []string{"id"}, nil, nil)))
	newLog := func() *Journal { return testJournal(s) }
	rival := newLog()
	err := newLog().decide(ctx, func(_ *Timeline, d *Decision) error {
		for range keptDecisions + 1 {
			storetest.Must(t, rival.Decide(ctx, func(*Timeline, *Decision) error { return nil }))
		}
		storetest.Must(t, rival.Sweep(ctx, rival.newest))
		d.Create("published", nil)
		return nil
	})
	storetest.WantError(t, err, ErrCommitUnknown)
	storetest.Must(t, newLog().Decide(ctx, func(*Timeline, *Decision) error { return nil }))
	if _, err := s.Get(ctx, "published"); err == nil {
		t.Error("the stale decision was carried out")
	}
}

// A restore leaves this, once Spark has archived up to the savepoint.
func TestArchivedFilesCountWhenEveryCommitIsSaved(t *testing.T) {
	tl := listed(Ledger{}, "30_31.commit 30_40.savepoint")
	if !tl.Committed("20") || !tl.Committed("30") || tl.Committed("35") {
		t.Errorf("files count before %q", tl.Start())
	}
}

func testJournal(s store.Store) *Journal {
	return NewJournal(s, time.Now, slog.New(slog.DiscardHandler))
}
