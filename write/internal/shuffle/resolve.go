package shuffle

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/locate"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/prepare"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

// Resolve decides the fate of one bucket's rows, and sends those that change the
// table to their targets.
func (w *Worker) Resolve(ctx context.Context, bucket int, parts iter.Seq[[]byte], emit Emit) ([]byte, error) {
	inbox, err := w.receive(ctx, parts, bucket, rowsPart, keysPart)
	if err != nil {
		return nil, err
	}
	defer inbox.close()
	env := w.resources.Open(new(work.Meter))
	defer env.Close()

	rows := w.concatenate(inbox.ofKind(rowsPart))
	defer rows.Release()
	in, err := prepare.Run(ctx, env, w.request(rows))
	if err != nil {
		return nil, inBucket(bucket, err)
	}
	defer in.Close()

	scratch := env.NewSpillFile()
	defer env.CloseSpillFile(scratch)
	opener := oldfile.NewOpener(ctx, env, w.cache)
	defer opener.Close()
	tombstones, err := w.openTombstones(ctx, env)
	if err != nil {
		return nil, err
	}
	defer tombstones.Close()
	located, err := locate.Run(ctx, env, locate.Request{
		Rows: in.Rows, Keys: in.Keys, Hasher: in.Hasher, HasResets: in.HasResets.Load(),
		Slices: w.job.Slices, Index: searchedKeys{env, inbox.ofKind(keysPart)},
		Tombstones: tombstones, Opener: opener, Scratch: scratch,
	})
	if err != nil {
		return nil, inBucket(bucket, err)
	}
	defer located.Close()

	report := w.newReport(resolveStage, bucket)
	report.Rows = endedRows(inbox.ofKind(rowsPart))
	report.Received = totalCount(inbox.ofKind(keysPart))
	report.Counts = located.Counts
	report.Sent, err = w.sendVerdicts(ctx, env, bucket, in.Rows, located.Verdicts, emit)
	if err != nil {
		return nil, err
	}
	tombstoneParts, err := w.sendTombstones(ctx, env, bucket, located.Tombstones, emit)
	report.Sent += tombstoneParts
	return report.marshal(err)
}

// inBucket takes the number off a bad row, since it is not the row's in the input.
func inBucket(bucket int, err error) error {
	if bad, ok := errors.AsType[*errs.RowError](err); ok {
		err = errs.BadInput("%w", bad.Err)
		if bad.Column != "" {
			err = fmt.Errorf("column %q: %w", bad.Column, err)
		}
	}
	return fmt.Errorf("among the rows of bucket %d: %w", bucket, err)
}

func (w *Worker) concatenate(all []received) array.RecordReader {
	var parts []received
	for _, part := range all {
		if part.header.Count > 0 {
			parts = append(parts, part)
		}
	}
	return array.ReaderFromIter(w.columns, func(yield func(arrow.RecordBatch, error) bool) {
		for len(parts) > 0 {
			batch, used, err := w.joinParts(parts)
			parts = parts[used:]
			if !yield(batch, err) {
				return
			}
		}
	})
}

// joinParts makes one large batch of the first parts. Each segment costs an entry
// in the index of the spooled keys, so small ones would add up.
func (w *Worker) joinParts(parts []received) (_ arrow.RecordBatch, used int, err error) {
	var batches []arrow.RecordBatch
	defer func() { spill.Release(batches) }()
	var spans []arrowutil.Span
	for bytes := 0; used < len(parts) && bytes < segment.MaxBytes/2; used++ {
		b, err := parts[used].body()
		if err != nil {
			return nil, 0, err
		}
		batch, err := b.rows(w.resources.Allocator)
		if err != nil {
			return nil, 0, err
		}
		batches = append(batches, batch)
		spans = append(spans, arrowutil.Span{Batch: int32(used), Hi: int32(batch.NumRows())})
		bytes += len(b.rest)
	}
	batch, err := arrowutil.Gather(w.resources.Allocator, w.columns, batches, spans)
	return batch, used, err
}
