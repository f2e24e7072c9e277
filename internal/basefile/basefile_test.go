package basefile_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/store"
)

type row = testrows.Row

var (
	field     = testrows.Field
	i32, text = arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String
	errRead   = errors.New("injected read failure")
)

func of(fields ...arrow.Field) *arrow.Schema { return arrow.NewSchema(fields, nil) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// source is a file in memory whose read number failAt, counted from 1, fails.
type source struct {
	store.File
	data   []byte
	failAt int
}

func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	if s.failAt > 0 {
		s.failAt--
		if s.failAt == 0 {
			return 0, errRead
		}
	}
	return bytes.NewReader(s.data).ReadAt(p, offset)
}

func read(t *testing.T, s *source, want *arrow.Schema, workers int, groups []int) ([]row, error) {
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	defer mem.AssertSize(t, 0)
	r, err := basefile.Open(s, int64(len(s.data)))
	if err != nil {
		return nil, err
	}
	rows, err := r.Tuned(workers, 0, want).Rows(t.Context(), mem, want, groups)
	if err != nil {
		return nil, err
	}
	return testrows.ReadAll(rows)
}

func wantRows(t *testing.T, data []byte, s *arrow.Schema, groups []int, want ...row) {
	t.Helper()
	got, err := read(t, &source{data: data}, s, 3, groups)
	if diff := testrows.Diff(got, want); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestRandomFiles(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := testrows.Rand(seed)
			s := testrows.Schema(rng, 5)
			rows := testrows.Rows(rng, s, 100+rng.IntN(200))
			data := must(testrows.Parquet(s, rows, 100, nil, parquet.WithDataPageSize(200), parquet.WithBatchSize(16),
				parquet.WithDictionaryDefault(seed%2 == 0)))
			wantRows(t, data, s, nil, rows...)
			wantRows(t, data, s, []int{0}, rows[:100]...)
		})
	}
}

func TestOldFilesComeInTheNewSchema(t *testing.T) {
	old := of(field("n", i32), field("at", arrow.FixedWidthTypes.Timestamp_ms),
		field("s", arrow.StructOf(field("x", i32))), field("unread", text))
	data := must(testrows.Parquet(old, []row{{1, 2, row{3}, "u"}, {nil, nil, nil, nil}}, 10, nil))
	wantRows(t, data, of(field("s", arrow.StructOf(field("x", text), field("y", i32))),
		field("new", testrows.ListOf(text)),
		field("at", arrow.FixedWidthTypes.Timestamp_us), field("n", arrow.PrimitiveTypes.Float64)), nil,
		row{row{"3", nil}, nil, 2000, 1.0}, row{nil, nil, nil, nil})
	wantRows(t, data, of(field("new", text)), nil, row{nil}, row{nil})
}

func TestTwoLevelLists(t *testing.T) {
	repetitions := parquet.Repetitions
	repeated, optional, required := repetitions.Repeated, repetitions.Optional, repetitions.Required
	group := func(name string, r parquet.Repetition, kind schema.ConvertedType, fields ...schema.Node) schema.Node {
		return must(schema.NewGroupNodeConverted(name, r, fields, kind, -1))
	}
	types := schema.ConvertedTypes
	list := func(name string, element schema.Node) schema.Node { return group(name, optional, types.List, element) }
	root := group("root", required, types.None,
		list("ints", schema.NewInt32Node("array", repeated, -1)),
		list("structs", group("array", repeated, types.None, schema.NewInt32Node("n", required, -1))),
		list("lists", group("array", repeated, types.List, schema.NewInt32Node("array", repeated, -1))),
		list("maps", group("array", repeated, types.Map, group("key_value", repeated, types.MapKeyValue,
			schema.NewByteArrayNode("key", required, -1), schema.NewInt32Node("value", required, -1)))))
	var out bytes.Buffer
	w := file.NewParquetWriter(&out, root.(*schema.GroupNode))
	chunks := must(w.AppendRowGroupChecked())
	for _, definition := range []int16{2, 2, 3, 3, 3} {
		// Three rows: two elements, an empty list and a null.
		definitions, repetitions := []int16{definition, definition, 1, 0}, []int16{0, 1, 0, 0}
		switch column := must(chunks.NextColumn()).(type) {
		case *file.Int32ColumnChunkWriter:
			must(column.WriteBatch([]int32{5, 6}, definitions, repetitions))
		case *file.ByteArrayColumnChunkWriter:
			must(column.WriteBatch([]parquet.ByteArray{[]byte("a"), []byte("b")}, definitions, repetitions))
		}
	}
	must(0, w.Close())
	listOf := testrows.ListOf
	wantRows(t, out.Bytes(), of(field("ints", listOf(i32)), field("structs", listOf(arrow.StructOf(field("n", i32)))),
		field("lists", listOf(listOf(i32))), field("maps", listOf(arrow.MapOf(text, i32)))), nil,
		row{row{5, 6}, row{row{5}, row{6}}, row{row{5}, row{6}}, row{row{row{"a", 5}}, row{row{"b", 6}}}},
		row{row{}, row{}, row{}, row{}}, row{nil, nil, nil, nil})
}

