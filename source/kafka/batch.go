package kafka

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weirlake/weir/memory"
)

// chunk is what neighbouring messages of one partition came to.
type chunk struct {
	partition int32
	cursor    cursor            // after the last of them
	rows      arrow.RecordBatch // nil if they made none
	origins   origins
	tally
}

type tally struct{ messages, deadLetters int64 }

// origins gives the message of each row, as runs of consecutive offsets.
type origins []run

type run struct {
	address
	rows int64
}

func (o *origins) add(a address) {
	if n := len(*o) - 1; n >= 0 && (*o)[n].partition == a.partition && (*o)[n].offset+(*o)[n].rows == a.offset {
		(*o)[n].rows++
		return
	}
	*o = append(*o, run{a, 1})
}

func (o origins) of(row int64) address {
	for ; row >= o[0].rows; o = o[1:] {
		row -= o[0].rows
	}
	return address{o[0].partition, o[0].offset + row}
}

// batch is the input of one commit. Its rows are kept as an Arrow IPC stream,
// so that they take exactly their size and can overflow to disk.
type batch struct {
	offsets offsets
	moved   bool
	rows    *spool
	writer  *ipc.Writer
	origins []origins // by chunk
	failed  error     // rows may be half written
	taken   chan struct{}
	tally
}

func (s *session) newBatch(from offsets) *batch {
	from.Partitions = slices.Clone(from.Partitions)
	rows := &spool{budget: s.Table.Budget, dir: s.Table.TempDir}
	writer := ipc.NewWriter(rows, ipc.WithSchema(s.layout.input()))
	return &batch{offsets: from, rows: rows, writer: writer, taken: make(chan struct{})}
}

func (b *batch) add(c chunk) error {
	if c.rows != nil && b.failed == nil {
		b.origins = append(b.origins, c.origins)
		if err := b.writer.Write(c.rows); err != nil {
			b.failed = fmt.Errorf("buffering rows: %w", err)
		}
	}
	at := &b.offsets.Partitions[c.partition]
	b.moved = b.moved || at.Next != c.cursor.Next
	*at = c.cursor
	b.messages += c.messages
	b.deadLetters += c.deadLetters
	return b.failed
}

func (b *batch) finish() error {
	if b.failed != nil {
		return b.failed
	}
	return b.writer.Close()
}

// read streams a finished batch, one chunk at a time.
func (b *batch) read() (*ipc.Reader, error) {
	return ipc.NewReader(b.rows.reader(), ipc.WithAllocator(memory.OffHeap))
}

func (b *batch) close() { b.rows.close() }
