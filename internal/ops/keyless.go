package ops

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/timeline"
	"github.com/weirlake/weir/write"
)

// withoutKey returns an operation as it applies to a table that has no key. New rows
// get generated keys. An upsert or a delete must bring those of the rows that it means.
func (op Operation) withoutKey() (Operation, error) {
	switch op.name {
	case engine.OpInsert:
		// It goes the way of an upsert, which fills small files and can be tried again.
		op.reading = readFirst
		op.rows = write.Traits{LooksUp: true, StoresRows: true}
		op.attempt = appendRows
		op.generatesKeys = true
	case engine.OpOverwrite, engine.OpOverwriteTable:
		op.generatesKeys = true
	default:
		lacksKeys := func(stream array.RecordReader) bool { return !stream.Schema().HasField(schema.RecordKey) }
		if slices.ContainsFunc(op.streams, lacksKeys) {
			return op, errs.BadInput("the table has no key: append rows with Insert or `weir append`, " +
				"and update or delete them by a condition")
		}
	}
	return op, nil
}

// appendRows adds rows to the small files of their partitions, and then to new ones.
func appendRows(ctx context.Context, a *attempt) error {
	rows := a.input.prepared
	var small []fileview.Slice
	if rows.Rows() > 0 {
		all, err := a.state.slices(ctx, rows.Partitions())
		if err != nil {
			return err
		}
		isFull := func(s fileview.Slice) bool { return s.Base == nil || s.Base.Size >= a.writer.FileBytes*3/4 }
		small = slices.DeleteFunc(all, isFull)
	}
	a.checkCounts = func(counts write.Counts) error {
		if counts.Inserted != rows.Rows() {
			return errs.BadInput("%s is set in some rows, and an insert cannot delete", schema.IsDeleted)
		}
		return nil
	}
	// No rival can have stored a key that this write has made up.
	a.change.Rivals = func(context.Context, []fileview.Slice) error { return nil }
	return a.mergeInto(ctx, small)
}

// withGeneratedKeys gives each row a key of Hudi's form: a time, a task and a row number.
//
// Spark takes its commit's time, which no other write has, and numbers its tasks from 0.
// These rows are read before their commit has a time, and serve every attempt. So the time
// is the clock's, and the task numbers start at a random one, far above Spark's.
func (r *run) withGeneratedKeys(in *input, streams []array.RecordReader) ([]array.RecordReader, error) {
	seed, err := r.table.seed()
	if err != nil {
		return nil, err
	}
	const lowestTask = 1_000_000_000 // twice this still fits Java's int
	firstTask := lowestTask + int(binary.BigEndian.Uint32(seed[:])%lowestTask)
	clock := r.table.Now
	if clock == nil {
		clock = time.Now
	}
	now := timeline.FormatTime(clock().UTC())
	keyed := make([]array.RecordReader, len(streams))
	for i, stream := range streams {
		keyed[i] = numberRows(r.table.Writer.Allocator, stream, fmt.Sprintf("%s_%d_", now, firstTask+i))
		in.releases = append(in.releases, keyed[i].Release)
	}
	return keyed, nil
}

// numberRows adds the record key column: a prefix, and then the row's number.
func numberRows(mem memory.Allocator, rows array.RecordReader, prefix string) array.RecordReader {
	keyField := arrow.Field{Name: schema.RecordKey, Type: arrow.BinaryTypes.String, Nullable: true}
	keyed := arrow.NewSchema(append(rows.Schema().Fields(), keyField), nil)
	return arrowutil.ReaderOf(keyed, func(emit func(arrow.RecordBatch) error) error {
		builder := array.NewStringBuilder(mem)
		defer builder.Release()
		key := []byte(prefix)
		var number int64
		for rows.Next() {
			batch := rows.RecordBatch()
			builder.Reserve(int(batch.NumRows()))
			for range batch.NumRows() {
				key = strconv.AppendInt(key[:len(prefix)], number, 10)
				builder.BinaryBuilder.Append(key)
				number++
			}
			keys := builder.NewArray()
			// The batch's own schema goes on, so that one which differs from the stream's is noticed.
			fields := append(batch.Schema().Fields(), keyField)
			columns := append(slices.Clone(batch.Columns()), keys)
			extended := array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, batch.NumRows())
			keys.Release()
			if err := emit(extended); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}
