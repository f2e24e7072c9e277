package verify

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// summary is what a page or a chunk really holds. Values are in their plain
// encoding, as in statistics.
type summary struct {
	levels, nulls, rows int64
	low, high           []byte // nil without a value other than NaN
	startsMidRow        bool
}

func (s *summary) include(value []byte, compare order) {
	if s.low == nil || compare(value, s.low) < 0 {
		s.low = append(nonNil(s.low), value...)
	}
	if s.high == nil || compare(value, s.high) > 0 {
		s.high = append(nonNil(s.high), value...)
	}
}

// nonNil empties a buffer. An empty string is a value, and nil is none.
func nonNil(buffer []byte) []byte {
	if buffer == nil {
		return []byte{}
	}
	return buffer[:0]
}

// contents are a chunk's data pages, and the dictionary entries that none of them holds.
type contents struct {
	pages  []summary
	unused map[string]bool
}

// readContents passes over a chunk twice: for its page sizes and dictionary, then for its values.
func readContents(group *file.RowGroupReader, leaf int, column *schema.Column) (_ *contents, err error) {
	pages, err := group.GetColumnPageReader(leaf)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, pages.Close()) }()
	c := new(contents)
	for pages.Next() {
		dictionary, isDictionary := pages.Page().(*file.DictionaryPage)
		if !isDictionary {
			c.pages = append(c.pages, summary{levels: int64(pages.Page().NumValues())})
			continue
		}
		c.unused, err = entries(dictionary, column)
		if err != nil {
			return nil, err
		}
	}
	if err := pages.Err(); err != nil {
		return nil, err
	}
	values, err := group.Column(leaf)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, values.Close()) }()
	return c, c.readValues(values)
}

func entries(page *file.DictionaryPage, column *schema.Column) (map[string]bool, error) {
	all := map[string]bool{}
	data := page.Data()
	for range page.NumValues() {
		width := column.PhysicalType().ByteSize()
		switch column.PhysicalType() {
		case parquet.Types.FixedLenByteArray:
			width = column.TypeLength()
		case parquet.Types.ByteArray:
			width = 4
			if len(data) >= 4 {
				width = int(binary.LittleEndian.Uint32(data))
				data = data[4:]
			}
		}
		if width > len(data) {
			return nil, errors.New("the dictionary page is too short for its entries")
		}
		all[string(data[:width])] = true
		data = data[width:]
	}
	if len(data) > 0 {
		return nil, fmt.Errorf("the dictionary page keeps %d bytes past its entries", len(data))
	}
	return all, nil
}

func (c *contents) readValues(r file.ColumnChunkReader) error {
	le := binary.LittleEndian
	switch r := r.(type) {
	case *file.BooleanColumnChunkReader:
		return summarize(c, r, r.ReadBatchInPage, func(dst []byte, v bool) []byte {
			if v {
				return append(dst, 1)
			}
			return append(dst, 0)
		})
	case *file.Int32ColumnChunkReader:
		return summarize(c, r, r.ReadBatchInPage, func(dst []byte, v int32) []byte {
			return le.AppendUint32(dst, uint32(v))
		})
	case *file.Int64ColumnChunkReader:
		return summarize(c, r, r.ReadBatchInPage, func(dst []byte, v int64) []byte {
			return le.AppendUint64(dst, uint64(v))
		})
	case *file.Int96ColumnChunkReader:
		return summarize(c, r, r.ReadBatchInPage, func(dst []byte, v parquet.Int96) []byte {
			return append(dst, v[:]...)
		})
	case *file.Float32ColumnChunkReader:
		return summarize(c, r, r.ReadBatchInPage, func(dst []byte, v float32) []byte {
			return le.AppendUint32(dst, math.Float32bits(v))
		})
	case *file.Float64ColumnChunkReader:
		return summarize(c, r, r.ReadBatchInPage, func(dst []byte, v float64) []byte {
			return le.AppendUint64(dst, math.Float64bits(v))
		})
	case *file.ByteArrayColumnChunkReader:
		return summarize(c, r, r.ReadBatchInPage, func(dst []byte, v parquet.ByteArray) []byte {
			return append(dst, v...)
		})
	case *file.FixedLenByteArrayColumnChunkReader:
		return summarize(c, r, r.ReadBatchInPage, func(dst []byte, v parquet.FixedLenByteArray) []byte {
			return append(dst, v...)
		})
	}
	return fmt.Errorf("unknown physical type %s", r.Type())
}

