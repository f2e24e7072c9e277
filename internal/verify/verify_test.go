package verify

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/testrows"
	weirmemory "github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
)

var spilling = Options{Budget: weirmemory.NewBudget(1)}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Columns of a stored row.
const commitTime, recordKey, partitionPath, fileName, id, zone, number, ratio, note = 0, 2, 3, 4, 5, 6, 7, 8, 9

var columns = must(schema.FromArrow("t", arrow.NewSchema([]arrow.Field{
	testrows.Field("id", arrow.BinaryTypes.String), testrows.Field("zone", arrow.BinaryTypes.String),
	testrows.Field("number", arrow.PrimitiveTypes.Int64), testrows.Field("ratio", arrow.PrimitiveTypes.Float64),
	testrows.Field("note", arrow.BinaryTypes.String),
}, nil)))

// draft is a file on its way to the store, with a hook at each step to spoil it.
type draft struct {
	file    fileview.File
	rows    []testrows.Row
	footer  map[string]string
	writer  string
	tamper  func(f *written)
	missing bool
	padding int64
}

// written is a file with its footer decoded.
type written struct {
	body []byte
	meta format.FileMetaData
}

func (w *written) chunk(column int) *format.ColumnChunk { return &w.meta.RowGroups[0].Columns[column] }

// rewrite edits a copy of a page index, and appends that to the file.
func rewrite[T any](w *written, offset *int64, length *int32, edit func(*T)) {
	var index T
	must(0, thrift.Unmarshal(new(thrift.CompactProtocol), bytes.Clone(w.body[*offset:][:*length]), &index))
	edit(&index)
	data := must(thrift.Marshal(new(thrift.CompactProtocol), &index))
	*offset, *length, w.body = int64(len(w.body)), int32(len(data)), append(w.body, data...)
}

func newDraft(zone string, first int) *draft {
	d := &draft{file: fileview.NewFile(fileview.Group{Partition: "zone=" + zone, ID: fmt.Sprint(first)}, "200", ""),
		writer: "weir version 1.0.0 (build test)"}
	for i := range 40 {
		d.rows = append(d.rows, testrows.Row{fmt.Sprint("k", first+i), zone, int64(1000 + i), float64(i), "m"})
	}
	d.rows[5][2] = nil
	d.rows = testrows.WithMeta(d.file, d.rows)
	d.footer = testrows.KeyIndex(d.rows)
	return d
}

func (d *draft) encode() []byte {
	data := must(testrows.Parquet(columns.WithMeta(), d.rows, 30, d.footer, parquet.WithCreatedBy(d.writer),
		parquet.WithPageIndexEnabled(true),
		parquet.WithDataPageSize(1), parquet.WithBatchSize(10), parquet.WithDictionaryDefault(false),
		parquet.WithDictionaryFor("note", true)))
	if d.tamper == nil {
		return data
	}
	start := len(data) - 8 - int(binary.LittleEndian.Uint32(data[len(data)-8:]))
	w := &written{body: bytes.Clone(data[:start])}
	must(0, thrift.Unmarshal(new(thrift.CompactProtocol), data[start:len(data)-8], &w.meta))
	d.tamper(w)
	footer := must(thrift.Marshal(new(thrift.CompactProtocol), &w.meta))
	return append(binary.LittleEndian.AppendUint32(append(w.body, footer...), uint32(len(footer))), "PAR1"...)
}

func put(t *testing.T, drafts ...*draft) (store.Store, []fileview.File) {
	st := store.NewMemory(nil)
	var files []fileview.File
	for _, d := range drafts {
		data := d.encode()
		d.file.Size = int64(len(data)) + d.padding
		if !d.missing {
			must(0, st.Put(t.Context(), d.file.Path(), data))
		}
		files = append(files, d.file)
	}
	return st, files
}

func check(t *testing.T, global bool, drafts ...*draft) error {
	st, files := put(t, drafts...)
	p := props.New("t", 9, []string{"id"}, nil, []string{"zone"})
	p.GlobalKeys = global
	return Table(t.Context(), st, fileview.Slices(files), p, columns, spilling)
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if part == "" && err != nil || part != "" && (err == nil || !strings.Contains(err.Error(), part)) {
		t.Errorf("got error %v, want %q", err, part)
	}
}

func plain(v any) []byte { return must(binary.Append(nil, binary.LittleEndian, v)) }

func inFooter(edit func(*written)) func(*draft) { return func(d *draft) { d.tamper = edit } }

func inStatistics(column int, edit func(*format.Statistics)) func(*draft) {
	return inFooter(func(w *written) { edit(&w.chunk(column).MetaData.Statistics) })
}

