package fileview

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// A pendingUpdate is a write that has prepared its update, and has yet to commit.
type pendingUpdate struct {
	write  *timeline.Write
	delta  Delta
	update *Update
}

// listModel commits random changes of files that exist only in the list.
type listModel struct {
	t       *testing.T
	random  *rand.Rand
	journal *timeline.Journal
	live    map[Group]File
	logs    map[Group][]File
	// busy are the groups that a pending write changes. Rivals keep off them, as they would conflict.
	busy   map[Group]bool
	groups int
}

func (m *listModel) view() *View { return NewView(m.journal, nil, 4) }

func (m *listModel) load() *timeline.Timeline {
	t, err := m.journal.Load(m.t.Context())
	must(m.t, err)
	return t
}

func (m *listModel) prepare() pendingUpdate {
	base := m.load()
	w, err := m.journal.Begin(m.t.Context(), base, timeline.Opening{})
	must(m.t, err)
	delta := Delta{Instant: w.Time}
	var described []File
	for _, f := range slices.SortedFunc(maps.Values(m.live), Compare) {
		switch choice := m.random.IntN(24); {
		case choice == 0:
			f.Keys = KeyRange{Min: "aa", Max: "zz"}
			described = append(described, f)
		case m.busy[f.Group()] || choice > 4:
		case choice > 2:
			m.busy[f.Group()] = true
			delta.Written = append(delta.Written, Written{File: NewLog(f.Group(), w.Time, "")})
		case choice == 1:
			m.busy[f.Group()] = true
			delta.Replaced = append(delta.Replaced, f)
		default:
			m.busy[f.Group()] = true
			delta.Written = append(delta.Written, Written{File: NewFile(f.Group(), w.Time, "")})
		}
	}
	for range m.random.IntN(4) {
		m.groups++
		g := Group{Partition: fmt.Sprint(m.random.IntN(5)), ID: fmt.Sprint(m.groups)}
		delta.Written = append(delta.Written, Written{File: NewFile(g, w.Time, "")})
	}
	newRun := func() timeline.StateFile { return w.NewState(RunKind, "0") }
	update, err := m.view().Prepare(m.t.Context(), base, delta, described, newRun)
	must(m.t, err)
	return pendingUpdate{w, delta, update}
}

func (m *listModel) commit(p pendingUpdate) {
	must(m.t, p.write.Commit(m.t.Context(), func(now *timeline.Timeline, d *timeline.Decision) (err error) {
		d.LiveFiles, _, err = p.update.Apply(m.t.Context(), now, nil)
		must(m.t, err)
		return d.Complete(timeline.Commit, p.write.Time, &timeline.CommitBody{Extra: map[string]string{}})
	}))
	for _, w := range p.delta.Written {
		g := w.File.Group()
		delete(m.busy, g)
		if w.File.IsLog() {
			m.logs[g] = append(m.logs[g], w.File)
			continue
		}
		m.live[g], m.logs[g] = w.File, nil
	}
	for _, f := range p.delta.Replaced {
		delete(m.live, f.Group())
	}
}

func TestOverlappingUpdatesKeepTheListTrue(t *testing.T) {
	for seed := range uint64(20) {
		s := store.NewMemory(nil)
		must(t, props.Create(t.Context(), s, props.New("t", 6, []string{"id"}, nil, nil)))
		m := &listModel{
			t:       t,
			random:  rand.New(rand.NewPCG(seed, 0)),
			journal: timeline.NewJournal(s, time.Now, slog.New(slog.DiscardHandler)),
			live:    map[Group]File{},
			logs:    map[Group][]File{},
			busy:    map[Group]bool{},
		}
		var pending []pendingUpdate
		for step := 0; step < 40 || len(pending) > 0; step++ {
			for step < 40 && len(pending) <= m.random.IntN(3) {
				pending = append(pending, m.prepare())
			}
			i := m.random.IntN(len(pending))
			m.commit(pending[i])
			pending = slices.Delete(pending, i, i+1)
			m.check(seed)
		}
		m.journal.Wait()
	}
}

func (m *listModel) check(seed uint64) {
	view := m.view()
	now := m.load()
	live, err := view.Slices(m.t.Context(), now, nil)
	must(m.t, err)
	got := AllFiles(live)
	var want []File
	for _, f := range slices.SortedFunc(maps.Values(m.live), Compare) {
		want = append(append(want, f), m.logs[f.Group()]...)
	}
	if !slices.Equal(Paths(got), Paths(want)) {
		m.t.Fatalf("seed %d: the list has %v, want %v", seed, Paths(got), Paths(want))
	}
	if runs := len(view.stored.runs); runs > 4 {
		m.t.Fatalf("seed %d: %d files are in %d runs", seed, len(got), runs)
	}
}
