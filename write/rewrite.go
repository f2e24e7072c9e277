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

// Rewrite writes a new version of each file, with the same rows in the layout's
// columns. It copies the chunks whose types stay. Without a conversion, old files
// are read as a scan would read them.
func (w *Writer) Rewrite(
	ctx context.Context, l *Layout, conversion *Conversion, live []fileview.Slice, marker Marker, meter *Meter,
) (_ []fileview.Written, err error) {
	files, err := fileview.OnlyBaseFiles(live)
	if err != nil {
		return nil, err
	}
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
	shapes, err := w.describeFiles(ctx, env, opener, table, files)
	if err != nil {
		return nil, err
	}
	groups := verdict.NewSet(env, nil)
	defer groups.Close()
	var rows int64
	for i, shape := range shapes {
		groups.AddGroup(fileview.Slice{Group: files[i].Group(), Base: &files[i]}, shape)
		rows += int64(shape.Rows)
	}
	planned := plan.SameRows(env, table, groups, w.sizes())
	defer planned.Close()

	meter.Begin("merge", rows)
	sink := &merge.BaseFiles{Env: env, Plan: planned, Sizes: w.sizes(), Opener: opener, Progress: meter.Advance}
	defer sink.Close()
	return merge.Run(ctx, env, merge.Request{Tasks: planned.Tasks, Marker: marker, Sink: sink, Pool: w.pool})
}

// describeFiles reads the files' footers.
func (w *Writer) describeFiles(
	ctx context.Context, env *work.Env, opener *oldfile.Opener, table *layout.Table, files []fileview.File,
) ([]*oldfile.Shape, error) {
	shapes := make([]*oldfile.Shape, len(files))
	err := work.ForEach(ctx, len(files), w.MaxTasks, func(ctx context.Context, i int) error {
		f := files[i]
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
