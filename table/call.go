package table

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/write"
)

// staleAfter is the age at which a snapshot is worth a round trip to refresh,
// rather than a lost race and a second attempt.
const staleAfter = time.Second

var errNoReader = errors.New("the input's reader is nil")

// call is one write on its way through the stages.
type call struct {
	*Table
	WriteOptions
	operation string // Hudi's name for it
	request   write.Request
	input     *write.Input // of a write that looks keys up
	clock     stopwatch
	result    Result
	// distributed says that other processes read the input.
	distributed bool
}

type attemptFunc func(context.Context, *engine.Txn) error

func (t *Table) newCall(operation string, streams []array.RecordReader, opts *WriteOptions) *call {
	c := &call{Table: t, operation: operation, clock: stopwatch{t.telemetry.tracer, time.Now()}}
	if opts != nil {
		c.WriteOptions = *opts
	}
	c.request = write.Request{Streams: streams, Partial: c.Partial, Meter: new(write.Meter)}
	c.request.Traits = write.Traits{LooksUp: true, StoresRows: true}
	if c.Progress != nil {
		c.request.Meter.Progress = func(stage string, done, total int64) { c.Progress(Progress{stage, done, total}) }
	}
	return c
}

func (t *Table) write(ctx context.Context, operation string, streams []array.RecordReader, opts *WriteOptions) (*Result, error) {
	if slices.ContainsFunc(streams, func(s array.RecordReader) bool { return s == nil || s.Schema() == nil }) {
		return nil, errNoReader
	}
	streams, release := keys.Derive(t.options.Allocator, t.engine.Last().Properties(), t.Schema(), streams)
	defer release()
	c := t.newCall(operation, streams, opts)
	switch operation {
	case engine.OpInsert:
		c.request.LooksUp = false
		return c.run(ctx, c.insert)
	case engine.OpDelete:
		c.request.StoresRows = false
	}
	return c.run(ctx, c.upsert)
}

// run makes attempts until one commits.
func (c *call) run(ctx context.Context, attempt attemptFunc) (result *Result, err error) {
	ctx, end := c.telemetry.startWrite(ctx, c.store.URL(), c.operation)
	defer func() { end(result, err) }()
	defer func() {
		if c.input != nil {
			c.input.Close()
		}
		if result == &c.result {
			c.result.setCosts(c.request.Meter.Costs())
		}
	}()

	snapshot, err := c.start(ctx)
	if err == nil && c.createDraft != nil && !c.DryRun {
		err = c.leaveDraft(ctx)
		snapshot = c.engine.Last()
	}
	if err == nil {
		err = c.engine.Write(ctx, snapshot, func(ctx context.Context, txn *engine.Txn) error {
			c.result.Attempts++
			return attempt(ctx, txn)
		})
	}
	switch {
	case errors.Is(err, errReplayed):
		return &Result{Replayed: true}, nil
	case errors.Is(err, errInputSpent):
		return nil, errors.Join(ErrConflict, err)
	case err != nil:
		return nil, err
	}
	return &c.result, nil
}

// start checks the write, and reads its input if that serves every attempt.
func (c *call) start(ctx context.Context) (*engine.Snapshot, error) {
	switch {
	case c.Partial && c.operation != engine.OpUpsert:
		return nil, errors.New("option Partial is for upserts only")
	case c.DryRun && c.operation == engine.OpInsert:
		return nil, errors.New("an insert writes as it reads and has no dry run: try an upsert")
	}
	snapshot, err := c.engine.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := c.admit(ctx, snapshot); err != nil {
		return nil, err
	}
	c.request.Meter.Begin("read", 0)
	if c.distributed || c.operation == engine.OpInsert || c.operation == engine.OpCluster || c.operation == engine.OpDropPartition {
		return snapshot, nil
	}
	if c.input, err = c.writer.Prepare(ctx, &c.request); err != nil {
		return nil, err
	}
	if c.clock.lap(ctx, "prepare", &c.result.Stages.Prepare); c.result.Stages.Prepare > staleAfter {
		return c.engine.Snapshot(ctx)
	}
	return snapshot, nil
}

// admit checks that the write may go ahead on a snapshot, and starts its change.
func (c *call) admit(ctx context.Context, snapshot *engine.Snapshot) (change engine.Change, err error) {
	if err := snapshot.Writable(ctx); err != nil {
		return change, err
	}
	if change.Checkpoint, err = c.WriteOptions.Checkpoint.advance(snapshot); err != nil {
		return change, err
	}
	var inputs []*arrow.Schema
	for _, stream := range c.request.Streams {
		if c.operation != engine.OpDelete {
			inputs = append(inputs, stream.Schema())
		}
	}
	s, err := c.schemaFor(snapshot, inputs)
	switch {
	case err != nil:
		return change, err
	case c.request.Layout == nil || len(c.request.Streams) == 0 && c.input == nil:
		if c.request.Layout, err = c.layoutFor(ctx, snapshot, s); err != nil {
			return change, err
		}
	case !s.Arrow().Equal(c.request.Schema.Arrow()):
		return change, errors.New("another writer changed the table's columns during this write: send the rows again, with those columns")
	}
	change.Operation, change.Schema = c.operation, s.Avro()
	return change, nil
}

func (c *call) commit(ctx context.Context, txn *engine.Txn, change engine.Change) error {
	c.clock.lap(ctx, "merge", &c.result.Stages.Merge)
	defer c.clock.lap(ctx, "commit", &c.result.Stages.Commit)
	c.result.Files, c.result.Replaced = len(change.Written), len(change.Replaced)
	c.result.BytesWritten = 0
	for _, w := range change.Written {
		c.result.BytesWritten += w.File.Size
	}
	if c.DryRun || c.result.Files+c.result.Replaced == 0 && change.Checkpoint == nil {
		return nil
	}
	if err := c.request.Meter.Err(); err != nil {
		return err
	}
	if err := txn.Commit(ctx, change); err != nil {
		return err
	}
	c.result.Instant = txn.Instant()
	c.remember(c.request.Schema)
	return nil
}

// seed makes the ids of an attempt's new files.
func (t *Table) seed() (uuid.UUID, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return uuid.NewRandomFromReader(t.options.Rand)
}
