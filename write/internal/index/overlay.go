package index

import (
	"context"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/oldfile"
)

// Overlay is what a slice's logs do to its base file, by position.
type Overlay struct {
	Folded *fold.Folded
	// Edits are the rows that the logs replace or delete, in order.
	Edits []LoggedEdit
	// Added are the survivors whose keys the base file lacks.
	Added []int32
}

// LoggedEdit is a row of a base file, and the survivor that beats it.
type LoggedEdit struct{ Row, Survivor int32 }

// OverlayFootprint is the memory that Overlay takes, apart from the fold's.
func OverlayFootprint(slice fileview.Slice) int64 { return logsFootprint(slice) }

// Overlay finds the rows of a slice's logs in its open base file, which is nil if
// it has none. The caller has reserved the memory, and closes the result's fold.
func (b BaseFiles) Overlay(
	ctx context.Context, slice fileview.Slice, base *oldfile.File, shape *oldfile.Shape,
) (*Overlay, error) {
	placed, err := b.placeLogs(ctx, slice, shape)
	if err != nil {
		return nil, err
	}
	if placed == nil {
		return b.overlayByKey(ctx, slice, base, shape)
	}
	overlay := &Overlay{Folded: placed.Folded, Edits: make([]LoggedEdit, 0, placed.Len())}
	for row := range int32(shape.Rows) {
		if survivor, ok := placed.At(row); ok {
			overlay.Edits = append(overlay.Edits, LoggedEdit{row, int32(survivor)})
		}
	}
	return overlay, nil
}

// overlayByKey is for other engines' logs.
func (b BaseFiles) overlayByKey(
	ctx context.Context, slice fileview.Slice, base *oldfile.File, shape *oldfile.Shape,
) (*Overlay, error) {
	folded, err := b.foldLogs(ctx, slice, nil)
	if err != nil {
		return nil, err
	}
	s := &fileSearch{index: b, hasher: keyed.Hasher{Seed: b.Opener.Cache.Seed}, open: base, shape: shape}
	s.logs = &logSearch{folded: folded, met: make([]meetings, len(shape.RowGroups))}
	if base != nil && folded.Len() > 0 {
		s.probe = s.probeOfLogs()
		defer s.probe.close()
		if err := s.searchRowGroups(ctx, s.candidates(), false); err != nil {
			folded.Close()
			return nil, err
		}
	}

	overlay := &Overlay{Folded: folded, Edits: make([]LoggedEdit, 0, folded.Len())}
	s.logs.each(func(row int32, survivor int, _ []byte, _ ordering.Value, wins bool) {
		switch {
		case row < 0:
			overlay.Added = append(overlay.Added, int32(survivor))
		case wins:
			overlay.Edits = append(overlay.Edits, LoggedEdit{row, int32(survivor)})
		}
	})
	return overlay, nil
}

func (s *fileSearch) probeOfLogs() *probe {
	folded := s.logs.folded
	var bytes int64
	for survivor := range folded.Len() {
		bytes += keyed.HeaderBytes + int64(len(folded.Key(survivor)))
	}
	p := emptyProbe(int64(folded.Len()), bytes, s.index.Env.Budget)
	for survivor := range folded.Len() {
		key := folded.Key(survivor)
		p.add(key, s.hasher.Bare(key))
	}
	return p
}
