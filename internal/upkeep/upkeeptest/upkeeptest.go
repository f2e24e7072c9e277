// Package upkeeptest lays out tables in memory for the tests of upkeep.
package upkeeptest

import (
	"context"
	"log/slog"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// Table is a table of version 6 that records the changes which complete.
type Table struct {
	upkeep.Table
	Deltas []fileview.Delta
	t      *testing.T
}

// Time returns the instant time that a digit stands for.
func Time(digit string) string { return "2000010100000" + digit + "000" }

// New makes a table of empty objects. Timeline files are spelled as in "1.commit",
// and base files as in "p/a@1", with a digit for the time.
func New(t *testing.T, instants, files string) *Table {
	s := store.NewMemory(nil)
	storetest.Must(t, props.Create(t.Context(), s, props.New("t", 6, []string{"id"}, nil, []string{"p"})))
	for name := range strings.FieldsSeq(instants) {
		storetest.Must(t, s.Put(t.Context(), props.Dir+"/"+Time(name[:1])+name[1:], nil))
	}
	for name := range strings.FieldsSeq(files) {
		group, digit, _ := strings.Cut(name, "@")
		f := fileview.NewFile(fileview.Group{Partition: path.Dir(group), ID: path.Base(group)}, Time(digit), "")
		storetest.Must(t, fileview.CreatePartition(t.Context(), s, f.Partition, f.Instant))
		storetest.Must(t, s.Put(t.Context(), f.Path(), nil))
	}
	table := &Table{t: t}
	table.Journal = timeline.NewJournal(s, time.Now, slog.New(slog.DiscardHandler))
	table.Lister = fileview.StorageLister{Store: s}
	table.View = fileview.NewView(table.Journal, table.Lister, 0)
	table.Complete = table.complete
	return table
}

func (table *Table) complete(
	_ context.Context, _ *timeline.Timeline, d *timeline.Decision, delta fileview.Delta, body timeline.Body,
) error {
	table.Deltas = append(table.Deltas, delta)
	return d.Complete(delta.Action, delta.Instant, body)
}

// WantFiles fails the test unless storage holds just these base files.
func (table *Table) WantFiles(want string) {
	table.t.Helper()
	files, err := table.Stored(table.t.Context(), nil)
	storetest.Must(table.t, err)
	var names []string
	for _, f := range files {
		names = append(names, f.Partition+"/"+f.ID+"@"+f.Instant[13:14])
	}
	if got := strings.Join(names, " "); got != want {
		table.t.Errorf("storage holds %q, want %q", got, want)
	}
}
