package ingest

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

const roomy = 256 << 20

func TestCommitsByAgeAndBySize(t *testing.T) {
	for _, options := range []Options{{FlushInterval: time.Millisecond}, {FlushBytes: 1}} {
		f := newFixture(t, roomy)
		must(t, f.write(f.start(f.table, options), Change{}, row("a", 1)).Wait(t.Context()))
		f.wantRows(row("a", 1))
	}
}

func TestCallersWaitWhileTheWriterIsFull(t *testing.T) {
	f := newFixture(t, roomy)
	committing, resume := make(chan struct{}, 2), make(chan struct{})
	w := f.start(f.table, Options{FlushBytes: 1, BeforeCommit: func() error {
		committing <- struct{}{}
		<-resume
		return nil
	}})
	f.write(w, Change{}, row("a", 1))
	<-committing
	f.write(w, Change{}, row("b", 1))

	impatient, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := f.try(impatient, w, withValues, Change{}, row("c", 1))
	close(resume)
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a third batch gave %v", err)
	}
	must(t, w.Close(t.Context()))
	f.wantRows(row("a", 1), row("b", 1))
	if _, err := f.try(t.Context(), w, withValues, Change{}, row("d", 1)); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestBadRowsGoBackToTheirCaller(t *testing.T) {
	f := newFixture(t, roomy)
	w := f.start(f.table, Options{})
	good := f.write(w, Change{}, row("a", 1))
	heard := f.write(w, Change{}, row("b", 1), row(nil, 2))
	f.write(w, Change{}, row("", 3), row("c", 1))
	w.mu.Lock()
	w.makeDue(w.pending)
	w.mu.Unlock()

	must(t, good.Wait(t.Context()))
	bad := wantUncommitted(t, heard.Wait(t.Context()), 1, table.ErrBadInput)[0]
	if bad.Row != 1 || bad.Column != "id" {
		t.Errorf("the bad row is %v", bad)
	}
	// Nobody waited for the third call, so Flush tells of its row, once.
	wantUncommitted(t, w.Flush(t.Context()), 1, table.ErrBadInput)
	must(t, w.Close(t.Context()))
	f.wantRows(row("a", 1), row("b", 1), row("c", 1))
}

func TestBadRowsGoToTheHandler(t *testing.T) {
	f := newFixture(t, 0) // so that they come back from disk
	enough := errors.New("enough")
	var shown []testrows.Row
	var commits []Commit
	w := f.start(f.table, Options{
		OnCommit: func(c Commit) { commits = append(commits, c) },
		OnBadRow: func(bad BadRow) error {
			if bad.Tag == "stop" {
				return enough
			}
			shown = append(shown, append(testrows.FromBatch(bad.Values)[0], bad.Tag, bad.Row))
			return nil
		},
	})
	f.write(w, Change{Tag: "first"}, row("a", 1))
	f.write(w, Change{Tag: "second"}, row("b", 1), row(nil, 7))
	must(t, w.Flush(t.Context()))
	if len(shown) != 1 || !slices.Equal(shown[0], testrows.Row{nil, int64(7), "second", 1}) {
		t.Errorf("the handler saw %v", shown)
	}
	if c := commits[0]; c.Rows != 2 || c.BadRows != 1 || !slices.Equal(c.Tags, []any{"first", "second"}) {
		t.Errorf("the commit was %+v", c)
	}

	f.write(w, Change{Tag: "stop"}, row("c", 1), row(nil, 1))
	wantUncommitted(t, w.Flush(t.Context()), 2, enough)
	<-w.Done()
	f.wantRows(row("a", 1), row("b", 1))
}

func TestWrongColumnsFailOnlyTheirCaller(t *testing.T) {
	f := newFixture(t, roomy)
	w := f.start(f.table, Options{})
	f.write(w, Change{}, row("a", 1))
	noKey := arrow.NewSchema(withValues.Fields()[1:], nil)
	for _, change := range []Change{{}, {Delete: true}} {
		if _, err := f.try(t.Context(), w, noKey, change, testrows.Row{int64(1)}); err == nil {
			t.Errorf("%+v took rows without a key", change)
		}
	}
	must(t, w.Close(t.Context()))
	f.wantRows(row("a", 1))
}

