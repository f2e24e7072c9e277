// Package fold merges the logs of a slice. Scans, the writer's look-up and
// compaction all go by it, so that they cannot disagree.
//
// As in Hudi there are two steps. The logs' entries for a key are folded into one
// survivor, and the survivor then meets the key's first row in the base file.
//
//   - The later entry wins, unless it has a smaller ordering value.
//   - An unconditional delete has no value. It beats all before it, and any row after
//     it survives, though that row must still beat the base row.
//   - A partial row takes the columns that it lacks from the rows that it beat.
package fold

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// Rule is how a table's rows merge. It is safe for concurrent use.
type Rule struct {
	table *arrow.Schema
	// judged has the columns that decide between rows.
	judged *arrow.Schema
	fields []orderingField
	// err concerns only those who have keys to merge.
	err error

	mu      sync.Mutex
	schemas map[string]*logfile.RowSchema // by their text
}

type orderingField struct {
	path string
	typ  arrow.DataType
	kind ordering.Kind
}

// NewRule returns the rule of a table. Using one for many slices spares parsing their schemas.
func NewRule(p *props.Properties, s *schema.Schema) *Rule {
	r := &Rule{table: s.WithMeta(), schemas: map[string]*logfile.RowSchema{}}
	paths := append([]string{schema.RecordKey}, p.OrderingFields...)
	if r.table.HasField(schema.IsDeleted) {
		paths = append(paths, schema.IsDeleted)
	}
	judged, err := schema.Project(r.table, paths)
	if err != nil {
		r.err = fmt.Errorf("the table's ordering fields: %w", err)
		return r
	}
	r.judged = nullable(judged)
	for _, path := range p.OrderingFields {
		field, _ := schema.Find(r.table, path) // Project has found it
		r.fields = append(r.fields, orderingField{path, field.Type, ordering.KindOf(field.Type)})
	}
	return r
}

// nullable lets partial rows lack any column.
func nullable(s *arrow.Schema) *arrow.Schema {
	fields := s.Fields()
	for i := range fields {
		fields[i].Nullable = true
	}
	return arrow.NewSchema(fields, nil)
}

// SchemaOf is logfile.SchemaOf for a writer. It spares the rule parsing the same text again.
func (r *Rule) SchemaOf(table *schema.Schema) (*logfile.RowSchema, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own, err := logfile.SchemaOf(table)
	if err == nil {
		r.schemas[own.Text()] = own
	}
	return own, err
}

func (r *Rule) rowSchema(text string) (*logfile.RowSchema, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if parsed := r.schemas[text]; parsed != nil {
		return parsed, nil
	}
	parsed, err := logfile.ParseSchema(text)
	if err != nil {
		return nil, fmt.Errorf("%w: a block's schema: %w", logfile.ErrDamaged, err)
	}
	r.schemas[text] = parsed
	return parsed, nil
}

// judgedRows is a batch of the rule's judged columns.
type judgedRows struct {
	rule    *Rule
	keys    *array.String
	text    []byte
	fields  []arrowutil.Column
	deletes *array.Boolean // nil if the table has no such column
}

func (r *Rule) rowsOf(batch arrow.RecordBatch) (*judgedRows, error) {
	j := &judgedRows{rule: r}
	j.keys = batch.Column(r.judged.FieldIndices(schema.RecordKey)[0]).(*array.String)
	j.text = arrowutil.BufferBytes(j.keys.Data(), 2)
	if j.keys.NullN() > 0 {
		return nil, fmt.Errorf("%w: logs, with rows that have no %s", props.ErrUnsupported, schema.RecordKey)
	}
	for _, field := range r.fields {
		column, err := arrowutil.Leaf(batch, field.path)
		if err != nil {
			return nil, err
		}
		j.fields = append(j.fields, column)
	}
	if found := r.judged.FieldIndices(schema.IsDeleted); len(found) > 0 {
		j.deletes, _ = batch.Column(found[0]).(*array.Boolean)
	}
	return j, nil
}

func (j *judgedRows) key(row int) []byte {
	return j.text[j.keys.ValueOffset(row):][:j.keys.ValueLen(row)]
}

func (j *judgedRows) deleted(row int) bool {
	return j.deletes != nil && j.deletes.IsValid(row) && j.deletes.Value(row)
}

