package arrowutil

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Span is rows [Lo,Hi) of batches[Batch].
type Span struct{ Batch, Lo, Hi int32 }

// nullSource, as a span's Batch, stands for Hi-Lo nulls.
const nullSource = -1

// AppendSpan adds s to spans, joined to the last one if it continues it.
func AppendSpan(spans []Span, s Span) []Span {
	if n := len(spans) - 1; n >= 0 && spans[n].Batch == s.Batch && spans[n].Hi == s.Lo {
		spans[n].Hi = s.Hi
		return spans
	}
	return append(spans, s)
}

// Gather copies the spans, in order, into a new batch. The batches have the
// given schema, of canonical types. The caller releases the result.
func Gather(
	mem memory.Allocator, schema *arrow.Schema, batches []arrow.RecordBatch, spans []Span,
) (arrow.RecordBatch, error) {
	used, spans := renumber(batches, spans)
	out := &parts{length: countRows(spans)}
	defer out.release()
	sources := make([]source, len(used))
	for c := range schema.NumFields() {
		for i, batch := range used {
			sources[i] = sourceOf(batch.Column(c).Data(), 0)
		}
		column, err := gather(mem, schema.Field(c).Type, sources, spans)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", schema.Field(c).Name, err)
		}
		out.children = append(out.children, column)
	}
	return out.batch(schema), nil
}

// renumber keeps the batches that spans name, so that the others cost nothing
// per column and may be nil.
func renumber(batches []arrow.RecordBatch, spans []Span) ([]arrow.RecordBatch, []Span) {
	var used []arrow.RecordBatch
	position := make([]int32, len(batches)) // counted from 1
	renumbered := make([]Span, 0, len(spans))
	for _, s := range spans {
		if s.Lo == s.Hi {
			continue
		}
		if position[s.Batch] == 0 {
			used = append(used, batches[s.Batch])
			position[s.Batch] = int32(len(used))
		}
		renumbered = AppendSpan(renumbered, Span{position[s.Batch] - 1, s.Lo, s.Hi})
	}
	return used, renumbered
}

// source is an array to gather from; its slot 0 is at offset in the buffers.
type source struct {
	data   arrow.ArrayData
	offset int
}

func sourceOf(d arrow.ArrayData, parentOffset int) source {
	return source{d, d.Offset() + parentOffset}
}

func countRows(spans []Span) (n int) {
	for _, s := range spans {
		n += int(s.Hi - s.Lo)
	}
	return n
}

func nulls(mem memory.Allocator, t arrow.DataType, n int) (arrow.ArrayData, error) {
	return gather(mem, t, nil, []Span{{nullSource, 0, int32(n)}})
}

func gather(mem memory.Allocator, t arrow.DataType, sources []source, spans []Span) (arrow.ArrayData, error) {
	out := &parts{length: countRows(spans)}
	defer out.release()
	if out.length > math.MaxInt32 {
		return nil, errOverflow
	}
	gatherValidity(mem, out, sources, spans)
	var err error
	switch t := t.(type) {
	case *arrow.BooleanType:
		gatherBits(addBuffer[byte](mem, out, (out.length+7)/8), buffersOf(sources, 1), sources, spans)
	case *arrow.Int32Type, *arrow.Float32Type, *arrow.Date32Type:
		gatherFixed(addBuffer[uint32](mem, out, out.length), sources, spans)
	case *arrow.Int64Type, *arrow.Float64Type, *arrow.TimestampType:
		gatherFixed(addBuffer[uint64](mem, out, out.length), sources, spans)
	case *arrow.Decimal128Type:
		gatherFixed(addBuffer[decimal128.Num](mem, out, out.length), sources, spans)
	case *arrow.StringType, *arrow.BinaryType:
		err = gatherText(mem, out, sources, spans)
	case *arrow.StructType:
		for i := 0; i < t.NumFields() && err == nil; i++ {
			err = gatherChild(mem, out, t.Field(i).Type, children(sources, i, true), spans)
		}
	case *arrow.ListType, *arrow.MapType:
		err = gatherList(mem, out, t.(arrow.ListLikeType).Elem(), sources, spans)
	default:
		err = fmt.Errorf("%s is not a type of a table", t)
	}
	if err != nil {
		return nil, err
	}
	return out.build(t), nil
}

func gatherValidity(mem memory.Allocator, out *parts, sources []source, spans []Span) {
	valid, needed := buffersOf(sources, 0), false
	for i, src := range sources {
		if src.data.NullN() == 0 {
			valid[i] = nil
		}
		needed = needed || len(valid[i]) > 0
	}
	for i := 0; i < len(spans) && !needed; i++ {
		needed = spans[i].Batch == nullSource
	}
	if !needed {
		out.buffers = append(out.buffers, nil)
		return
	}
	bits := addBuffer[byte](mem, out, (out.length+7)/8)
	gatherBits(bits, valid, sources, spans)
	out.nulls = out.length - bitutil.CountSetBits(bits, 0, out.length)
}

