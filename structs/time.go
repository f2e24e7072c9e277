package structs

import (
	"fmt"
	"math"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// maxSeconds from 1970 is as far as a count of microseconds reaches.
const maxSeconds = math.MaxInt64/1_000_000 - 1

// timeCodec stores a time as a timestamp, or as its date in UTC.
type timeCodec struct {
	typ arrow.DataType
	// inKey refuses a part of a microsecond. Cutting it could make two keys one.
	inKey bool
}

func newTimeCodec(asked arrow.DataType) (codec, error) {
	if asked == nil {
		asked = arrow.FixedWidthTypes.Timestamp_us
	}
	if asked.ID() != arrow.TIMESTAMP && asked.ID() != arrow.DATE32 {
		return nil, fmt.Errorf("a time cannot be stored as a %s", asked)
	}
	return &timeCodec{typ: asked}, nil
}

// forbidCutting makes the codec of a key field refuse the times that it would cut.
func forbidCutting(c codec) {
	switch c := c.(type) {
	case *timeCodec:
		c.inKey = true
	case *pointerCodec:
		forbidCutting(c.inner)
	case *nullableCodec:
		forbidCutting(c.inner)
	case *methodCodec:
		forbidCutting(c.inner)
	}
}

func (c *timeCodec) dataType() arrow.DataType { return c.typ }

func (c *timeCodec) newColumn() column {
	if c.typ.ID() == arrow.DATE32 {
		return newConvertedColumn(c.typ, func(value unsafe.Pointer) (arrow.Date32, error) {
			at := *(*time.Time)(value)
			return arrow.Date32FromTime(at), checkRange(at)
		})
	}
	return newConvertedColumn(c.typ, func(value unsafe.Pointer) (int64, error) {
		at := *(*time.Time)(value)
		if c.inKey && at.Nanosecond()%int(time.Microsecond) != 0 {
			return 0, fmt.Errorf("%s is in the key, so it is not cut to microseconds: use Truncate(time.Microsecond)",
				at.Format(time.RFC3339Nano))
		}
		return at.UnixMicro(), checkRange(at)
	})
}

func checkRange(at time.Time) error {
	if seconds := at.Unix(); seconds > maxSeconds || seconds < -maxSeconds {
		return fmt.Errorf("the year %d does not fit a count of microseconds", at.Year())
	}
	return nil
}

func (c *timeCodec) newReader(stored arrow.Array) (reader, error) {
	switch values := stored.(type) {
	case *array.Timestamp:
		unit := values.DataType().(*arrow.TimestampType).Unit
		return assign(func(row int) time.Time { return values.Value(row).ToTime(unit) }), nil
	case *array.Date32:
		return assign(func(row int) time.Time { return values.Value(row).ToTime() }), nil
	}
	return nil, mismatch(stored, "a time")
}
