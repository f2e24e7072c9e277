package scan

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/where"
)

// filter keeps the rows that pass all its tests, and skips what cannot hold one.
type filter struct {
	want  *arrow.Schema
	read  *arrow.Schema // want, then the tested columns that it lacks
	tests []test
	from  string   // no wanted row is older
	keys  []string // sorted; nil if any will do
	where *predicate.Predicate
	// keepsKey is nil if any key will do.
	keepsKey func(key []byte) bool
	// hasKey is set if the keys are few enough to be worth finding before their rows are read.
	hasKey *predicate.Predicate
}

// test judges a meta column.
type test struct {
	column int // in read
	passes func(string) bool
}

func newFilter(want *arrow.Schema, o Options) *filter {
	f := &filter{want: want, read: withTested(want, o.Where), keys: slices.Clone(o.Keys), where: o.Where}
	if o.Commits != nil {
		f.from = o.Commits.From
		f.add(schema.CommitTime, o.Commits.Includes)
	}
	if o.Keys != nil {
		slices.Sort(f.keys)
		set := make(map[string]bool, len(o.Keys))
		for _, key := range o.Keys {
			set[key] = true
		}
		f.add(schema.RecordKey, func(key string) bool { return set[key] })
		f.keepsKey = func(key []byte) bool { return set[string(key)] }
	}
	const fewKeys = 1000
	if len(o.Keys) > 0 && len(o.Keys) <= fewKeys {
		// Keys that no condition can spell are found by the test alone.
		f.hasKey, _ = predicate.Bind(where.In(schema.RecordKey, o.Keys...), f.read)
	}
	return f
}

func (f *filter) add(name string, passes func(string) bool) {
	if !f.read.HasField(name) {
		column := arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}
		f.read = arrow.NewSchema(append(f.read.Fields(), column), nil)
	}
	f.tests = append(f.tests, test{f.read.FieldIndices(name)[0], passes})
}

// slices drops the slices that need not be opened. No file holds a row later than
// its own instant, or a key outside its range.
func (f *filter) slices(all []fileview.Slice) []fileview.Slice {
	if f.keys != nil && len(f.keys) == 0 {
		return nil
	}
	keys := make([][]byte, len(f.keys))
	for i, key := range f.keys {
		keys[i] = []byte(key)
	}
	slices.SortFunc(keys, bloom.CompareUTF16)
	mayHaveKey := func(file fileview.File) bool { return !file.Keys.Known() || anyInRange(keys, file.Keys) }
	return slices.DeleteFunc(slices.Clone(all), func(slice fileview.Slice) bool {
		return slice.LastWritten() < f.from || (f.keys != nil && !slices.ContainsFunc(slice.Files(), mayHaveKey))
	})
}

// anyInRange takes keys in the order of the range.
func anyInRange(keys [][]byte, r fileview.KeyRange) bool {
	first, _ := slices.BinarySearchFunc(keys, []byte(r.Min), bloom.CompareUTF16)
	return first < len(keys) && bloom.CompareUTF16(keys[first], []byte(r.Max)) <= 0
}

// groups returns the row groups that the footer does not rule out.
func (f *filter) groups(r *basefile.Reader) (groups []int) {
	keys := possibleKeys(r, f.keys)
	for i, group := range r.Footer().RowGroups {
		_, latest, known := r.Bounds(schema.CommitTime, i)
		tooOld := known && string(latest) < f.from
		if group.NumRows > 0 && !tooOld && (f.keys == nil || mayHold(r, i, keys)) && groupMayMatch(r, f.where, i) {
			groups = append(groups, i)
		}
	}
	return groups
}

func mayHold(r *basefile.Reader, group int, keys []string) bool {
	lo, hi, known := r.Bounds(schema.RecordKey, group)
	if !known {
		return len(keys) > 0
	}
	first, _ := slices.BinarySearch(keys, string(lo))
	return first < len(keys) && keys[first] <= string(hi)
}

// possibleKeys keeps the keys that are in the file's range and its bloom filter.
// Without a range or a readable filter it keeps more.
func possibleKeys(r *basefile.Reader, keys []string) []string {
	possible := slices.Clone(keys)
	if lo, hi := []byte(r.Value(bloom.MinKey)), []byte(r.Value(bloom.MaxKey)); len(hi) > 0 {
		possible = slices.DeleteFunc(possible, func(key string) bool {
			return !bloom.InRange([]byte(key), lo, hi)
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

func (f *filter) testsRows() bool { return len(f.tests) > 0 || f.where != nil }

// apply copies the kept ones among some rows of b in the schema want. It is nil if there are none.
func (f *filter) apply(mem memory.Allocator, b arrow.RecordBatch, rows []arrowutil.Span) (arrow.RecordBatch, error) {
	if f.testsRows() {
		var err error
		rows, err = f.passing(b, rows)
		if err != nil {
			return nil, err
		}
	}
	if len(rows) == 0 {
		return nil, nil
	}
	return arrowutil.Gather(mem, f.want, []arrow.RecordBatch{b}, rows)
}

func (f *filter) passing(b arrow.RecordBatch, rows []arrowutil.Span) (passed []arrowutil.Span, err error) {
	var matches []bool
	if f.where != nil {
		matches, err = f.where.Matches(b)
		if err != nil {
			return nil, err
		}
	}
	for _, span := range rows {
		for row := span.Lo; row < span.Hi; row++ {
			if (matches == nil || matches[row]) && f.keeps(b, int(row)) {
				passed = arrowutil.AppendSpan(passed, arrowutil.Span{Lo: row, Hi: row + 1})
			}
		}
	}
	return passed, nil
}

func (f *filter) keeps(b arrow.RecordBatch, row int) bool {
	for _, t := range f.tests {
		if !t.passes(b.Column(t.column).(*array.String).Value(row)) {
			return false
		}
	}
	return true
}
