package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

const (
	firstPause   = 20 * time.Millisecond
	longestPause = 10 * time.Second
)

// committer sends batches to the table, one at a time. Each commit moves a
// checkpoint, which is what makes it safe to repeat one whose outcome is unknown.
type committer struct {
	table    *table.Table
	options  Options
	log      *slog.Logger
	position string // the source's, as stored
	// sequence is the checkpoint of the commits that do not move the position.
	sequence *sequence
	// hadBadRows says that the last batch had some, so that the next probably has too.
	hadBadRows bool
}

// delivery is one batch on its way through the attempts.
type delivery struct {
	*input
	// checkpoint is nil if the next attempt must take one from the sequence.
	checkpoint    *table.Checkpoint
	movesPosition bool
	// inDoubt says that an attempt with this checkpoint may have committed.
	inDoubt bool
	// sifts has the table leave bad rows out, which costs a second check of the input.
	sifts bool
}

func newCommitter(t *table.Table, options Options, log *slog.Logger, position string) *committer {
	return &committer{table: t, options: options, log: log, position: position, sequence: newSequence()}
}

// commit makes a batch durable, or returns the error that stops the writer.
func (c *committer) commit(ctx context.Context, b *batch) error {
	movesPosition := b.position != "" && b.position != c.position
	if b.rows == 0 && !movesPosition {
		return nil
	}
	began := time.Now()
	if c.options.BeforeCommit != nil {
		if err := c.options.BeforeCommit(); err != nil {
			return err
		}
	}
	d := &delivery{input: newInput(b, c.options.OnBadRow), movesPosition: movesPosition, sifts: c.hadBadRows}
	defer d.close()
	if movesPosition {
		d.checkpoint = &table.Checkpoint{Name: c.options.Checkpoint, From: c.position, To: b.position}
	}
	result, err := c.retry(ctx, d)
	if err != nil {
		if d.inDoubt && !errors.Is(err, table.ErrCommitUnknown) {
			return fmt.Errorf("%w, and then: %w", table.ErrCommitUnknown, err)
		}
		return err
	}

	c.hadBadRows = b.badRows > 0
	if movesPosition {
		c.position = b.position
	} else {
		c.sequence.committed(d.checkpoint)
	}
	if c.options.OnCommit != nil {
		c.options.OnCommit(Commit{
			Result: result, Position: c.position, Rows: b.rows - b.badRows, BadRows: b.badRows,
			Tags: b.tags(), Took: time.Since(began),
		})
	}
	return nil
}

// retry makes attempts, with growing pauses, while their failures may pass.
func (c *committer) retry(ctx context.Context, d *delivery) (*table.Result, error) {
	began := time.Now()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		result, err := c.attempt(ctx, d)
		switch {
		case err == nil:
			return result, nil
		case d.stopped != nil:
			return nil, d.stopped
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case !mayPass(err):
			return nil, err
		case c.options.RetryFor > 0 && time.Since(began) >= c.options.RetryFor:
			return nil, fmt.Errorf("gave up after %s: %w", c.options.RetryFor, err)
		}
		c.log.Warn("a commit failed, and will be retried", "error", err)
		if c.options.OnRetry != nil {
			c.options.OnRetry(err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return nil, fmt.Errorf("%w; the last attempt failed with: %w", context.Cause(ctx), err)
		}
	}
}

func mayPass(err error) bool {
	if errors.Is(err, table.ErrCheckpointMoved) {
		return false
	}
	return errors.Is(err, table.ErrConflict) || errors.Is(err, table.ErrSchemaChanged) ||
		errors.Is(err, table.ErrCommitUnknown) || errors.Is(err, store.ErrUnavailable)
}

// attempt writes the batch, and at once again where that needs no pause.
func (c *committer) attempt(ctx context.Context, d *delivery) (*table.Result, error) {
	for {
		if d.checkpoint == nil {
			checkpoint, err := c.sequence.next(ctx, c.table)
			if err != nil {
				return nil, err
			}
			d.checkpoint = checkpoint
		}
		result, err := c.write(ctx, d)
		var badRow *table.RowError
		switch {
		case errors.Is(err, table.ErrCommitUnknown):
			d.inDoubt = true
			return nil, err
		case errors.As(err, &badRow) && !d.sifts:
			d.sifts = true
		case errors.Is(err, table.ErrCheckpointMoved) && !d.movesPosition:
			landed, err := c.settle(ctx, d)
			if err != nil || landed {
				return &table.Result{Replayed: true}, err
			}
		default:
			return result, err
		}
	}
}

// settle follows another writer's commit to the sequence's checkpoint. It reports
// whether an attempt in doubt had committed before. If not, none can any more, and
// the batch needs a new checkpoint.
func (c *committer) settle(ctx context.Context, d *delivery) (landed bool, err error) {
	if d.inDoubt {
		landed, err = c.sequence.landed(ctx, c.table, d.checkpoint)
		if err != nil || landed {
			return landed, err
		}
	}
	c.sequence.changeSlot()
	d.checkpoint, d.inDoubt = nil, false
	return false, nil
}

func (c *committer) write(ctx context.Context, d *delivery) (*table.Result, error) {
	options := c.options.Write
	options.Checkpoint = d.checkpoint
	if d.sifts {
		options.OnBadRow = d.refuse
	}
	readers := d.readers()
	defer func() {
		for _, reader := range readers {
			reader.Release()
		}
	}()
	return upsertOrAppend(ctx, c.table, readers, &options)
}

func upsertOrAppend(
	ctx context.Context, t *table.Table, readers []array.RecordReader, options *table.WriteOptions,
) (*table.Result, error) {
	if t.Config().Keyless {
		return t.Insert(ctx, readers, options)
	}
	return t.UpsertStreams(ctx, readers, options)
}