func buffersOf(sources []source, buffer int) [][]byte {
	all := make([][]byte, len(sources))
	for i, src := range sources {
		all[i] = BufferBytes(src.data, buffer)
	}
	return all
}

// gatherBits fills a zeroed bitmap. An absent source bitmap is all ones.
func gatherBits(dst []byte, bits [][]byte, sources []source, spans []Span) {
	at := 0
	for _, s := range spans {
		n := int(s.Hi - s.Lo)
		if s.Batch != nullSource {
			src, from := bits[s.Batch], sources[s.Batch].offset+int(s.Lo)
			switch {
			case n == 1:
				if len(src) == 0 || bitutil.BitIsSet(src, from) {
					bitutil.SetBit(dst, at)
				}
			case len(src) == 0:
				bitutil.SetBitsTo(dst, int64(at), int64(n), true)
			default:
				bitutil.CopyBitmap(src, from, n, dst, at)
			}
		}
		at += n
	}
}

// slotValues returns each source's second buffer, from its slot 0 on.
func slotValues[T arrow.FixedWidthType](sources []source) [][]T {
	all := make([][]T, len(sources))
	for i, src := range sources {
		if src.data.Len() > 0 {
			all[i] = arrow.GetData[T](BufferBytes(src.data, 1))[src.offset:]
		}
	}
	return all
}

func gatherFixed[T arrow.FixedWidthType](dst []T, sources []source, spans []Span) {
	values, at := slotValues[T](sources), int32(0)
	for _, s := range spans {
		switch {
		case s.Batch == nullSource:
		case s.Hi-s.Lo == 1:
			dst[at] = values[s.Batch][s.Lo]
		default:
			copy(dst[at:], values[s.Batch][s.Lo:s.Hi])
		}
		at += s.Hi - s.Lo
	}
}

// gatherOffsets adds the offsets to out, and returns the sources' offsets and
// the count of bytes or elements.
func gatherOffsets(mem memory.Allocator, out *parts, sources []source, spans []Span) ([][]int32, int, error) {
	offsets, dst := slotValues[int32](sources), addBuffer[int32](mem, out, out.length+1)[1:]
	total, at := 0, 0
	for _, s := range spans {
		if s.Batch == nullSource {
			for range s.Hi - s.Lo {
				dst[at] = int32(total)
				at++
			}
			continue
		}
		src := offsets[s.Batch][s.Lo : s.Hi+1]
		shift := int32(total) - src[0]
		for _, offset := range src[1:] {
			dst[at] = offset + shift
			at++
		}
		total += int(src[len(src)-1] - src[0])
	}
	if total > math.MaxInt32 {
		return nil, 0, errOverflow
	}
	return offsets, total, nil
}

func gatherText(mem memory.Allocator, out *parts, sources []source, spans []Span) error {
	offsets, total, err := gatherOffsets(mem, out, sources, spans)
	if err != nil {
		return err
	}
	data, dst := buffersOf(sources, 2), addBuffer[byte](mem, out, total)
	for _, s := range spans {
		if s.Batch != nullSource {
			dst = dst[copy(dst, data[s.Batch][offsets[s.Batch][s.Lo]:offsets[s.Batch][s.Hi]]):]
		}
	}
	return nil
}

func gatherList(mem memory.Allocator, out *parts, element arrow.DataType, sources []source, spans []Span) error {
	offsets, _, err := gatherOffsets(mem, out, sources, spans)
	if err != nil {
		return err
	}
	elements := make([]Span, 0, len(spans))
	for _, s := range spans {
		if s.Batch != nullSource && offsets[s.Batch][s.Lo] < offsets[s.Batch][s.Hi] {
			elements = AppendSpan(elements, Span{s.Batch, offsets[s.Batch][s.Lo], offsets[s.Batch][s.Hi]})
		}
	}
	return gatherChild(mem, out, element, children(sources, 0, false), elements)
}

// children returns child i of each source. A struct's offset applies to its fields too.
func children(sources []source, i int, ofStruct bool) []source {
	all := make([]source, len(sources))
	for k, src := range sources {
		if !ofStruct {
			src.offset = 0
		}
		all[k] = sourceOf(src.data.Children()[i], src.offset)
	}
	return all
}

func gatherChild(mem memory.Allocator, out *parts, t arrow.DataType, sources []source, spans []Span) error {
	child, err := gather(mem, t, sources, spans)
	if err == nil {
		out.children = append(out.children, child)
	}
	return err
}
