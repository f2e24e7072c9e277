package write

import (
	"context"
	"sync"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/index"
	"github.com/weirlake/weir/write/internal/locate"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/tombstone"
	"github.com/weirlake/weir/write/internal/verdict"
)

// Counts say what became of the input's keys: how many were Inserted, Updated,
// Deleted or Late, and how many rows Repeated a key.
type Counts = verdict.Counts

// Located is the fate of each input row against one snapshot.
type Located struct {
	Counts Counts

	input    *Input
	opener   *oldfile.Opener
	scratch  *spill.File
	verdicts *verdict.Set
	// These are nil if the rows are not looked up.
	tombstones *tombstone.Set
	additions  *tombstone.Additions
}

// Locate looks the input's keys up in some slices and files of tombstones. The caller
// closes the result.
func (in *Input) Locate(
	ctx context.Context, slices []fileview.Slice, tombstones []fileview.StateFile,
) (*Located, error) {
	l := in.newLocated(ctx)
	if !in.request.Traits.LooksUp {
		l.insertAll()
		return l, nil
	}
	var parsing sync.WaitGroup // a wide table's schema takes as long to parse as its keys to search
	defer parsing.Wait()
	if table := in.request.Layout.table; table.Properties.MergeOnRead() && len(slices) > 0 {
		parsing.Go(func() { _, _ = table.LogSchema() }) // whoever needs it gets the error
	}
	if err := l.lookUp(ctx, slices, tombstones); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Located) insertAll() {
	l.verdicts = verdict.AllInserts(l.input.env)
	l.Counts.Inserted = l.input.Rows()
}

func (l *Located) lookUp(ctx context.Context, slices []fileview.Slice, tombstones []fileview.StateFile) (err error) {
	in := l.input
	l.tombstones, err = in.openTombstones(ctx, tombstones)
	if err != nil {
		return err
	}
	if len(slices) == 0 && len(tombstones) == 0 {
		distinct, err := in.prepared.SurelyDistinct(ctx)
		if err != nil {
			return err
		}
		if distinct {
			l.insertAll()
			return nil
		}
	}
	if err := in.prepared.SpoolDeferred(ctx); err != nil {
		return err
	}
	result, err := locate.Run(ctx, in.env, l.request(slices, in.request.DeleteMissing))
	if err != nil {
		return err
	}
	l.verdicts, l.Counts = result.Verdicts, result.Counts
	l.additions = result.Tombstones
	return nil
}

// Hits returns the slices that hold a key of the input, and decides nothing.
func (in *Input) Hits(ctx context.Context, slices []fileview.Slice) ([]fileview.Slice, error) {
	if !in.request.Traits.LooksUp || len(slices) == 0 {
		return nil, nil
	}
	if err := in.prepared.SpoolDeferred(ctx); err != nil {
		return nil, err
	}
	l := in.newLocated(ctx)
	defer l.Close()
	return locate.Hits(ctx, in.env, l.request(slices, false))
}

func (in *Input) newLocated(ctx context.Context) *Located {
	return &Located{input: in, opener: oldfile.NewOpener(ctx, in.env, in.writer.cache), scratch: in.env.NewSpillFile()}
}

func (l *Located) request(slices []fileview.Slice, deleteMissing bool) locate.Request {
	in := l.input
	baseFiles := index.BaseFiles{
		Env: in.env, Table: in.request.Layout.table, Sizes: in.writer.sizes(), Opener: l.opener,
	}
	r := locate.Request{
		Rows: in.prepared.Rows, Keys: in.prepared.Keys, Hasher: in.prepared.Hasher,
		Index:      baseFiles,
		Tombstones: l.tombstones, HasResets: in.prepared.HasResets.Load(),
		DeleteMissing: deleteMissing,
		Opener:        l.opener, Scratch: l.scratch,
	}
	everywhere := deleteMissing || (!in.Scoped() && in.Rows() > 0)
	for _, slice := range slices {
		if everywhere || in.HasPartition(slice.Partition) {
			r.Slices = append(r.Slices, slice)
		}
	}
	return r
}

// Hits returns the slices whose rows the outcome depends on.
func (l *Located) Hits() []fileview.Slice { return l.verdicts.Hits() }

// Described returns the base files that were listed without a key range, with
// that and their number of rows as their footers have them.
func (l *Located) Described() (files []fileview.File) {
	for _, g := range l.verdicts.Groups {
		if g.Shape != nil && g.Shape.File.Keys.Known() && !g.Slice.Base.Keys.Known() {
			files = append(files, g.Shape.File)
		}
	}
	return files
}

// Close frees what Locate kept. The input stays.
func (l *Located) Close() {
	if l.verdicts != nil {
		l.verdicts.Close()
	}
	if l.additions != nil {
		l.additions.Spool.Close()
	}
	if l.tombstones != nil {
		l.tombstones.Close()
	}
	l.opener.Close()
	l.input.env.CloseSpillFile(l.scratch)
}
