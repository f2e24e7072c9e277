package arrowutil

import (
	"errors"
	"math"
	"sort"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/names"
)

func (o ConformOptions) planStruct(path string, from *arrow.StructType, to arrow.DataType) (converter, error) {
	target, ok := to.(*arrow.StructType)
	if !ok {
		return nil, nil
	}
	targets := sameNames(from.Fields(), target.Fields())
	if !o.Stored && !o.Retype {
		targets = names.Fields(target).Match(names.Of(from.Fields()))
	}
	fields, err := o.planFields(path+".", from.Fields(), target.Fields(), targets)
	return structOf(to, fields), err
}

func structOf(to arrow.DataType, fields []fieldPlan) converter {
	return func(in input) (arrow.ArrayData, error) {
		out := partsLike(in.mem, in.data)
		defer out.release()
		if err := convertFields(in.mem, out, fields, in.data.Children(), in.data.Offset(), in.row); err != nil {
			return nil, err
		}
		return out.build(to), nil
	}
}

func (o ConformOptions) planList(path string, from arrow.ListLikeType, to arrow.DataType) (converter, error) {
	target, ok := to.(arrow.ListLikeType)
	if !ok || (from.ID() == arrow.MAP) != (to.ID() == arrow.MAP) {
		return nil, nil
	}
	element := fieldPlan{path: path + ".element", to: target.ElemField()}
	var err error
	if from.ID() == arrow.MAP {
		element.convert, err = o.planEntries(path, from.Elem().(*arrow.StructType), target.Elem().(*arrow.StructType))
	} else {
		element.convert, err = o.plan(element.path, from.Elem(), target.Elem())
	}
	return func(in input) (arrow.ArrayData, error) {
		out := partsLike(in.mem, in.data)
		defer out.release()
		if err := convertList(in, out, from, element); err != nil {
			return nil, err
		}
		return out.build(to), nil
	}, err
}

// planEntries matches a map's key and value by position: writers name them freely.
func (o ConformOptions) planEntries(path string, from, to *arrow.StructType) (converter, error) {
	plans, err := o.planFields(path+".", from.Fields(), to.Fields(), []int{0, 1})
	return structOf(to, plans), err
}

func convertList(in input, out *parts, from arrow.ListLikeType, element fieldPlan) error {
	var first int
	var offsets []int32
	var err error
	switch from := from.(type) {
	case *arrow.ListViewType:
		return convertListView[int32](in, out, element)
	case *arrow.LargeListViewType:
		return convertListView[int64](in, out, element)
	case *arrow.FixedSizeListType:
		first = in.data.Offset() * int(from.Len())
		offsets, err = evenOffsets(in, out, int(from.Len()))
	case *arrow.LargeListType:
		first, offsets, err = rebaseOffsets[int64](in, out)
	default:
		first, offsets, err = rebaseOffsets[int32](in, out)
	}
	if err != nil {
		return err
	}
	end := first + int(offsets[out.length])
	child, err := element.run(in.mem, in.data.Children()[0], first, end, elementRows(in, offsets))
	if err == nil {
		out.children = append(out.children, child)
	}
	return err
}

func elementRows(list input, offsets []int32) rowFunc {
	return func(element int) (int64, bool) {
		return list.row(sort.Search(len(offsets)-1, func(i int) bool { return int(offsets[i+1]) > element }))
	}
}

var errOffsets = errors.New("the array's offsets are out of order or out of range")

// rebaseOffsets adds 32-bit offsets that start at 0, and returns where the old ones started.
func rebaseOffsets[T int32 | int64](in input, out *parts) (first int, _ []int32, _ error) {
	old := offsetsOf[T](in.data)
	if !ascending(old) {
		return 0, nil, in.fail(errOffsets)
	}
	if int64(old[len(old)-1]-old[0]) > math.MaxInt32 {
		return 0, nil, in.fail(errOverflow)
	}
	offsets := addBuffer[int32](in.mem, out, len(old))
	for i, offset := range old {
		offsets[i] = int32(offset - old[0])
	}
	return int(old[0]), offsets, nil
}

func ascending[T int32 | int64](offsets []T) bool {
	var last T
	for _, offset := range offsets {
		if offset < last {
			return false
		}
		last = offset
	}
	return true
}

func evenOffsets(in input, out *parts, width int) ([]int32, error) {
	if out.length*width > math.MaxInt32 {
		return nil, in.fail(errOverflow)
	}
	offsets := addBuffer[int32](in.mem, out, out.length+1)
	for i := range offsets {
		offsets[i] = int32(i * width)
	}
	return offsets, nil
}

