package fold

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/store"
)

// Check reads all of a slice's logs. It passes visit their whole rows with the log that
// they are in, and fails if positions give other rows than keys do.
func Check(
	ctx context.Context, st store.Store, slice fileview.Slice, base *basefile.Reader, o Options,
	visit func(log fileview.File, rows arrow.RecordBatch) error,
) error {
	c, err := openChanges(ctx, st, slice, base, o)
	if err != nil {
		return err
	}
	defer c.Close()
	for _, b := range c.blocks {
		if b.Type == logfile.DeleteBlock {
			continue
		}
		reader := &rowReader{ctx: ctx, mem: memory.DefaultAllocator, want: nullable(c.Rule.table), buffer: c.buffer}
		reader.visit = func(batch arrow.RecordBatch) error {
			if b.partial() {
				return nil
			}
			return visit(b.file, batch)
		}
		if err := reader.read(b, nil); err != nil {
			return err
		}
		if err := reader.flush(); err != nil {
			return b.file.Blame(err)
		}
	}
	if !c.hasPositions() {
		return c.byKey(ctx)
	}
	fast := *c
	fast.hidden, fast.whole = slices.Clone(c.hidden), slices.Clone(c.whole)
	if err := cmp.Or(fast.byPosition(), c.byKey(ctx)); err != nil {
		return err
	}
	if !slices.Equal(fast.hidden, c.hidden) || !slices.EqualFunc(fast.whole, c.whole, slices.Equal) {
		return fmt.Errorf("the logs of %s give other rows by position than by key", slice.Base.Path())
	}
	return nil
}
