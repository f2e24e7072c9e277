package fold

import (
	"bytes"
	"errors"
	"math/big"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
)

// Merging is tested through whole scans, in package scan.

func TestADeleteHasTheValueOfTheRowThatItNames(t *testing.T) {
	for _, c := range []struct {
		typ                     arrow.DataType
		logged, same, following any
	}{
		{arrow.FixedWidthTypes.Boolean, false, false, true},
		{arrow.PrimitiveTypes.Int32, int64(-1), int32(-1), int32(0)},
		{arrow.FixedWidthTypes.Date32, int64(7), arrow.Date32(7), arrow.Date32(256)},
		{arrow.FixedWidthTypes.Timestamp_us, int64(-9), arrow.Timestamp(-9), arrow.Timestamp(-8)},
		{arrow.PrimitiveTypes.Float32, -1.5, float32(-1.5), float32(-1)},
		{arrow.PrimitiveTypes.Float64, 0.1, 0.1, 0.2},
		{arrow.BinaryTypes.String, []byte("a"), "a", "a\x00"},
		{&arrow.Decimal128Type{Precision: 9, Scale: 2}, big.NewInt(-1.25e15),
			decimal128.FromI64(-125), decimal128.FromI64(1)},
	} {
		fields := []arrow.Field{testrows.Field("first", c.typ), testrows.Field("second", arrow.PrimitiveTypes.Int64)}
		table, err := schema.FromArrow("t", arrow.NewSchema(fields, nil))
		storetest.Must(t, err)
		rule := NewRule(props.New("t", 0, nil, []string{"first", "second"}, nil), table)
		stored := []testrows.Row{{"k", c.same, int64(5)}, {"k", c.following, int64(0)}, {"k", c.same, nil}}
		rows, err := rule.rowsOf(testrows.Batch(memory.DefaultAllocator, rule.judged, stored))
		storetest.Must(t, err)
		value, err := rule.orderingOfDelete(nil, []any{c.logged, int64(5)})
		storetest.Must(t, err)
		if !bytes.Equal(value, rows.ordering(nil, 0)) || bytes.Compare(value, rows.ordering(nil, 1)) >= 0 {
			t.Errorf("%s: the delete has %x, and its row %x", c.typ, value, rows.ordering(nil, 0))
		}
		if len(rows.ordering(nil, 2)) > 0 {
			t.Errorf("%s: a row with a null has a value", c.typ)
		}
		_, err = rule.orderingOfDelete(nil, []any{c.logged, "text"})
		if !errors.Is(err, props.ErrUnsupported) {
			t.Errorf("%s: a value of another type gives %v", c.typ, err)
		}
	}
}