func summarize[T any](
	c *contents, r file.ColumnChunkReader, read func(int64, []T, []int16, []int16) (int64, int, error),
	plain func([]byte, T) []byte,
) error {
	const step = 1024
	values := make([]T, step)
	definitions := make([]int16, step)
	repetitions := make([]int16, step)
	compare := orderOf(r.Descriptor())
	isNaN := nanTest(r.Type())
	var value []byte
	for i := range c.pages {
		page := &c.pages[i]
		for done := int64(0); done < page.levels; {
			levels, n, err := read(min(step, page.levels-done), values, definitions, repetitions)
			if err != nil || levels == 0 {
				short := errors.New("it holds fewer values than its header says")
				return fmt.Errorf("page %d: %w", i, cmp.Or(err, r.Err(), short))
			}
			page.startsMidRow = page.startsMidRow || (done == 0 && repetitions[0] != 0)
			for _, repetition := range repetitions[:levels] {
				if repetition == 0 {
					page.rows++
				}
			}
			done += levels
			page.nulls += levels - int64(n)
			for _, v := range values[:n] {
				value = plain(value[:0], v)
				delete(c.unused, string(value))
				if !isNaN(value) {
					page.include(value, compare)
				}
			}
		}
	}
	return nil
}

// order compares two plain values.
type order func(a, b []byte) int

// orderOf returns Parquet's order of a column; -0 equals 0 in it.
func orderOf(column *schema.Column) order {
	le := binary.LittleEndian
	unsigned := column.SortOrder() == schema.SortUNSIGNED
	switch physical := column.PhysicalType(); {
	case physical == parquet.Types.Float || physical == parquet.Types.Double:
		return func(a, b []byte) int { return cmp.Compare(floatOf(a), floatOf(b)) }
	case physical == parquet.Types.Int32 && !unsigned:
		return func(a, b []byte) int { return cmp.Compare(int32(le.Uint32(a)), int32(le.Uint32(b))) }
	case physical == parquet.Types.Int32:
		return func(a, b []byte) int { return cmp.Compare(le.Uint32(a), le.Uint32(b)) }
	case physical == parquet.Types.Int64 && !unsigned:
		return func(a, b []byte) int { return cmp.Compare(int64(le.Uint64(a)), int64(le.Uint64(b))) }
	case physical == parquet.Types.Int64:
		return func(a, b []byte) int { return cmp.Compare(le.Uint64(a), le.Uint64(b)) }
	case column.ConvertedType() == schema.ConvertedTypes.Decimal:
		return compareDecimals
	}
	return bytes.Compare
}

// compareDecimals orders big-endian two's complement numbers of any lengths.
func compareDecimals(a, b []byte) int {
	width := max(len(a), len(b))
	at := func(number []byte, i int) byte {
		i -= width - len(number)
		if i >= 0 {
			return number[i]
		}
		return byte(int8(number[0]) >> 7)
	}
	c := cmp.Compare(int8(at(a, 0)), int8(at(b, 0)))
	for i := 1; i < width && c == 0; i++ {
		c = cmp.Compare(at(a, i), at(b, i))
	}
	return c
}

func floatOf(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

func isFloat(t parquet.Type) bool { return t == parquet.Types.Float || t == parquet.Types.Double }

func nanTest(t parquet.Type) func(value []byte) bool {
	float := isFloat(t)
	return func(value []byte) bool { return float && math.IsNaN(floatOf(value)) }
}
