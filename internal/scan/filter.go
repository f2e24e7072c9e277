package scan

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/bloom"
	"github.com/weirlake/weir/internal/columnar"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/schema"
)

// filter keeps the rows that pass all its tests, and skips what cannot hold one.
type filter struct {
	want  *arrow.Schema
	read  *arrow.Schema // want, then the tested columns that it lacks
	tests []membership
}

// membership tests a meta column against a set.
type membership struct {
	name   string
	column int // in read
	sorted []string
	set    map[string]bool
}

func newFilter(want *arrow.Schema, o Options) *filter {
	f := &filter{want: want, read: want}
	f.add(schema.CommitTime, o.CommitTimes)
	f.add(schema.RecordKey, o.Keys)
	return f
}

func (f *filter) add(name string, values []string) {
	if values == nil {
		return
	}
	if !f.read.HasField(name) {
		f.read = arrow.NewSchema(append(f.read.Fields(), arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}), nil)
	}
	m := membership{name, f.read.FieldIndices(name)[0], slices.Sorted(slices.Values(values)), make(map[string]bool, len(values))}
	for _, v := range values {
		m.set[v] = true
	}
	f.tests = append(f.tests, m)
}

// files drops files by name alone: none holds a row later than its own instant.
func (f *filter) files(all []fileview.File) []fileview.File {
	return slices.DeleteFunc(slices.Clone(all), func(file fileview.File) bool {
		return slices.ContainsFunc(f.tests, func(m membership) bool {
			return len(m.sorted) == 0 || m.name == schema.CommitTime && file.Instant < m.sorted[0]
		})
	})
}

// groups returns the row groups that the footer does not rule out.
func (f *filter) groups(r *basefile.Reader) []int {
	var groups []int
	for i, group := range r.Footer().RowGroups {
		if group.NumRows > 0 {
			groups = append(groups, i)
		}
	}
	for _, m := range f.tests {
		candidates := m.sorted
		if m.name == schema.RecordKey {
			candidates = possibleKeys(r, candidates)
		}
		groups = slices.DeleteFunc(groups, func(group int) bool {
			lo, hi, known := r.Bounds(m.name, group)
			if !known {
				return len(candidates) == 0
			}
			first, _ := slices.BinarySearch(candidates, string(lo))
			return first == len(candidates) || candidates[first] > string(hi)
		})
	}
	return groups
}

// possibleKeys keeps the keys that are in the file's range and its bloom filter.
// Without a range or a readable filter it keeps more.
func possibleKeys(r *basefile.Reader, keys []string) []string {
	possible := slices.Clone(keys)
	if lo, hi := []byte(r.Value(bloom.MinKey)), []byte(r.Value(bloom.MaxKey)); len(hi) > 0 {
		possible = slices.DeleteFunc(possible, func(key string) bool {
			return bloom.CompareUTF16([]byte(key), lo) < 0 || bloom.CompareUTF16([]byte(key), hi) > 0
		})
	}
	if len(possible) == 0 {
		return nil
	}
	index, err := bloom.Parse(r.Value(bloom.TypeKey), r.Value(bloom.FooterKey))
	if err != nil {
		return possible
	}
	return slices.DeleteFunc(possible, func(key string) bool { return !index.MayContain([]byte(key)) })
}

// apply returns the kept rows of b in the schema want, or nil if there are none.
func (f *filter) apply(mem memory.Allocator, b arrow.RecordBatch) (arrow.RecordBatch, error) {
	if len(f.tests) == 0 {
		b.Retain()
		return b, nil
	}
	var spans []columnar.Span
	for row := range int32(b.NumRows()) {
		if f.keeps(b, int(row)) {
			spans = columnar.AppendSpan(spans, columnar.Span{Lo: row, Hi: row + 1})
		}
	}
	if len(spans) == 0 {
		return nil, nil
	}
	return columnar.Gather(mem, f.want, []arrow.RecordBatch{b}, spans)
}

func (f *filter) keeps(b arrow.RecordBatch, row int) bool {
	for _, m := range f.tests {
		if !m.set[b.Column(m.column).(*array.String).Value(row)] {
			return false
		}
	}
	return true
}