func sample() (*arrow.Schema, []row, []byte) {
	rng := testrows.Rand(3)
	s := testrows.Schema(rng, 3, field("t", text), field("l", testrows.ListOf(arrow.PrimitiveTypes.Int64)))
	rows := testrows.Rows(rng, s, 2000)
	return s, rows, must(testrows.Parquet(s, rows, 1000, nil, parquet.WithDataPageSize(1000), parquet.WithBatchSize(50),
		parquet.WithDictionaryDefault(false)))
}

func TestEveryFailedReadIsReported(t *testing.T) {
	s, rows, data := sample()
	for n := 1; ; n++ {
		f := &source{data: data, failAt: n}
		got, err := read(t, f, s, 1, nil)
		if f.failAt > 0 {
			if diff := testrows.Diff(got, rows); err != nil || diff != "" || n < 10 {
				t.Fatal(n, err, diff)
			}
			return
		}
		if !errors.Is(err, errRead) {
			t.Fatalf("read %d failed, and the error is %v", n, err)
		}
	}
}

func TestDamagedFilesNeverLoseRowsSilently(t *testing.T) {
	s, rows, data := sample()
	rng, refused := testrows.Rand(1), 0
	for range 200 {
		damaged := bytes.Clone(data)
		at := rng.IntN(len(data))
		clear(damaged[at:min(at+300, len(data))])
		r, err := basefile.Open(&source{data: damaged}, int64(len(data)))
		var got []row
		if err == nil {
			got, err = testrows.ReadAll(must(r.Rows(t.Context(), memory.DefaultAllocator, s, nil)))
		}
		if err != nil {
			refused++
		} else if len(got) != len(rows) {
			t.Fatalf("damage at %d left %d rows", at, len(got))
		}
	}
	if refused == 0 {
		t.Fatal("no damage was noticed")
	}
}

func TestBatchesStaySmallBehindADictionary(t *testing.T) {
	s, rows := of(field("t", text)), make([]row, 5000)
	for i := range rows {
		rows[i] = row{strings.Repeat("x", 10_000)}
	}
	data := must(testrows.Parquet(s, rows, len(rows), nil, parquet.WithCompression(compress.Codecs.Zstd)))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := must(must(basefile.Open(&source{data: data}, int64(len(data)))).Rows(ctx, memory.DefaultAllocator, s, nil))
	defer r.Release()
	for n := 0; r.Next(); n++ {
		size := arrowutil.BatchBytes(r.RecordBatch(), 0, int(r.RecordBatch().NumRows()))
		if size > 2*basefile.BatchBytes {
			t.Fatalf("a batch of %d bytes", size)
		}
		if n == 20 {
			cancel()
		}
	}
	if !errors.Is(r.Err(), context.Canceled) {
		t.Fatal(r.Err())
	}
}
