package arrowutil

import (
	"errors"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
)

var errShort = errors.New("a buffer is too short for the array")

func (o ConformOptions) planText(from, to arrow.DataType) converter {
	if to.ID() != arrow.STRING && to.ID() != arrow.BINARY {
		return nil
	}
	return func(in input) (arrow.ArrayData, error) {
		out, err := plainText(in, from, to)
		if err != nil || o.Stored {
			return out, err
		}
		in.data = out
		if err := checkText(in); err != nil {
			out.Release()
			return nil, err
		}
		return out, nil
	}
}

// plainText gives any string or binary array 32-bit offsets into one buffer.
func plainText(in input, from, to arrow.DataType) (arrow.ArrayData, error) {
	if from.ID() == arrow.STRING || from.ID() == arrow.BINARY {
		return relabel(in.data, to), nil
	}
	out := partsLike(in.mem, in.data)
	defer out.release()
	switch from := from.(type) {
	case *arrow.FixedSizeBinaryType:
		if _, err := evenOffsets(in, out, from.ByteWidth); err != nil {
			return nil, err
		}
		first := in.data.Offset() * from.ByteWidth
		out.share(in.data, 1, first, first+out.length*from.ByteWidth)
	case arrow.BinaryViewDataType:
		if err := copyViews(in, out); err != nil {
			return nil, err
		}
	default:
		first, offsets, err := rebaseOffsets[int64](in, out)
		if err != nil {
			return nil, err
		}
		out.share(in.data, 2, first, first+int(offsets[out.length]))
	}
	return out.build(to), nil
}

func copyViews(in input, out *parts) error {
	total := viewBytes(in.data, 0, out.length)
	if total > math.MaxInt32 {
		return in.fail(errOverflow)
	}
	offsets, dst := addBuffer[int32](in.mem, out, out.length+1), addBuffer[byte](in.mem, out, int(total))
	views, at := valuesOf[arrow.ViewHeader](in.data), 0
	for i := range views {
		switch v := &views[i]; {
		case out.nulls > 0 && isNull(in.data, i):
		case v.IsInline():
			at += copy(dst[at:], v.InlineBytes())
		default:
			at += copy(dst[at:], BufferBytes(in.data, 2+int(v.BufferIndex()))[v.BufferOffset():][:v.Len()])
		}
		offsets[i+1] = int32(at)
	}
	return nil
}

// checkText checks the offsets, and that strings are UTF-8. A valid buffer cut
// only between characters has valid values, so one pass over it usually does.
func checkText(in input) error {
	offsets, data := offsetsOf[int32](in.data), BufferBytes(in.data, 2)
	end := offsets[len(offsets)-1]
	if !ascending(offsets) || int(end) > len(data) {
		return in.fail(errOffsets)
	}
	if in.data.DataType().ID() != arrow.STRING {
		return nil
	}
	if utf8.Valid(data[offsets[0]:end]) && cutBetweenRunes(data[:end], offsets) {
		return nil
	}
	for i := range in.data.Len() {
		if !utf8.Valid(data[offsets[i]:offsets[i+1]]) {
			if err := in.refuse(i, "the string is not valid UTF-8; use a binary column for raw bytes"); err != nil {
				return err
			}
		}
	}
	return nil
}

func cutBetweenRunes(data []byte, offsets []int32) bool {
	for _, offset := range offsets {
		if int(offset) < len(data) && !utf8.RuneStart(data[offset]) {
			return false
		}
	}
	return true
}
