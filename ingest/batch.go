package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/table"
)

// memoryShare is the part of the budget that a batch may keep in memory. The rest
// of it waits on disk, because memory does more good in the commit, which reads
// rows more than once.
const memoryShare = 32

// batch is the input of one commit. It is filled under the writer's lock, and then
// belongs to the committing goroutine.
type batch struct {
	chunks   []*chunk
	schemas  []*arrow.Schema // of the chunks, each once
	position string          // the last that a change gave
	rows     int64
	badRows  int64
	bytes    int64

	// buffer holds the rows of the last chunk, while Fill adds to it.
	buffer      Buffer
	bufferBytes int64

	timer    *time.Timer
	due      bool
	full     bool
	replaced chan struct{} // closed when the next batch takes the changes
	outcome  *outcome

	budget    *memory.Budget
	heldBytes int64
	file      *spill.File
	encoded   bytes.Buffer // reused for each chunk that goes to the file
}

// chunk is one Arrow batch of the input: a change, or the rows of several calls to Fill.
type chunk struct {
	tag     any
	rows    int
	schema  *arrow.Schema     // nil if there are no rows
	values  arrow.RecordBatch // nil if they are in the file
	spilled spill.Blob
	outcome *outcome
	refused map[int]*refusal // by row
}

// outcome is how a batch ended. Receipts hold this, and not the batch.
type outcome struct {
	known chan struct{}
	err   error
}

// wait returns an error only if ctx ends before the outcome is known.
func (o *outcome) wait(ctx context.Context) error {
	select {
	case <-o.known:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func newBatch(options table.Options) *batch {
	return &batch{
		replaced: make(chan struct{}),
		outcome:  &outcome{known: make(chan struct{})},
		budget:   options.Budget,
		file:     spill.NewFile(options.TempDir),
	}
}

func (b *batch) empty() bool { return len(b.chunks) == 0 }

func (b *batch) lastChunk() *chunk { return b.chunks[len(b.chunks)-1] }

func (b *batch) newChunk(tag any) *chunk {
	b.chunks = append(b.chunks, &chunk{tag: tag, outcome: b.outcome})
	return b.lastChunk()
}

// keep stores a chunk's rows in memory while there is room, and otherwise in the
// file. If that fails they stay in memory all the same, and it returns the cause.
func (b *batch) keep(c *chunk, rows arrow.RecordBatch, size int64) error {
	c.schema = b.share(rows.Schema())
	var err error
	withinShare := b.heldBytes+size <= b.budget.Total()/memoryShare
	if !withinShare || !b.budget.TryHold(memory.Input, size) {
		c.spilled, err = b.spill(rows)
		if err == nil {
			return nil
		}
		b.budget.Hold(memory.Input, size)
	}
	b.heldBytes += size
	rows.Retain()
	c.values = rows
	return err
}

// share returns the batch's own copy of a schema. One for each chunk could outweigh
// the rows, and would stay in memory while they are on disk.
func (b *batch) share(schema *arrow.Schema) *arrow.Schema {
	if i := slices.IndexFunc(b.schemas, schema.Equal); i >= 0 {
		return b.schemas[i]
	}
	b.schemas = append(b.schemas, schema)
	return schema
}

func (b *batch) spill(rows arrow.RecordBatch) (spill.Blob, error) {
	b.encoded.Reset()
	stream := ipc.NewWriter(&b.encoded, ipc.WithSchema(rows.Schema()))
	if err := errors.Join(stream.Write(rows), stream.Close()); err != nil {
		return spill.Blob{}, err
	}
	return b.file.Put(b.encoded.Bytes())
}

// load returns the chunk's rows. The caller releases them.
func (c *chunk) load() (arrow.RecordBatch, error) {
	if c.values != nil {
		c.values.Retain()
		return c.values, nil
	}
	encoded, err := c.spilled.Read()
	if err != nil {
		return nil, err
	}
	stream, err := ipc.NewReader(bytes.NewReader(encoded))
	if err != nil {
		return nil, fmt.Errorf("reading spilled rows: %w", err)
	}
	defer stream.Release()
	rows, err := stream.Read()
	if err != nil {
		return nil, fmt.Errorf("reading spilled rows: %w", err)
	}
	return array.NewRecordBatch(c.schema, rows.Columns(), rows.NumRows()), nil
}

// end frees the rows, and wakes those who wait for the batch.
func (b *batch) end(err error) {
	for _, c := range b.chunks {
		if c.values != nil {
			c.values.Release()
		}
		c.values, c.tag = nil, nil
	}
	b.budget.Drop(memory.Input, b.heldBytes)
	b.file.Close()
	b.outcome.err = err
	close(b.outcome.known)
}

func (b *batch) tags() []any {
	var tags []any
	for _, c := range b.chunks {
		if c.tag != nil {
			tags = append(tags, c.tag)
		}
	}
	return tags
}