func inColumnIndex(column int, edit func(*format.ColumnIndex)) func(*draft) {
	return inFooter(func(w *written) {
		rewrite(w, &w.chunk(column).ColumnIndexOffset, &w.chunk(column).ColumnIndexLength, edit)
	})
}

func inOffsetIndex(edit func([]format.PageLocation) []format.PageLocation) func(*draft) {
	return inFooter(func(w *written) {
		rewrite(w, &w.chunk(number).OffsetIndexOffset, &w.chunk(number).OffsetIndexLength, func(x *format.OffsetIndex) {
			x.PageLocations = edit(x.PageLocations)
		})
	})
}

func TestEachCheckCanFail(t *testing.T) {
	type pages = []format.PageLocation
	for _, c := range []struct {
		want     string
		onlyOurs bool
		spoil    func(*draft)
	}{
		{"", false, inFooter(func(*written) {})},
		{"file is missing", false, func(d *draft) { d.missing = true }},
		{"but its commit says", false, func(d *draft) { d.padding = 1 }},
		{`duplicate key "k1"`, false, func(d *draft) { d.rows[35] = d.rows[1] }},
		{`stored record key is "k33"`, false, func(d *draft) { d.rows[33][id] = "other" }},
		{`row 34 belongs in partition "zone=x"`, false, func(d *draft) { d.rows[34][zone] = "x" }},
		{"row 3: _hoodie_file_name", false, func(d *draft) { d.rows[3][fileName] = "old.parquet" }},
		{"_hoodie_partition_path", false, func(d *draft) { d.rows[3][partitionPath] = nil }},
		{"_hoodie_commit_time", false, func(d *draft) { d.rows[3][commitTime] = "201" }},
		{"bloom filter lacks", false, func(d *draft) {
			d.footer[bloom.FooterKey] = testrows.KeyIndex(d.rows[1:])[bloom.FooterKey]
		}},
		{"malformed bloom", false, func(d *draft) { d.footer[bloom.FooterKey] = "AAAA" }},
		{"no bloom filter", true, func(d *draft) { delete(d.footer, bloom.FooterKey) }},
		{"key range", false, func(d *draft) { d.footer[bloom.MaxKey] = "k8" }},
		{"key range", true, func(d *draft) { d.footer[bloom.MinKey] = "a" }},
		{"key range", true, func(d *draft) {
			d.rows[0][recordKey], d.rows[0][id], d.rows[1][recordKey], d.rows[1][id] = "😀", "😀", "\uffff", "\uffff"
			d.footer = testrows.KeyIndex(d.rows)
			d.footer[bloom.MaxKey] = "😀" // the greatest in UTF-8
		}},
		{"holds 30 rows", false, inFooter(func(w *written) { w.meta.RowGroups[0].NumRows--; w.meta.NumRows-- })},
		{"count 2 nulls", false, inStatistics(number, func(s *format.Statistics) { s.NullCount = 2 })},
		{"minimum is false", false, inStatistics(number, func(s *format.Statistics) {
			s.MinValue = plain(int64(1001))
		})},
		{"maximum is false", false, inStatistics(note, func(s *format.Statistics) { s.MaxValue = []byte("l") })},
		{"minimum is not tight", true, inStatistics(number, func(s *format.Statistics) {
			s.MinValue = plain(int64(-1))
		})},
		{"maximum is not tight", true, inStatistics(note, func(s *format.Statistics) { s.MaxValue = []byte("n") })},
		{"maximum is missing", true, inStatistics(note, func(s *format.Statistics) { s.MaxValue = nil })},
		{"wrong length", false, inStatistics(number, func(s *format.Statistics) { s.MaxValue = []byte{1} })},
		{"maximum is NaN", true, inStatistics(ratio, func(s *format.Statistics) { s.MaxValue = plain(math.NaN()) })},
		{"wrong sign", true, inStatistics(ratio, func(s *format.Statistics) { s.MinValue = plain(0.0) })},
		{"not shortened", true, func(d *draft) { d.rows[0][note] = strings.Repeat("a", 99) }},
		{"page 1: the column index's maximum is false", false, inColumnIndex(number, func(x *format.ColumnIndex) {
			x.MaxValues[1] = plain(int64(1011))
		})},
		{"page 2: the column index's maximum is not tight", true, inColumnIndex(number, func(x *format.ColumnIndex) {
			x.MaxValues[2] = plain(int64(2000))
		})},
		{"null count is 0", false, inColumnIndex(number, func(x *format.ColumnIndex) { x.NullCounts[0] = 0 })},
		{"null flag", false, inColumnIndex(number, func(x *format.ColumnIndex) { x.NullPages[0] = true })},
		{"claims an order", false, inColumnIndex(number, func(x *format.ColumnIndex) {
			x.BoundaryOrder = format.Descending
		})},
		{"column index is missing", true, inFooter(func(w *written) {
			w.chunk(note).ColumnIndexOffset, w.chunk(note).ColumnIndexLength = 0, 0
		})},
		{"offset index is missing", true, inFooter(func(w *written) {
			w.chunk(note).OffsetIndexOffset, w.chunk(note).OffsetIndexLength = 0, 0
		})},
		{"lists 2 pages of 3", false, inOffsetIndex(func(p pages) pages { return p[:2] })},
		{"starts page 1 at row 11", false, inOffsetIndex(func(p pages) pages { p[1].FirstRowIndex++; return p })},
		{"misplaces page 0", false, inOffsetIndex(func(p pages) pages {
			p[0].CompressedPageSize, p[1].Offset, p[1].CompressedPageSize = p[0].CompressedPageSize+1, p[1].Offset+1,
				p[1].CompressedPageSize-1
			return p
		})},
		{"keeps 1 unused", false, func(d *draft) {
			// The last byte of the chunk packs the indices of its last two rows.
			d.rows[29][note] = "secret"
			d.tamper = func(w *written) {
				m := w.chunk(note).MetaData
				w.body[m.DictionaryPageOffset+m.TotalCompressedSize-1] = 0
			}
		}},
	} {
		for _, ours := range []bool{true, false} {
			d, want := newDraft("a", 0), c.want
			c.spoil(d)
			if !ours {
				d.writer = "parquet-mr version 1.13.1 (build test)"
				if c.onlyOurs {
					want = ""
				}
			}
			t.Run(fmt.Sprint(c.want, " ", ours), func(t *testing.T) {
				wantError(t, check(t, true, d, newDraft("b", 100)), want)
			})
		}
	}
}