func convertListView[T int32 | int64](in input, out *parts, element fieldPlan) error {
	values := in.data.Children()[0]
	starts, sizes := valuesOf[T](in.data), arrow.GetData[T](BufferBytes(in.data, 2))
	offsets := addBuffer[int32](in.mem, out, out.length+1)
	var spans []Span
	total := 0
	for i, start := range starts {
		if size := sizes[in.data.Offset()+i]; size != 0 && !isNull(in.data, i) {
			if start < 0 || size < 0 || int(size) > values.Len()-int(start) {
				return in.fail(errOffsets)
			}
			spans = AppendSpan(spans, Span{0, int32(start), int32(start + size)})
			total += int(size)
		}
		offsets[i+1] = int32(total)
	}
	if total > math.MaxInt32 {
		return in.fail(errOverflow)
	}
	child, err := pick(input{in.mem, values, element.path, elementRows(in, offsets)}, element, spans)
	if err == nil {
		out.children = append(out.children, child)
	}
	return err
}

func (o ConformOptions) planDictionary(path string, from *arrow.DictionaryType, to arrow.DataType) (converter, error) {
	convert, err := o.plan(path, from.ValueType, to)
	values := fieldPlan{path: path, to: arrow.Field{Type: to, Nullable: true}, convert: convert}
	indexSpans := dictionarySpans[from.IndexType.ID()]
	return func(in input) (arrow.ArrayData, error) {
		dictionary := in.data.Dictionary()
		if d, _ := dictionary.(*array.Data); d == nil { // an empty array may come without one
			if countNulls(in.data) < in.data.Len() {
				return nil, in.fail(errors.New("the array has no dictionary"))
			}
			return nulls(in.mem, to, in.data.Len())
		}
		spans, err := indexSpans(in, dictionary.Len())
		if err != nil {
			return nil, err
		}
		return pick(input{in.mem, dictionary, path, in.outer}, values, spans)
	}, err
}

var dictionarySpans = map[arrow.Type]func(input, int) ([]Span, error){
	arrow.INT8: spansOf[int8], arrow.INT16: spansOf[int16],
	arrow.INT32: spansOf[int32], arrow.INT64: spansOf[int64],
	arrow.UINT8: spansOf[uint8], arrow.UINT16: spansOf[uint16],
	arrow.UINT32: spansOf[uint32], arrow.UINT64: spansOf[uint64],
}

func spansOf[T integer](in input, entries int) ([]Span, error) {
	spans, hasNulls := make([]Span, in.data.Len()), countNulls(in.data) > 0
	for i, index := range valuesOf[T](in.data) {
		if uint64(index) < uint64(entries) && (!hasNulls || !isNull(in.data, i)) {
			spans[i] = Span{0, int32(index), int32(index) + 1}
			continue
		}
		spans[i] = Span{nullSource, 0, 1}
		if !isNull(in.data, i) {
			if err := in.refuse(i, "index %d is outside a dictionary of %d values", index, entries); err != nil {
				return nil, err
			}
		}
	}
	return spans, nil
}

// pick converts the spans of in.data. Here in.outer takes slots of the result.
func pick(in input, p fieldPlan, spans []Span) (arrow.ArrayData, error) {
	if in.data.Len() > math.MaxInt32 {
		return nil, in.fail(errOverflow)
	}
	// Few rows of a long dictionary should not pay for all of it.
	t := in.data.DataType()
	if in.data.Len() > countRows(spans) && arrow.TypeEqual(t, p.to.Type) && !arrow.IsNested(t.ID()) {
		picked, err := gather(in.mem, t, []source{sourceOf(in.data, 0)}, spans)
		if err != nil {
			return nil, in.fail(err)
		}
		defer picked.Release()
		return p.run(in.mem, picked, 0, picked.Len(), in.outer)
	}
	all, err := p.run(in.mem, in.data, 0, in.data.Len(), firstUses(spans, in.outer))
	if err != nil {
		return nil, err
	}
	defer all.Release()
	picked, err := gather(in.mem, p.to.Type, []source{sourceOf(all, 0)}, spans)
	if err != nil {
		return nil, in.fail(err)
	}
	return picked, nil
}

// firstUses finds the first row that shows each of the values that spans pick.
func firstUses(spans []Span, picked rowFunc) rowFunc {
	rows := sync.OnceValue(func() map[int32]int64 {
		first, slot := map[int32]int64{}, 0
		for _, s := range spans {
			for value := s.Lo; value < s.Hi; value, slot = value+1, slot+1 {
				if _, seen := first[value]; !seen && s.Batch != nullSource {
					if row, visible := picked(slot); visible {
						first[value] = row
					}
				}
			}
		}
		return first
	})
	return func(value int) (int64, bool) {
		row, visible := rows()[int32(value)]
		return row, visible
	}
}
