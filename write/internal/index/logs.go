package index

import (
	"bytes"
	"context"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/oldfile"
)

// logsMayAddKeys reports whether a slice's logs can have keys that its base file
// lacks. Weir's own never do, and only those are listed with a key range.
func logsMayAddKeys(slice fileview.Slice) bool {
	foreign := func(log fileview.File) bool { return !log.Keys.Known() }
	return slice.Base == nil || slices.ContainsFunc(slice.Logs, foreign)
}

// logsFootprint is the memory for matching a slice's logs with its base file. The
// fold charges the budget for its own.
func logsFootprint(slice fileview.Slice) (bytes int64) {
	const entryBytes = 64
	for _, log := range slice.Logs {
		bytes += entryBytes * log.Rows
	}
	return bytes
}

// logSearch pairs the survivors of a slice's logs with the rows of its base file.
type logSearch struct {
	folded *fold.Folded
	// placed is the same, if the logs name their rows by position. Otherwise it is nil.
	placed *fold.Placed
	// met has the pairs of each row group. They wait until all have been searched,
	// because only the first copy of a key meets its survivor.
	met []meetings
}

// meetings are base rows whose keys the logs have, in order.
type meetings struct {
	pairs []pair
	text  []byte // the keys and ordering values of the base rows, back to back
}

type pair struct{ row, survivor, keyEnd, orderingEnd int32 }

// placeLogs returns nil for logs that must be folded by key.
func (b BaseFiles) placeLogs(ctx context.Context, slice fileview.Slice, shape *oldfile.Shape) (*fold.Placed, error) {
	if logsMayAddKeys(slice) {
		return nil, nil
	}
	return fold.OpenPlaced(ctx, b.Env.Store, slice, shape.Rows, fold.Options{Rule: b.Table.Rule, Budget: b.Env.Budget})
}

// foldLogs reads the changes of the keys that keep accepts, or of all if it is nil.
func (b BaseFiles) foldLogs(ctx context.Context, slice fileview.Slice, keep func([]byte) bool) (*fold.Folded, error) {
	return fold.Open(ctx, b.Env.Store, slice, fold.Options{Rule: b.Table.Rule, Budget: b.Env.Budget, Keep: keep})
}

// openLogs finds the logged changes, at least of the keys that pass the probe, unless it has before.
func (s *fileSearch) openLogs(ctx context.Context) error {
	if s.logs != nil || len(s.slice.Logs) == 0 {
		return nil
	}
	met := make([]meetings, len(s.shape.RowGroups))
	placed, err := s.index.placeLogs(ctx, s.slice, s.shape)
	if err != nil {
		return err
	}
	if placed != nil {
		s.logs = &logSearch{folded: placed.Folded, placed: placed, met: met}
		return nil
	}
	wanted := func(key []byte) bool { return s.probe.mayHave(uint32(s.hasher.Hash(key, s.partition))) }
	folded, err := s.index.foldLogs(ctx, s.slice, wanted)
	if err != nil {
		return err
	}
	s.logs = &logSearch{folded: folded, met: met}
	return nil
}

func (l *logSearch) close() {
	if l != nil {
		l.folded.Close()
	}
}

func (l *logSearch) find(key []byte, row int32) (survivor int, ok bool) {
	switch {
	case l == nil:
		return 0, false
	case l.placed != nil:
		return l.placed.At(row)
	}
	return l.folded.Find(key)
}

func (l *logSearch) meet(rowGroup int, row int32, survivor int, key []byte, value ordering.Value) {
	m := &l.met[rowGroup]
	m.text = append(append(m.text, key...), value...)
	m.pairs = append(m.pairs, pair{row, int32(survivor), int32(len(m.text) - len(value)), int32(len(m.text))})
}

// each visits the pairs by row, and tells whether the survivor wins. It then visits
// the rows that are only in the logs, with negative numbers.
func (l *logSearch) each(visit func(row int32, survivor int, key []byte, base ordering.Value, wins bool)) {
	paired := make([]bool, l.folded.Len())
	for _, m := range l.met {
		var start int32
		for _, p := range m.pairs {
			survivor, base := int(p.survivor), m.text[p.keyEnd:p.orderingEnd]
			visit(p.row, survivor, m.text[start:p.keyEnd], base, !paired[survivor] && l.folded.Beats(survivor, base))
			paired[survivor], start = true, p.orderingEnd
		}
	}
	if l.placed != nil {
		return
	}
	for survivor := range paired {
		if !paired[survivor] && !l.folded.Deleted(survivor) {
			visit(int32(-1-survivor), survivor, l.folded.Key(survivor), nil, true)
		}
	}
}

// readOrderings reads the values of the placed rows that have been met.
func (l *logSearch) readOrderings(ctx context.Context) error {
	var rows []int32
	for _, m := range l.met {
		for _, p := range m.pairs {
			if !l.folded.Deleted(int(p.survivor)) {
				rows = append(rows, p.survivor)
			}
		}
	}
	return l.placed.ReadOrderings(ctx, rows)
}

// spoolLogged spools the rows whose keys are in the logs.
func (s *fileSearch) spoolLogged(ctx context.Context) error {
	if s.logs == nil {
		return nil
	}
	if s.logs.placed != nil && s.probe.ordered {
		if err := s.logs.readOrderings(ctx); err != nil {
			return err
		}
	}
	folded, staging := s.logs.folded, new(spill.Staging).Begin(s.found)
	s.logs.each(func(row int32, survivor int, key []byte, value ordering.Value, wins bool) {
		deleted := wins && folded.Deleted(survivor)
		// An ordered delete has beaten the base row, and a returning key must beat both.
		if logged := folded.Ordering(survivor); wins && (!deleted || bytes.Compare(logged, value) > 0) {
			value = logged
		}
		e := s.entry(key, s.hasher.Hash(key, s.partition), row, value)
		if deleted {
			e.Flags = keyed.Deletes
		}
		e.AddTo(staging)
	})
	return staging.End()
}