func TestLongBounds(t *testing.T) {
	long, yes, no := []byte(strings.Repeat("é", 50)), true, false
	d := newDraft("a", 0)
	st, files := put(t, d)
	must(0, auditor{st, columns, nil, spilling}.withFile(t.Context(), files[0], func(b baseFile) error {
		c := chunk{baseFile: b, column: b.Footer().Schema.Column(note), compare: bytes.Compare}
		wantError(t, c.checkBound(long, bound{long[:66], &no}, lower), "")
		wantError(t, c.checkBound(long, bound{slices.Concat(long[:64], []byte("ê")), &no}, upper), "")
		wantError(t, c.checkBound(long, bound{long[:66], &yes}, lower), "flagged exact")
		wantError(t, c.checkBound(long, bound{long[:20], &no}, lower), "not tight")
		wantError(t, c.checkBound(long, bound{long[:65], &no}, lower), "not UTF-8")
		wantError(t, c.checkBound(nil, bound{long, &no}, upper), "there is no value")
		return nil
	}))
}

func TestKeysAreUniqueInTheirScope(t *testing.T) {
	wantError(t, check(t, false, newDraft("a", 0), newDraft("b", 39)), "")
	wantError(t, check(t, true, newDraft("a", 0), newDraft("b", 39)), `duplicate key "k39"`)
	wantError(t, check(t, false, newDraft("b", 0), newDraft("a", 0), newDraft("b", 39)), `duplicate key "k39"`)
	st, files := put(t, newDraft("a", 0), newDraft("a", 39))
	a := auditor{st, columns, nil, spilling}
	wantError(t, a.checkUnique(t.Context(), fileview.Slices(files), 7), `duplicate key "k39"`)
}

func TestAnotherWritersRandomFilesPass(t *testing.T) {
	for seed := range uint64(60) {
		rng, f := testrows.Rand(seed), fileview.NewFile(fileview.Group{ID: "f"}, "200", "")
		s := must(schema.FromArrow("t", testrows.Schema(rng, 5, testrows.Field("id", arrow.PrimitiveTypes.Int64))))
		rows := testrows.Rows(rng, s.Arrow(), rng.IntN(200))
		for i, row := range rows {
			row[0] = int64(i)
		}
		rows = testrows.WithMeta(f, rows)
		data := must(testrows.Parquet(s.WithMeta(), rows, 120, testrows.KeyIndex(rows),
			parquet.WithPageIndexEnabled(true),
			parquet.WithDataPageSize(100), parquet.WithBatchSize(16),
			parquet.WithDataPageVersion(parquet.DataPageVersion(seed%2))))
		st := store.NewMemory(nil)
		f.Size = must(int64(len(data)), st.Put(t.Context(), f.Path(), data))
		err := Table(t.Context(), st, fileview.Slices([]fileview.File{f}),
			props.New("t", 9, []string{"id"}, nil, nil), s, spilling)
		if err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}
