package predicate

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"log/slog"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/uuid"
	"github.com/shopspring/decimal"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/where"
)

var (
	id      = uuid.MustParse("0193a5c2-7b1e-7c55-9d3a-4f6b8e2a1c07")
	columns = arrow.NewSchema([]arrow.Field{
		testrows.Field("n", arrow.PrimitiveTypes.Int32),
		testrows.Field("f", arrow.PrimitiveTypes.Float32),
		testrows.Field("d", &arrow.Decimal128Type{Precision: 5, Scale: 2}),
		testrows.Field("day", arrow.FixedWidthTypes.Date32),
		testrows.Field("at", arrow.FixedWidthTypes.Timestamp_us),
		testrows.Field("s", arrow.BinaryTypes.String),
		testrows.Field("b", arrow.BinaryTypes.Binary),
		testrows.Field("ok", arrow.FixedWidthTypes.Boolean),
	}, nil)
	nan  = float32(math.NaN())
	rows = []testrows.Row{
		{int32(-2), float32(0.1), decimal128.FromI64(10), arrow.Date32(0), arrow.Timestamp(1),
			"WARN", []byte{1}, false},
		{int32(1), nan, decimal128.FromI64(-105), arrow.Date32(1), arrow.Timestamp(36e8),
			id.String(), id[:], true},
		make(testrows.Row, 8),
	}
)

// shouted is stored by MarshalText, which has a pointer receiver, since it lacks Scan.
type shouted string

func (s *shouted) MarshalText() ([]byte, error) { return []byte(strings.ToUpper(string(*s))), nil }
func (s shouted) Value() (driver.Value, error)  { return string(s), nil }

func TestValuesFindTheirRows(t *testing.T) {
	batch := testrows.Batch(memory.DefaultAllocator, columns, rows)
	defer batch.Release()
	for _, c := range []struct {
		filter *where.Filter
		want   []int
	}{
		{where.Lt("n", -1.5), []int{0}},
		{where.Ge("n", -1.5), []int{1}},
		{where.Ne("n", 1.5), []int{0, 1}},
		{where.Le("N", "1"), []int{0, 1}},
		{where.Lt("n", uint64(1)<<40), []int{0, 1}},
		{where.Eq("n", sql.NullInt16{Int16: 1, Valid: true}), []int{1}},
		{where.Eq("n", nil), nil},
		{where.Not(where.In[any]("n", 1, nil)), nil},
		{where.Not(where.In[int]("n")), []int{0, 1, 2}},
		{where.Or(), nil},
		{where.Eq("f", 0.1), []int{0}},
		{where.Lt("f", 1), []int{0}},
		{where.Eq("f", "NaN"), []int{1}},
		{where.Eq("d", 0.1), []int{0}},
		{where.Eq("d", decimal.New(-105, -2)), []int{1}},
		{where.Gt("d", big.NewRat(-1051, 1000)), []int{0, 1}},
		{where.Lt("day", "1970-01-01 12:00"), []int{0}},
		{where.Ge("day", "1970-01-01 12:00"), []int{1}},
		{where.Eq("at", "1970-01-01T03:00:00+02:00"), []int{1}},
		{where.Eq("at", new(time.Unix(0, 1999))), []int{0}},
		{where.Eq("s", slog.LevelWarn), []int{0}},
		{where.Eq("s", id), []int{1}},
		{where.Eq("s", shouted("warn")), []int{0}},
		{where.Eq("s", new(shouted("warn"))), []int{0}},
		{where.Eq("n", big.NewInt(1)), []int{1}},
		{where.In[any]("b", id, "01"), []int{0, 1}},
		{where.Not(where.Eq("ok", true)), []int{0}},
	} {
		p, err := Bind(c.filter, columns)
		if err != nil {
			t.Errorf("%+v: %v", c.filter, err)
			continue
		}
		matches, err := p.Matches(batch)
		var got []int
		for row, match := range matches {
			if match {
				got = append(got, row)
			}
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%+v kept %v, %v, want %v", c.filter, got, err, c.want)
		}
	}
}

func TestValuesOfAnotherKindAreRefused(t *testing.T) {
	for _, filter := range []*where.Filter{
		where.Eq("s", 7), where.Eq("n", true), where.Eq("n", "1/2"), where.Eq("n", 1e300), where.Eq("d", 1e300),
		where.Eq("n", []int{1}), where.Eq("at", "01/02/2031"), where.Eq("at", 5), where.Eq("b", "xyz"),
		where.Eq("ok", 2), where.Gt("f", math.NaN()), where.Not(nil), {}, {Op: where.OpLt, Column: "n"},
	} {
		if _, err := Bind(filter, columns); !errors.Is(err, errs.ErrBadInput) {
			t.Errorf("%+v gave %v", filter, err)
		}
	}
}

// FuzzConstant wants each text that a column takes to be found there by a filter, and
// never to be ruled out by a summary of itself.
func FuzzConstant(f *testing.F) {
	for _, seed := range []string{"1", "-1.25e2", "true", "0aff", "2031-01-15", "2031-01-15 09:30:00.5+02", "nan"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, field := range columns.Fields() {
			constant, err := NewConstant(text, field.Type)
			if err != nil {
				continue
			}
			alone := arrow.NewSchema([]arrow.Field{field}, nil)
			p, err := Bind(where.Eq(field.Name, text), alone)
			if err != nil {
				t.Fatal(err)
			}
			stored := []arrow.Array{constant.Repeat(memory.DefaultAllocator, 1)}
			matches, err := p.Matches(array.NewRecordBatch(alone, stored, 1))
			if err != nil || !matches[0] || !p.MayMatch([]Summary{Between(text, text, field.Type)}) {
				t.Errorf("%q is not found in a %s: %v", text, field.Type, err)
			}
		}
	})
}
