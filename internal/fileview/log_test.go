package fileview

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// foreignTable is one file group, whose files are put as another engine would put them.
type foreignTable struct {
	t       *testing.T
	store   store.Store
	props   *props.Properties
	journal *timeline.Journal
}

func newForeignTable(t *testing.T, version int) *foreignTable {
	x := &foreignTable{t: t, store: store.NewMemory(nil), props: props.New("t", version, []string{"id"}, nil, nil)}
	must(t, props.Create(t.Context(), x.store, x.props))
	must(t, CreatePartition(t.Context(), x.store, "", at(1)))
	x.journal = timeline.NewJournal(x.store, time.Now, slog.New(slog.DiscardHandler))
	t.Cleanup(x.journal.Wait)
	return x
}

func at(second int) string             { return fmt.Sprintf("202001010000%02d000", second) }
func baseAt(second int) string         { return "g_1-2-3_" + at(second) + ".parquet" }
func logAt(second, version int) string { return fmt.Sprintf(".g_%s.log.%d_1-2-3", at(second), version) }

func (x *foreignTable) put(names ...string) {
	for _, name := range names {
		must(x.t, x.store.Put(x.t.Context(), name, []byte("x")))
	}
}

func (x *foreignTable) mark(name string, content []byte) {
	must(x.t, x.store.Put(x.t.Context(), x.props.TimelineDir()+"/"+name, content))
}

func (x *foreignTable) commit(began, completed int, names ...string) {
	x.put(names...)
	body := timeline.CommitBody{Written: map[string][]timeline.WriteStat{}}
	for _, name := range names {
		body.Written[""] = append(body.Written[""], timeline.WriteStat{FileID: "g", Path: name, Size: 1})
	}
	text, err := json.Marshal(body)
	must(x.t, err)
	times := at(began) + "_" + at(completed)
	if x.props.Version == 6 {
		times = at(began)
	}
	x.mark(times+".deltacommit", text)
}

func (x *foreignTable) load() (*View, *timeline.Timeline) {
	now, err := x.journal.Load(x.t.Context())
	must(x.t, err)
	return NewView(x.journal, StorageLister{Store: x.store}, 4), now
}

func (x *foreignTable) want(names ...string) Slice {
	x.t.Helper()
	view, now := x.load()
	live, err := view.Slices(x.t.Context(), now, nil)
	must(x.t, err)
	if got := Paths(AllFiles(live)); len(live) != 1 || !slices.Equal(got, names) {
		x.t.Fatalf("%d slices have %v, want %v", len(live), got, names)
	}
	return live[0]
}

func TestLogsApplyByTheirStartAndThenTheirVersion(t *testing.T) {
	x := newForeignTable(t, 9)
	x.commit(1, 2, logAt(1, 1))
	x.want(logAt(1, 1))
	x.commit(3, 9, logAt(3, 10), logAt(3, 2))
	x.commit(4, 5, logAt(4, 1))
	x.want(logAt(1, 1), logAt(3, 2), logAt(3, 10), logAt(4, 1))
}

func TestALogBelongsWhereItsCommitCompleted(t *testing.T) {
	x := newForeignTable(t, 9)
	x.commit(1, 2, baseAt(1))
	x.commit(3, 4, logAt(3, 1))
	x.commit(5, 7, logAt(5, 1))
	x.commit(8, 9, logAt(8, 1))
	x.mark(at(6)+".compaction.requested", nil)
	x.put(baseAt(6))
	x.want(baseAt(1), logAt(3, 1), logAt(5, 1), logAt(8, 1))

	x.commit(6, 10, baseAt(6))
	x.want(baseAt(6), logAt(5, 1), logAt(8, 1))
	view, now := x.load()
	then, err := view.AsOf(t.Context(), now, at(3), nil)
	must(t, err)
	if got := Paths(AllFiles(then)); !slices.Equal(got, []string{baseAt(1), logAt(3, 1)}) {
		t.Errorf("earlier the table had %v", got)
	}

	// hudi-rs loses the log now.
	archived, err := x.journal.Archive(t.Context(), now, at(8))
	if err != nil || archived != 4 {
		t.Fatalf("%d instants were archived: %v", archived, err)
	}
	x.want(baseAt(6), logAt(5, 1), logAt(8, 1))
}

func TestFilesThatNoCommitWroteHideNothingAndAddNothing(t *testing.T) {
	x := newForeignTable(t, 9)
	x.commit(1, 2, baseAt(1))
	// Spark would attach the next log to this base file, and then ignore both.
	x.mark(at(3)+".deltacommit.inflight", nil)
	x.put(baseAt(3), logAt(3, 1), logAt(4, 1), logAt(5, 2)+".tmp", logAt(5, 2)+".cdc", "."+logAt(5, 1)+".crc")
	x.commit(5, 6, logAt(5, 1))
	x.want(baseAt(1), logAt(5, 1))
}

func TestALostLogStaysInItsSlice(t *testing.T) {
	x := newForeignTable(t, 9)
	x.commit(1, 2, baseAt(1))
	x.commit(3, 4, logAt(3, 1))
	must(t, x.store.Delete(t.Context(), logAt(3, 1)))
	x.want(baseAt(1), logAt(3, 1))
	view, now := x.load()
	audit, err := view.Audit(t.Context(), now)
	must(t, err)
	var missing *MissingError
	if !errors.As(audit.Err(), &missing) || missing.Path != logAt(3, 1) || len(audit.Foreign) > 0 {
		t.Errorf("the audit found %+v", audit)
	}
}

func TestVersion6NamesLogsAfterTheirSlice(t *testing.T) {
	x := newForeignTable(t, 6)
	x.commit(1, 0, baseAt(1))
	x.commit(2, 0, logAt(1, 1))
	x.mark(at(3)+".compaction.requested", nil)
	x.commit(4, 0, logAt(3, 1)) // which hudi-rs misses
	x.mark(at(5)+".deltacommit.inflight", nil)
	x.put(logAt(3, 2))
	slice := x.want(baseAt(1), logAt(1, 1), logAt(3, 1))
	if !slice.Counts(at(4)) || slice.Counts(at(5)) || slice.LastWritten() < at(4) {
		t.Error("the slice is wrong about its blocks")
	}
	x.commit(3, 0, baseAt(3))
	x.want(baseAt(3), logAt(3, 1))
}
