package ingest

import (
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/table"
)

// input is a batch as the table takes it: a stream for each run of chunks with one schema.
type input struct {
	batch   *batch
	streams []stream
	handler func(BadRow) error

	mu sync.Mutex
	// shown is the chunk that the last bad row was in, with its rows. Bad rows come
	// in runs, and the chunk may be on disk.
	shown     *chunk
	shownRows arrow.RecordBatch
	// stopped is the error of the handler.
	stopped error
}

type stream struct {
	chunks    []*chunk
	firstRows []int64 // of each chunk, in the stream
	rows      int64
}

func newInput(b *batch, handler func(BadRow) error) *input {
	in := &input{batch: b, handler: handler}
	var schema *arrow.Schema
	for _, c := range b.chunks {
		if c.schema == nil {
			continue
		}
		if c.schema != schema {
			schema = c.schema
			in.streams = append(in.streams, stream{})
		}
		s := &in.streams[len(in.streams)-1]
		s.chunks = append(s.chunks, c)
		s.firstRows = append(s.firstRows, s.rows)
		s.rows += int64(c.rows)
	}
	return in
}

// readers returns the streams from their start. The caller releases them.
func (in *input) readers() []array.RecordReader {
	readers := make([]array.RecordReader, len(in.streams))
	for i, s := range in.streams {
		readers[i] = array.ReaderFromIter(s.chunks[0].schema, func(yield func(arrow.RecordBatch, error) bool) {
			for _, c := range s.chunks {
				if !yield(c.load()) {
					return
				}
			}
		})
	}
	return readers
}

// refuse records a bad row, and tells the handler unless an earlier attempt has.
func (in *input) refuse(bad *table.RowError) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := in.streams[bad.Stream]
	i, isFirst := slices.BinarySearch(s.firstRows, bad.Row)
	if !isFirst {
		i--
	}
	c, row := s.chunks[i], int(bad.Row-s.firstRows[i])
	if c.refused[row] != nil || in.stopped != nil {
		return in.stopped
	}
	if c.refused == nil {
		c.refused = map[int]*refusal{}
	}
	c.refused[row] = &refusal{row: row, column: bad.Column, err: bad.Err}
	in.batch.badRows++
	if in.handler != nil {
		in.stopped = in.show(c, row, bad)
	}
	return in.stopped
}

func (in *input) show(c *chunk, row int, bad *table.RowError) error {
	if in.shown != c {
		in.close()
		rows, err := c.load()
		if err != nil {
			return err
		}
		in.shown, in.shownRows = c, rows
	}
	values := in.shownRows.NewSlice(int64(row), int64(row+1))
	defer values.Release()
	return in.handler(BadRow{Tag: c.tag, Row: row, Values: values, Column: bad.Column, Err: bad.Err})
}

func (in *input) close() {
	if in.shown != nil {
		in.shownRows.Release()
		in.shown, in.shownRows = nil, nil
	}
}