func TestColumnsThatClashWithWaitingRowsFailOnlyTheirCaller(t *testing.T) {
	f := newFixture(t, roomy)
	w := f.start(f.table, Options{})
	send := func(id string, added arrow.Field, value any) error {
		columns := arrow.NewSchema(append(withValues.Fields(), added), nil)
		_, err := f.try(t.Context(), w, columns, Change{}, testrows.Row{id, int64(1), value})
		return err
	}
	must(t, send("a", testrows.Field("x", arrow.FixedWidthTypes.Boolean), true))
	// This suits the table as it is, but after the row above it looks like a rename of x.
	err := send("b", testrows.Field("y", arrow.FixedWidthTypes.Boolean), true)
	if !errors.Is(err, table.ErrBadInput) {
		t.Errorf("the second caller got %v", err)
	}
	must(t, w.Close(t.Context()))
	f.wantRows(testrows.Row{"a", int64(1), true})
}

func TestOptionsThatWouldLoseRowsAreRefused(t *testing.T) {
	f := newFixture(t, roomy)
	for _, write := range []table.WriteOptions{{DeleteMissing: true}, {DryRun: true}} {
		if _, err := NewWriter(t.Context(), f.table, &Options{Write: write}); err == nil {
			t.Errorf("%+v was taken", write)
		}
	}
}

func TestPositionRidesWithTheRows(t *testing.T) {
	f := newFixture(t, roomy)
	options := Options{Checkpoint: "source"}
	w, replica := f.start(f.table, options), f.start(f.rival(), options)
	f.write(w, Change{Position: "1"}, row("a", 1))
	must(t, w.Flush(t.Context()))
	_, err := w.Write(t.Context(), Change{Position: "2"})
	must(t, err)
	must(t, w.Close(t.Context()))

	late := f.write(replica, Change{Position: "1"}, row("a", 0))
	wantUncommitted(t, replica.Flush(t.Context()), 1, table.ErrCheckpointMoved)
	wantUncommitted(t, late.Wait(t.Context()), 1, table.ErrCheckpointMoved)
	if got := f.start(f.rival(), options).Position(); got != "2" || w.Position() != "2" {
		t.Errorf("the position is %q, and the writer's %q", got, w.Position())
	}
	f.wantRows(row("a", 1))
}

func TestAnOutageEndsWithRetryForOrClose(t *testing.T) {
	for _, retryFor := range []time.Duration{0, time.Millisecond} {
		f := newFixture(t, roomy)
		closing, giveUp := context.WithCancel(t.Context())
		options := Options{RetryFor: retryFor}
		cause := store.ErrUnavailable
		if retryFor == 0 {
			options.OnRetry, cause = func(error) { giveUp() }, context.Canceled
		}
		w := f.start(f.table, options)
		f.faulty.SetHook(func(storetest.Call) storetest.Fault { return storetest.FailBefore })
		f.write(w, Change{}, row("a", 1), row("b", 1))
		wantUncommitted(t, w.Close(closing), 2, cause)
		giveUp()
		f.wantRows()
	}
}

func TestSlotRemembersItsLastWriters(t *testing.T) {
	ours := &table.Checkpoint{From: "b:1 us:1 c:1 d:1", To: withCommit("b:1 us:1 c:1 d:1", "us", 2)}
	after := func(slot string, writers ...string) string {
		for _, writer := range writers {
			slot = withCommit(slot, writer, 9)
		}
		return slot
	}
	for _, c := range []struct {
		slot   string
		landed bool
		err    error
	}{
		{after(ours.To, "x", "y", "z", "x"), true, nil},
		{after(ours.From, "x", "y", "z"), false, nil},
		{"", false, nil},
		{after(ours.To, "w", "x", "y", "z"), false, errForgotten},
	} {
		landed, err := slotShows(c.slot, ours)
		if landed != c.landed || !errors.Is(err, c.err) {
			t.Errorf("%q gave %t, %v", c.slot, landed, err)
		}
	}
}
