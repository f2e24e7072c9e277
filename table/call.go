package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hoodie"
	"github.com/weirlake/weir/internal/keys"
	"github.com/weirlake/weir/write"
)

// staleAfter is the age at which a snapshot is worth a round trip to refresh,
// rather than a lost race and a second attempt.
const staleAfter = time.Second

var (
	errNoReader    = errors.New("the input's reader is nil")
	operationNames = map[write.Operation]string{write.Upsert: hoodie.OpUpsert, write.Delete: hoodie.OpDelete, write.Insert: hoodie.OpInsert}
)

// call is one write on its way through the stages.
type call struct {
	*Table
	WriteOptions
	operation write.Operation
	streams   []array.RecordReader
	layout    *write.Layout
	input     *write.Input
	meter     write.Meter
	clock     stopwatch
	result    Result
}

func (t *Table) write(ctx context.Context, op write.Operation, streams []array.RecordReader, opts *WriteOptions) (*Result, error) {
	if slices.Contains(streams, nil) {
		return nil, errNoReader
	}
	c := &call{Table: t, operation: op, streams: streams, clock: stopwatch{time.Now()}}
	if opts != nil {
		c.WriteOptions = *opts
	}
	switch err := c.run(ctx); {
	case errors.Is(err, errReplayed):
		return &Result{Replayed: true}, nil
	case err != nil:
		return nil, err
	}
	c.result.setCosts(c.meter.Costs())
	return &c.result, nil
}

func (c *call) run(ctx context.Context) error {
	snapshot, err := c.hoodie.Snapshot(ctx)
	if err != nil {
		return err
	}
	streams, release := keys.Derive(c.options.Allocator, snapshot.Properties(), c.Schema(), c.streams)
	defer release()
	c.streams = streams
	if _, err := c.admit(ctx, snapshot); err != nil {
		return err
	}
	if c.operation == write.Insert {
		return c.insert(ctx, snapshot)
	}

	if c.input, err = c.writer.Prepare(ctx, c.layout, c.operation, c.streams, &c.meter); err != nil {
		return err
	}
	defer c.input.Close()
	if c.clock.lap(&c.result.Stages.Prepare); c.result.Stages.Prepare > staleAfter {
		if snapshot, err = c.hoodie.Snapshot(ctx); err != nil {
			return err
		}
	}
	return c.hoodie.Write(ctx, snapshot, c.attempt)
}

// admit checks that the write may go ahead on a snapshot, and starts its change.
func (c *call) admit(ctx context.Context, snapshot *hoodie.Snapshot) (change hoodie.Change, err error) {
	if err := snapshot.Writable(ctx); err != nil {
		return change, err
	}
	if change.Checkpoint, err = c.WriteOptions.Checkpoint.advance(snapshot); err != nil {
		return change, err
	}
	var inputs []*arrow.Schema
	for _, stream := range c.streams {
		if c.operation != write.Delete {
			inputs = append(inputs, stream.Schema())
		}
	}
	s, err := c.schemaFor(snapshot, inputs)
	switch {
	case err != nil:
		return change, err
	case c.layout == nil:
		if c.layout, err = c.layoutFor(ctx, snapshot, s); err != nil {
			return change, err
		}
	case !s.Arrow().Equal(c.layout.Schema.Arrow()):
		return change, errors.New("another writer changed the table's columns during this write: send the rows again, with those columns")
	}
	change.Operation, change.Schema = operationNames[c.operation], s.Avro()
	return change, nil
}

// attempt runs an upsert or a delete against one snapshot.
func (c *call) attempt(ctx context.Context, txn *hoodie.Txn) error {
	c.result.Attempts++
	stages, snapshot := &c.result.Stages, txn.Snapshot()
	change, err := c.admit(ctx, snapshot)
	if err != nil {
		return err
	}
	located, err := c.locate(ctx, snapshot)
	if err != nil {
		return err
	}
	defer located.Close()
	c.result.Inserted, c.result.Updated, c.result.Deleted, c.result.Late = located.Inserted, located.Updated, located.Deleted, located.Late
	c.clock.lap(&stages.Locate)

	seed, err := c.seed()
	if err != nil {
		return err
	}
	plan, err := located.Plan(ctx, write.PlanOptions{Seed: seed, Frozen: snapshot.Clustering})
	if err != nil {
		return err
	}
	defer plan.Close()
	c.clock.lap(&stages.Plan)

	if change.Written, err = plan.Merge(ctx, txn); err != nil {
		return err
	}
	change.Read, change.Rivals = located.Hits(), c.checkRivals
	return c.commit(ctx, txn, change)
}

func (c *call) locate(ctx context.Context, snapshot *hoodie.Snapshot) (*write.Located, error) {
	if c.input.Rows() == 0 {
		return c.input.Locate(ctx, nil)
	}
	var partitions []string // all
	if c.input.Scoped() {
		partitions = c.input.Partitions()
	}
	files, err := snapshot.Files(ctx, partitions)
	if err != nil {
		return nil, err
	}
	if err := c.checkNesting(ctx, snapshot, c.input.Partitions()); err != nil {
		return nil, err
	}
	return c.input.Locate(ctx, files)
}

// checkRivals finds the conflict that file ids do not show: another writer has
// stored one of our keys.
func (c *call) checkRivals(ctx context.Context, files []fileview.File) error {
	located, err := c.input.Locate(ctx, files)
	if err != nil {
		return err
	}
	defer located.Close()
	if hits := located.Hits(); len(hits) > 0 {
		return fmt.Errorf("%w: another writer stored one of these keys in %s", ErrConflict, hits[0].Path())
	}
	return nil
}

// insert has one attempt, since it keeps no input.
func (c *call) insert(ctx context.Context, snapshot *hoodie.Snapshot) error {
	errSpent := errors.New("the input is spent")
	err := c.hoodie.Write(ctx, snapshot, func(ctx context.Context, txn *hoodie.Txn) error {
		change, err := c.admit(ctx, txn.Snapshot())
		if c.result.Attempts++; err != nil {
			return err
		}
		if c.result.Attempts > 1 {
			return errSpent
		}
		seed, err := c.seed()
		if err != nil {
			return err
		}
		if change.Written, err = c.writer.Insert(ctx, c.layout, c.streams, seed, txn, &c.meter); err != nil {
			return err
		}
		var partitions []string
		for _, w := range change.Written {
			partitions, c.result.Inserted = append(partitions, w.File.Partition), c.result.Inserted+w.Inserted
		}
		if err := c.checkNesting(ctx, snapshot, partitions); err != nil {
			return err
		}
		return c.commit(ctx, txn, change)
	})
	if errors.Is(err, errSpent) {
		return fmt.Errorf("%w: send the rows again", ErrConflict)
	}
	return err
}

func (c *call) commit(ctx context.Context, txn *hoodie.Txn, change hoodie.Change) error {
	c.clock.lap(&c.result.Stages.Merge)
	defer c.clock.lap(&c.result.Stages.Commit)
	if c.result.Files = len(change.Written); c.result.Files == 0 && change.Checkpoint == nil {
		return nil
	}
	if err := txn.Commit(ctx, change); err != nil {
		return err
	}
	c.result.Instant = txn.Instant()
	c.remember(c.layout.Schema)
	return nil
}

// seed makes the ids of an attempt's new files.
func (t *Table) seed() (uuid.UUID, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return uuid.NewRandomFromReader(t.options.Rand)
}
