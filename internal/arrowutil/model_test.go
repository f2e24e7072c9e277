package arrowutil_test

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/testrows"
)

func checked(t *testing.T) memory.Allocator {
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	t.Cleanup(func() { mem.AssertSize(t, 0) })
	return mem
}

func conform(
	mem memory.Allocator, b arrow.RecordBatch, to *arrow.Schema, o arrowutil.ConformOptions,
) (arrow.RecordBatch, error) {
	c, err := arrowutil.NewConformer(b.Schema(), to, o)
	if err != nil {
		return nil, err
	}
	return c.Conform(mem, b, 100)
}

func TestDressedRowsSurviveConformAndGather(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			mem, rng := checked(t), testrows.Rand(seed)
			s := testrows.Schema(rng, 1+rng.IntN(6))
			var batches []arrow.RecordBatch
			var spans []arrowutil.Span
			var all [][]testrows.Row
			for range 3 {
				rows := testrows.Rows(rng, s, rng.IntN(70))
				plain := testrows.Batch(mem, s, rows)
				defer plain.Release()
				dressed := testrows.Dress(rng, mem, plain)
				defer dressed.Release()
				b, err := conform(mem, dressed, s, arrowutil.ConformOptions{})
				if err != nil {
					t.Fatal(err)
				}
				defer b.Release()
				if diff := testrows.Diff(testrows.FromBatch(b), rows); diff != "" {
					t.Fatalf("%s\n%s", dressed.Schema(), diff)
				}
				before, after := arrowutil.BatchBytes(dressed, 0, len(rows)), arrowutil.BatchBytes(b, 0, len(rows))
				if before > after {
					t.Fatalf("%d bytes before and %d after conforming", before, after)
				}
				cut := rng.IntN(len(rows) + 1)
				b = b.NewSlice(int64(cut), int64(len(rows)))
				defer b.Release()
				batches, all = append(batches, b), append(all, rows[cut:])
			}
			var want []testrows.Row
			var bytes int64
			for range rng.IntN(30) {
				i := rng.IntN(len(all))
				lo := rng.IntN(len(all[i]) + 1)
				hi := min(lo+1+rng.IntN(2)*rng.IntN(40), len(all[i]))
				spans = append(spans, arrowutil.Span{Batch: int32(i), Lo: int32(lo), Hi: int32(hi)})
				want = append(want, all[i][lo:hi]...)
				bytes += arrowutil.BatchBytes(batches[i], lo, hi)
			}
			got, err := arrowutil.Gather(mem, s, batches, spans)
			if err != nil {
				t.Fatal(err)
			}
			defer got.Release()
			if diff := testrows.Diff(testrows.FromBatch(got), want); diff != "" {
				t.Fatal(diff)
			}
			if n := arrowutil.BatchBytes(got, 0, len(want)); n != bytes {
				t.Fatalf("gathered rows measure %d bytes, and their spans %d", n, bytes)
			}
		})
	}
}

func TestDressedReaderKeepsOneSchema(t *testing.T) {
	mem, rng := checked(t), testrows.Rand(1)
	s := testrows.Schema(rng, 20)
	want := testrows.Rows(rng, s, 100)
	r := testrows.DressedReader(rng, mem, s, want, 7)
	defer r.Release()
	var got []testrows.Row
	for r.Next() {
		b, err := conform(mem, r.RecordBatch(), s, arrowutil.ConformOptions{})
		if err != nil || !r.RecordBatch().Schema().Equal(r.Schema()) {
			t.Fatal(err, r.RecordBatch().Schema())
		}
		got = append(got, testrows.FromBatch(b)...)
		b.Release()
	}
	if diff := testrows.Diff(got, want); diff != "" {
		t.Fatal(diff)
	}
}

func TestBytesIgnoresLayout(t *testing.T) {
	layouts := []arrow.DataType{text, arrow.BinaryTypes.LargeString, arrow.BinaryTypes.StringView, dictionaryOf(text)}
	for _, layout := range layouts {
		b := single(memory.DefaultAllocator, layout, "skipped", "abc", nil, "a value past twelve bytes", "abc")
		if got := arrowutil.BatchBytes(b, 1, 5); got != 4*4+3+25+3 {
			t.Errorf("%s measures %d", layout, got)
		}
	}
}

func TestCanonicalValuesAreShared(t *testing.T) {
	b := single(memory.DefaultAllocator, text, "a", "b")
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	if _, err := conform(mem, b, b.Schema(), arrowutil.ConformOptions{}); err != nil || mem.CurrentAlloc() != 0 {
		t.Fatalf("allocated %d bytes, error %v", mem.CurrentAlloc(), err)
	}
}

func TestLeafSeesNullStructs(t *testing.T) {
	b := single(memory.DefaultAllocator, arrow.StructOf(testrows.Field("x", i64)), []any{int64(1)}, nil, []any{nil})
	c, err := arrowutil.Leaf(b, "v.x")
	if err != nil || c.IsNull(0) || !c.IsNull(1) || !c.IsNull(2) || c.Values.(*array.Int64).Value(0) != 1 {
		t.Fatal(c, err)
	}
	for _, path := range []string{"x", "v.y", "v.x.x"} {
		if _, err := arrowutil.Leaf(b, path); err == nil {
			t.Errorf("found %s", path)
		}
	}
}

func benchmarkBatch(rows int) arrow.RecordBatch {
	s := arrow.NewSchema([]arrow.Field{
		testrows.Field("id", text), testrows.Field("ts", i64),
		testrows.Field("city", text), testrows.Field("note", text),
	}, nil)
	values := make([]testrows.Row, rows)
	for i := range values {
		values[i] = testrows.Row{fmt.Sprintf("%036d", i), int64(i), fmt.Sprint("city", i%20), fmt.Sprintf("%064d", i)}
	}
	return testrows.Batch(memory.DefaultAllocator, s, values)
}

func BenchmarkConform100k(b *testing.B) {
	batch := benchmarkBatch(100_000)
	for b.Loop() {
		if _, err := conform(memory.DefaultAllocator, batch, batch.Schema(), arrowutil.ConformOptions{}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkGatherShuffled100k(b *testing.B) {
	batch := benchmarkBatch(100_000)
	var spans []arrowutil.Span
	for _, row := range testrows.Rand(1).Perm(100_000) {
		spans = append(spans, arrowutil.Span{Lo: int32(row), Hi: int32(row + 1)})
	}
	for b.Loop() {
		_, err := arrowutil.Gather(memory.DefaultAllocator, batch.Schema(), []arrow.RecordBatch{batch}, spans)
		if err != nil {
			b.Fatal(err)
		}
	}
}
