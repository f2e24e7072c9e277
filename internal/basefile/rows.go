package basefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/arrowutil"
)

const (
	// BatchBytes is the size that Rows aims at for a batch.
	BatchBytes = 1 << 20
	// probeRows is the first batch where a dictionary hides the size of the rows.
	probeRows = 64
)

// Rows streams row groups (nil means all) in the canonical schema want, which may
// name meta columns. Columns that the file lacks are null, and older types are
// widened. No batch spans two row groups.
func (r *Reader) Rows(ctx context.Context, mem memory.Allocator, want *arrow.Schema, groups []int) (_ array.RecordReader, err error) {
	defer Recover(&err)
	if groups == nil {
		for group := range r.footer.RowGroups {
			groups = append(groups, group)
		}
	}
	rr := &rowReader{file: r, ctx: ctx, mem: mem, want: want, leaves: r.wantedLeaves(want), groups: groups}
	rr.source.ReaderAt = r.source
	pf, err := r.open(&rr.source)
	if err != nil {
		return nil, err
	}
	if rr.arrow, err = pqarrow.NewFileReader(pf, pqarrow.ArrowReadProperties{PreAllocBinaryData: true}, mem); err != nil {
		return nil, err
	}
	rr.references.Store(1)
	return rr, nil
}

// watchedSource keeps a failed read, which arrow-go can take for the end of a chunk.
type watchedSource struct {
	io.ReaderAt
	checkers
	err atomic.Pointer[error]
}

func (w *watchedSource) failure() error {
	if err := w.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (w *watchedSource) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.ReaderAt.ReadAt(p, offset)
	if damage := w.check(p[:n], offset); damage != nil {
		n, err = 0, damage
	}
	if err != nil && n < len(p) {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		failure := err
		w.err.CompareAndSwap(nil, &failure)
	}
	return n, err
}

type rowReader struct {
	file   *Reader
	ctx    context.Context
	mem    memory.Allocator
	want   *arrow.Schema
	leaves []int
	groups []int // not yet begun
	source watchedSource
	arrow  *pqarrow.FileReader

	stored    *arrow.Schema
	conformer *arrowutil.Conformer
	columns   []*pqarrow.ColumnReader
	left      int64 // rows of the current group
	// The size of a row by the group's footer, and in the last batch.
	footerBytes, seenBytes int64
	probe                  bool

	row        int64
	current    arrow.RecordBatch
	err        error
	references atomic.Int64
}

func (r *rowReader) Schema() *arrow.Schema          { return r.want }
func (r *rowReader) RecordBatch() arrow.RecordBatch { return r.current }
func (r *rowReader) Record() arrow.RecordBatch      { return r.current }
func (r *rowReader) Err() error                     { return r.err }
func (r *rowReader) Retain()                        { r.references.Add(1) }

func (r *rowReader) Release() {
	if r.references.Add(-1) == 0 {
		r.dropBatch()
		r.closeGroup()
	}
}

func (r *rowReader) dropBatch() {
	if r.current != nil {
		r.current.Release()
		r.current = nil
	}
}

func (r *rowReader) closeGroup() {
	for _, column := range r.columns {
		column.Release()
	}
	r.columns = nil
}

func (r *rowReader) Next() bool {
	r.dropBatch()
	if r.err == nil {
		if err := r.advance(); err != nil {
			r.err = cmp.Or(r.source.failure(), err)
		}
	}
	return r.current != nil
}

func (r *rowReader) advance() (err error) {
	defer Recover(&err)
	for r.left == 0 {
		if r.closeGroup(); len(r.groups) == 0 {
			return nil
		}
		if err := r.openGroup(r.groups[0]); err != nil {
			return err
		}
		r.groups = r.groups[1:]
	}
	if err := r.ctx.Err(); err != nil {
		return err
	}
	rows := min(r.left, max(BatchBytes/max(r.footerBytes, r.seenBytes, 4), 1))
	if r.probe && r.seenBytes == 0 {
		rows = min(rows, probeRows)
	}
	stored, err := r.read(rows)
	if err != nil {
		return err
	}
	defer stored.Release()
	if r.current, err = r.conformer.Conform(r.mem, stored, r.row); err != nil {
		return err
	}
	r.left, r.row = r.left-rows, r.row+rows
	r.seenBytes = max(arrowutil.BatchBytes(r.current, 0, int(rows))/rows, 1)
	return nil
}

func (r *rowReader) openGroup(group int) (err error) {
	if group < 0 || group >= len(r.file.footer.RowGroups) {
		return fmt.Errorf("the file has no row group %d", group)
	}
	footer := r.file.footer.RowGroups[group]
	if r.left = footer.NumRows; r.left == 0 {
		return nil
	}
	var bytes int64
	for _, leaf := range r.leaves {
		chunk := footer.Columns[leaf].MetaData
		bytes += max(chunk.TotalUncompressedSize, chunk.NumValues*4)
		r.probe = r.probe || parquet.Type(chunk.Type) == parquet.Types.ByteArray && chunk.TotalUncompressedSize > BatchBytes/r.left
	}
	r.footerBytes, r.source.checkers = bytes/r.left, r.file.checkers(group, r.leaves)
	var stored *arrow.Schema
	if r.columns, stored, err = r.arrow.GetFieldReaders(r.ctx, r.leaves, []int{group}); err != nil || r.conformer != nil {
		return err
	}
	r.stored = stored
	r.conformer, err = arrowutil.NewConformer(stored, r.want, arrowutil.ConformOptions{FillMissing: true, IgnoreExtra: true, Stored: true})
	return err
}

func (r *rowReader) read(rows int64) (arrow.RecordBatch, error) {
	arrays := make([]arrow.Array, len(r.columns))
	defer func() {
		for _, a := range arrays {
			if a != nil {
				a.Release()
			}
		}
	}()
	var next atomic.Int64
	work := func() (err error) {
		for i := next.Add(1) - 1; i < int64(len(arrays)) && err == nil; i = next.Add(1) - 1 {
			arrays[i], err = readColumn(r.columns[i], rows)
		}
		return err
	}
	var helpers errgroup.Group
	for range min(r.file.workers, len(arrays)) - 1 {
		helpers.Go(work)
	}
	if err := cmp.Or(work(), helpers.Wait(), r.source.failure()); err != nil {
		return nil, err
	}
	return array.NewRecordBatch(r.stored, arrays, rows), nil
}

func readColumn(column *pqarrow.ColumnReader, rows int64) (_ arrow.Array, err error) {
	defer Recover(&err)
	chunks, err := column.NextBatch(rows)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", column.Field().Name, err)
	}
	defer chunks.Release()
	if len(chunks.Chunks()) != 1 || int64(chunks.Len()) != rows {
		return nil, fmt.Errorf("damaged Parquet file: column %q cannot be read to the end of its row group", column.Field().Name)
	}
	chunks.Chunk(0).Retain()
	return chunks.Chunk(0), nil
}