// ordering returns a row's value in the place of dst. It is empty if a field is null.
func (j *judgedRows) ordering(dst ordering.Value, row int) ordering.Value {
	dst = dst[:0]
	for i, column := range j.fields {
		if column.IsNull(row) {
			return dst[:0]
		}
		field := j.rule.fields[i]
		switch values := column.Values.(type) {
		case *array.String:
			dst = field.kind.Append(dst, []byte(values.Value(row)))
		case *array.Binary:
			dst = field.kind.Append(dst, values.Value(row))
		case *array.Boolean:
			dst = field.kind.Append(dst, booleanBytes(values.Value(row)))
		case *array.Decimal128:
			dst = field.appendDecimal(dst, values.Value(row))
		default:
			if fixed, ok := field.typ.(arrow.FixedWidthDataType); ok {
				width, data := fixed.Bytes(), values.Data()
				dst = field.kind.Append(dst, arrowutil.BufferBytes(data, 1)[(data.Offset()+row)*width:][:width])
			}
		}
	}
	return dst
}

func booleanBytes(value bool) []byte {
	if value {
		return []byte{1}
	}
	return []byte{0}
}

// appendDecimal spells a number as a base file does, in as few bytes as the column needs.
func (f orderingField) appendDecimal(dst ordering.Value, n decimal128.Num) ordering.Value {
	var digits [16]byte
	binary.BigEndian.PutUint64(digits[:], uint64(n.HighBits()))
	binary.BigEndian.PutUint64(digits[8:], n.LowBits())
	return f.kind.Append(dst, digits[len(digits)-arrowutil.DecimalBytes(f.typ.(*arrow.Decimal128Type).Precision):])
}

// orderingOfDelete returns a delete's value in the place of dst.
func (r *Rule) orderingOfDelete(dst ordering.Value, values []any) (ordering.Value, error) {
	dst = dst[:0]
	if len(values) == 0 || len(r.fields) == 0 {
		return dst, nil
	}
	fits := len(values) == len(r.fields)
	for i := 0; i < len(values) && fits; i++ {
		dst, fits = r.fields[i].appendLogged(dst, values[i])
	}
	if !fits {
		return nil, fmt.Errorf("%w: a delete's ordering value, %v, does not fit the table's ordering fields",
			props.ErrUnsupported, values)
	}
	return dst, nil
}

func (f orderingField) appendLogged(dst ordering.Value, value any) (_ ordering.Value, fits bool) {
	var spelled []byte
	is := func(types ...arrow.Type) bool { return slices.Contains(types, f.typ.ID()) }
	switch value := value.(type) {
	case bool:
		spelled, fits = booleanBytes(value), is(arrow.BOOL)
	case []byte:
		spelled, fits = value, is(arrow.STRING, arrow.BINARY)
	case int64:
		spelled, fits = binary.LittleEndian.AppendUint64(nil, uint64(value)), is(arrow.INT64, arrow.TIMESTAMP)
		if is(arrow.INT32, arrow.DATE32) {
			spelled, fits = spelled[:4], value == int64(int32(value))
		}
	case float64:
		spelled, fits = binary.LittleEndian.AppendUint64(nil, math.Float64bits(value)), is(arrow.FLOAT64)
		if is(arrow.FLOAT32) {
			spelled, fits = binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(value))), true
		}
	case logfile.Decimal:
		return f.appendLoggedDecimal(dst, value)
	}
	if !fits {
		return dst, false
	}
	return f.kind.Append(dst, spelled), true
}

func (f orderingField) appendLoggedDecimal(dst ordering.Value, value logfile.Decimal) (_ ordering.Value, fits bool) {
	t, isDecimal := f.typ.(*arrow.Decimal128Type)
	if !isDecimal {
		return dst, false
	}
	scaled := new(big.Int).Mul(value, decimal128.GetScaleMultiplier(int(t.Scale)).BigInt())
	scaled.Div(scaled, decimal128.GetScaleMultiplier(logfile.DecimalScale).BigInt())
	if scaled.CmpAbs(decimal128.GetMaxValue(t.Precision).BigInt()) > 0 {
		return dst, false
	}
	return f.appendDecimal(dst, decimal128.FromBigInt(scaled)), true
}
