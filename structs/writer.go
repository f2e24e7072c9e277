package structs

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/ingest"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/table"
)

// Writer is an ingest.Writer for structs: any number of goroutines add rows, and
// it commits them in batches. Rows are copied before a call returns, so the caller
// may then change them. If a row cannot be converted, its call returns a
// *table.RowError and none of the call's rows is taken.
type Writer[T any] struct {
	*ingest.Writer
	buffer  *buffer[T]
	keyless bool
}

// Change is rows that commit together: first its upserts, then its deletes.
type Change[T any] struct {
	Upserts, Deletes []T
	// Position is where the source stands after these rows, as in ingest.Change.
	Position string
}

// NewWriter starts a writer, which runs until Close. It fails if the table cannot
// take the columns of T. The caller closes the table after the writer.
func NewWriter[T any](ctx context.Context, t *table.Table, opts *ingest.Options) (*Writer[T], error) {
	rows, err := newBuffer[T](t.Config())
	if err != nil {
		return nil, err
	}
	inner, err := ingest.NewWriter(ctx, t, opts)
	if err != nil {
		return nil, err
	}
	if _, err := inner.Write(ctx, ingest.Change{Rows: rows.Take()}); err != nil {
		return nil, errors.Join(err, inner.Close(ctx))
	}
	return &Writer[T]{Writer: inner, buffer: rows, keyless: t.Config().Keyless}, nil
}

// Upsert adds rows to the next commit, which appends them if the table has no key.
// It waits only while the writer is full.
func (w *Writer[T]) Upsert(ctx context.Context, rows ...T) (ingest.Receipt, error) {
	return w.Write(ctx, Change[T]{Upserts: rows})
}

// Delete adds deletes to the next commit. A row needs its key, and its partition
// fields where keys are per partition. If its ordering fields are zero it deletes
// whatever is stored, and otherwise only a row that is not newer.
func (w *Writer[T]) Delete(ctx context.Context, rows ...T) (ingest.Receipt, error) {
	return w.Write(ctx, Change[T]{Deletes: rows})
}

// Write adds upserts, deletes and a source position to the next commit.
func (w *Writer[T]) Write(ctx context.Context, change Change[T]) (ingest.Receipt, error) {
	if w.keyless && len(change.Deletes) > 0 {
		return ingest.Receipt{}, ingest.ErrNoKey
	}
	return w.Fill(ctx, w.buffer, change.Position, func() (int, int64, error) { return w.buffer.add(change) })
}

// buffer turns upserts and deletes into the rows of one upsert, with a column that flags the deletes.
type buffer[T any] struct {
	*encoder[T]
	// ordering has the path to each ordering field that a delete may leave out.
	ordering [][]*member
	// locating is an ordering field that also tells in which partition a key is, or "".
	locating string
	// What the columns are told about the row that is being added:
	deleting, byKeyAlone bool
	bytes                int
}

func newBuffer[T any](cfg table.Config) (*buffer[T], error) {
	row, err := rowCodec[T]()
	if err != nil {
		return nil, err
	}
	row.setKey(cfg.Key)
	b := new(buffer[T])
	for _, path := range cfg.OrderBy {
		if steps := row.find(path); steps != nil && !slices.Contains(cfg.Key, path) {
			b.ordering = append(b.ordering, steps)
			field := steps[len(steps)-1]
			field.codec = orderingCodec{codec: field.codec, leftOut: &b.byKeyAlone}
			if locatesKeys(cfg, path) {
				b.locating = path
			}
		}
	}
	own := slices.IndexFunc(row.members, func(m member) bool { return m.name == schema.IsDeleted })
	flag := member{name: schema.IsDeleted, codec: flagCodec{deleting: &b.deleting}}
	switch {
	case own < 0:
		row.members = append(row.members, flag)
	case row.members[own].goType.Kind() == reflect.Bool:
		row.members[own].codec = flagCodec{deleting: &b.deleting, inRow: true}
	default:
		return nil, fmt.Errorf("the field for %s must be a bool", schema.IsDeleted)
	}
	b.encoder = newEncoder[T](row)
	return b, nil
}

// locatesKeys reports whether a field, or a period of it, tells in which partition a key is.
func locatesKeys(cfg table.Config, path string) bool {
	usesPath := func(field string) bool { return field == path || strings.HasSuffix(field, "("+path+")") }
	return cfg.KeysPerPartition && slices.ContainsFunc(cfg.PartitionBy, usesPath)
}

// add appends all rows of a change or none, and returns their number and size.
func (b *buffer[T]) add(change Change[T]) (rows int, bytes int64, err error) {
	rowsBefore := b.columns.rows
	b.deleting, b.byKeyAlone = false, false
	err = b.encoder.add(change.Upserts, 0)
	b.deleting = true
	for i := 0; err == nil && i < len(change.Deletes); i++ {
		err = b.addDelete(change.Deletes[i:i+1], int64(len(change.Upserts)+i))
	}
	if err != nil {
		b.columns.truncate(rowsBefore)
		return 0, 0, err
	}
	bytesBefore := b.bytes
	b.bytes = b.columns.bytes()
	return b.columns.rows - rowsBefore, int64(b.bytes - bytesBefore), nil
}

// addDelete takes a slice of one row, and that row's number in its change.
func (b *buffer[T]) addDelete(row []T, number int64) error {
	b.byKeyAlone = b.orderingIsZero(&row[0])
	if b.byKeyAlone && b.locating != "" {
		// It would look in the partition of nulls, and leave its row in silence.
		return &table.RowError{Row: number, Column: b.locating, Err: errNoPartition}
	}
	return b.encoder.add(row, number)
}

var errNoPartition = errors.New("keys are per partition, so a delete needs this field: set it, or use DeleteWhere")

// Take returns the rows that were added, and starts afresh.
func (b *buffer[T]) Take() arrow.RecordBatch {
	b.bytes = 0
	return b.encoder.Take()
}

func (b *buffer[T]) orderingIsZero(row *T) bool {
	return !slices.ContainsFunc(b.ordering, func(path []*member) bool { return isSet(unsafe.Pointer(row), path) })
}

// isSet reports whether the field at the end of a path is not zero.
func isSet(value unsafe.Pointer, path []*member) bool {
	for _, step := range path {
		field := reflect.NewAt(step.goType, unsafe.Add(value, step.offset)).Elem()
		if field.IsZero() {
			return false
		}
		value = reflect.Indirect(field).Addr().UnsafePointer()
	}
	return true
}

// orderingCodec stores null for the ordering field of a delete by key alone.
type orderingCodec struct {
	codec
	leftOut *bool
}

func (c orderingCodec) newColumn() column {
	return &optionalColumn{c.codec.newColumn(), func(value unsafe.Pointer) unsafe.Pointer {
		if *c.leftOut {
			return nil
		}
		return value
	}}
}

// flagCodec stores true for a delete. For an upsert it stores the row's own flag, if it has one.
type flagCodec struct {
	boolCodec
	deleting *bool
	inRow    bool
}

func (c flagCodec) newColumn() column {
	return &optionalColumn{new(boolColumn), func(value unsafe.Pointer) unsafe.Pointer {
		if c.inRow && !*c.deleting {
			return value
		}
		return unsafe.Pointer(c.deleting)
	}}
}
