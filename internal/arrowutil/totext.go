package arrowutil

import (
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// IsUUID reports whether a type is Arrow's extension for UUIDs.
func IsUUID(t arrow.DataType) bool {
	extension, ok := t.(arrow.ExtensionType)
	return ok && extension.ExtensionName() == "arrow.uuid"
}

// spell makes a string of each value. No value's text is longer than longest.
func spell(in input, longest int, appendText func(dst []byte, slot int) []byte) (arrow.ArrayData, error) {
	out := partsLike(in.mem, in.data)
	defer out.release()
	if out.length*longest > math.MaxInt32 {
		return nil, in.fail(errOverflow)
	}
	offsets := addBuffer[int32](in.mem, out, out.length+1)
	text := addBuffer[byte](in.mem, out, out.length*longest)[:0]
	for slot := range out.length {
		if !isNull(in.data, slot) {
			text = appendText(text, slot)
		}
		offsets[slot+1] = int32(len(text))
	}
	return out.build(arrow.BinaryTypes.String), nil
}

// digits is Hudi's widening of an integer to a string.
func digits[F integer](in input) (arrow.ArrayData, error) {
	values := valuesOf[F](in.data)
	return spell(in, len("-9223372036854775808"), func(dst []byte, slot int) []byte {
		return strconv.AppendInt(dst, int64(values[slot]), 10)
	})
}

// uuidText gives a UUID the text that it has in CSV, JSON and SQL, so that it is
// the same key whichever of them brought it.
func uuidText(in input) (arrow.ArrayData, error) {
	const size, textSize = 16, 36
	data := BufferBytes(in.data, 1)
	return spell(in, textSize, func(dst []byte, slot int) []byte {
		id := data[(in.data.Offset()+slot)*size:][:size]
		for _, group := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
			dst = append(hex.AppendEncode(dst, group), '-')
		}
		return hex.AppendEncode(dst, id[10:])
	})
}

// timeOfDayText spells a time of day as PostgreSQL does, since Hudi has no such type.
func timeOfDayText[F int32 | int64](unit arrow.TimeUnit, to arrow.DataType) converter {
	const layout = "15:04:05.999999999"
	if to.ID() != arrow.STRING {
		return nil
	}
	tick := int64(unit.Multiplier())
	endOfDay := int64(24*time.Hour) / tick
	return func(in input) (arrow.ArrayData, error) {
		values := valuesOf[F](in.data)
		for slot, v := range values {
			if v >= 0 && int64(v) <= endOfDay {
				continue
			}
			if err := in.refuse(slot, "%d %s after midnight is not a time of day", v, unit); err != nil {
				return nil, err
			}
		}
		return spell(in, len(layout), func(dst []byte, slot int) []byte {
			if int64(values[slot]) == endOfDay {
				return append(dst, "24:00:00"...)
			}
			return time.Unix(0, int64(values[slot])*tick).UTC().AppendFormat(dst, layout)
		})
	}
}
