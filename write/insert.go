package write

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write/internal/merge"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
	"github.com/weirlake/weir/write/internal/prepare"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/verdict"
	"github.com/weirlake/weir/write/internal/work"
)

// Insert writes the streams' rows into new file groups as they arrive, looking no
// key up. It never spills, and its progress goes on counting the rows read.
func (w *Writer) Insert(ctx context.Context, r *Request, seed uuid.UUID, marker Marker) ([]fileview.Written, error) {
	env := w.resources().Open(r.Meter)
	defer env.Close()
	streams := len(r.Streams)
	numbers := make([]plan.Numbers, streams)
	for i := range numbers {
		numbers[i] = plan.Numbers{Next: i, Step: streams}
	}
	// Held rows are charged double, and all that is held shares half the budget.
	readers := max(1, min(streams, w.pool.MaxLevel()))
	share := min(w.Budget.Total()/4/int64(readers), 8*w.FileBytes)

	written := make([][]fileview.Written, streams)
	writeShare := func(ctx context.Context, stream int, rows *segment.Set) error {
		files, err := w.writeNew(ctx, env, plan.Request{Rows: rows, Seed: seed, Numbers: &numbers[stream]}, marker)
		written[stream] = append(written[stream], files...)
		return err
	}
	err := prepare.InShares(ctx, env, w.prepareRequest(r), share, writeShare)
	return slices.Concat(written...), err
}

// writeNew puts all rows of a request, which needs no verdicts or sizes, into new file groups.
func (w *Writer) writeNew(
	ctx context.Context, env *work.Env, r plan.Request, marker Marker,
) ([]fileview.Written, error) {
	r.Verdicts, r.Sizes = verdict.AllInserts(env), w.sizes()
	planned, err := plan.Make(ctx, env, r)
	if err != nil {
		return nil, err
	}
	defer planned.Close()
	opener := oldfile.NewOpener(ctx, env, w.cache)
	defer opener.Close()
	sink := &merge.BaseFiles{Env: env, Plan: planned, Sizes: r.Sizes, Opener: opener}
	defer sink.Close()
	return merge.Run(ctx, env, merge.Request{Tasks: planned.Tasks, Marker: marker, Sink: sink, Pool: w.pool})
}
