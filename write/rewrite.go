package write

import (
	"context"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/merge"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
	"github.com/weirlake/weir/write/internal/verdict"
	"github.com/weirlake/weir/write/internal/work"
)

// Conversion says how old files become new ones when columns are altered.
type Conversion = layout.Conversion

// Rewrite writes a new base file for each slice, with the rows that it has, in the
// layout's columns. It folds the logs in, and copies the pages that those and the
// columns' types leave alone. Without a conversion, old files are read as a scan would.
func (w *Writer) Rewrite(
	ctx context.Context, l *Layout, conversion *Conversion, live []fileview.Slice, marker Marker, meter *Meter,
) (_ []fileview.Written, err error) {
	table := l.table
	if conversion != nil {
		table, err = table.Converting(*conversion)
		if err != nil {
			return nil, err
		}
	}
	env := w.resources().Open(meter)
	defer env.Close()
	opener := oldfile.NewOpener(ctx, env, w.cache)
	defer opener.Close()
	shapes, err := w.describeFiles(ctx, env, opener, table, live)
	if err != nil {
		return nil, err
	}
	groups := verdict.NewSet(env, nil)
	defer groups.Close()
	var rows int64
	for i, shape := range shapes {
		groups.AddGroup(live[i], shape)
		rows += int64(shape.Rows)
	}
	planned := plan.SameRows(env, table, groups, w.sizes())
	defer planned.Close()

	meter.Begin("merge", rows)
	sink := &merge.BaseFiles{Env: env, Plan: planned, Sizes: w.sizes(), Opener: opener, Progress: meter.Advance}
	defer sink.Close()
	return merge.Run(ctx, env, merge.Request{Tasks: planned.Tasks, Marker: marker, Sink: sink, Pool: w.pool})
}

// describeFiles reads the footers of the base files.
func (w *Writer) describeFiles(
	ctx context.Context, env *work.Env, opener *oldfile.Opener, table *layout.Table, live []fileview.Slice,
) ([]*oldfile.Shape, error) {
	shapes := make([]*oldfile.Shape, len(live))
	err := work.ForEach(ctx, len(live), w.MaxTasks, func(ctx context.Context, i int) error {
		if live[i].Base == nil {
			shapes[i] = new(oldfile.Shape)
			return nil
		}
		f := *live[i].Base
		// The file's end is held as it was read, and once more as the decoded footer.
		return env.Reserved(ctx, 2*oldfile.Tail(f.Size).Length, func() error {
			open, err := opener.Open(ctx, f)
			if err != nil {
				return oldfile.Blame(f, err)
			}
			defer open.Close()
			shapes[i] = oldfile.Describe(f, open.Footer, table)
			return nil
		})
	})
	return shapes, err
}
