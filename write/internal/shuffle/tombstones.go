package shuffle

import (
	"context"

	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/tombstone"
	"github.com/weirlake/weir/write/internal/work"
)

// tombstonesTarget gets the tombstones of all buckets, and writes them as one run.
const tombstonesTarget = 0

func (w *Worker) openTombstones(ctx context.Context, env *work.Env) (*tombstone.Set, error) {
	return tombstone.Open(ctx, env, w.job.Tombstones, w.job.Began, w.table.Properties.TombstoneExpiry())
}

// sendTombstones cuts a bucket's tombstones into parts by their digests, so that each
// attempt sends the same ones in each part. It returns the number of parts.
func (w *Worker) sendTombstones(
	ctx context.Context, env *work.Env, bucket int, additions *tombstone.Additions, emit Emit,
) (sent int64, err error) {
	passes := keyed.Passes(additions.Spool, segment.MaxBytes/2)
	err = env.Reserved(ctx, 4*segment.MaxBytes, func() error {
		for i := range len(passes) - 1 {
			var data []byte
			err := additions.Spool.Each(passes[i], passes[i+1], func(more []byte) { data = append(data, more...) })
			if err != nil || len(data) == 0 {
				return err
			}
			h := partHeader{Kind: tombstonesPart, To: tombstonesTarget, Source: int64(bucket), First: sent, Count: 1}
			if err := w.send(emit, h, data); err != nil {
				return err
			}
			sent++
		}
		return nil
	})
	return sent, err
}

func (w *Worker) writeTombstones(
	ctx context.Context, env *work.Env, parts []received, scratch *spill.File, name tombstone.Namer,
) (tombstone.Change, error) {
	if len(parts) == 0 {
		return tombstone.Change{}, nil
	}
	stored, err := w.openTombstones(ctx, env)
	if err != nil {
		return tombstone.Change{}, err
	}
	defer stored.Close()
	additions := stored.NewAdditions(scratch)
	defer additions.Spool.Close()
	err = env.Reserved(ctx, 4*segment.MaxBytes, func() error {
		for _, part := range parts {
			b, err := part.body()
			if err != nil {
				return err
			}
			if err := additions.AddSpooled(b.rest); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return tombstone.Change{}, err
	}
	return stored.Write(ctx, additions, scratch, name)
}
