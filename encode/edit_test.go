package encode_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
)

// parquetFile is a file of one row group, in memory.
type parquetFile struct {
	bytes.Buffer
	old             []byte
	copied, encoded int64
}

func (f *parquetFile) Copy(r encode.Range) error {
	_, err := f.Write(f.old[r.Offset:][:r.Length])
	return err
}

type fixture struct {
	testing.TB
	fields  *arrow.Schema
	options encode.Options
}

func (f fixture) selection(rows []testrows.Row) *encode.Selection {
	return encode.SelectAll([]arrow.RecordBatch{testrows.Batch(arrowmemory.DefaultAllocator, f.fields, rows)})
}

// rewrite edits the old file or, without one, the old rows on the plain path.
func (f fixture) rewrite(old []byte, oldRows, newRows []testrows.Row, change encode.Change) *parquetFile {
	f.Helper()
	schema, err := encode.NewSchema(f.fields)
	storetest.Must(f, err)
	fresh, decoded := f.selection(newRows), f.selection(oldRows)
	var columns []encode.Column
	for _, leaf := range schema.Leaves {
		column := encode.Column{New: fresh.Column(leaf, leaf.Field)}
		if old == nil {
			column.Decoded = decoded.Column(leaf, leaf.Field)
		} else {
			file, err := encode.OpenFile(bytes.NewReader(old), int64(len(old)))
			storetest.Must(f, err)
			column.Old, err = file.Chunk(0, leaf)
			storetest.Must(f, err)
		}
		columns = append(columns, column)
	}
	out := &parquetFile{old: old}
	writer, err := encode.NewWriter(out, schema)
	storetest.Must(f, err)
	group := encode.StartRowGroup(f.Context(), cpu.NewQueue(3).Open(), schema, f.options, change, columns)
	defer group.Release()
	storetest.Must(f, writer.Write(group))
	_, err = writer.Close(nil)
	storetest.Must(f, err)
	out.copied, out.encoded = writer.Copied, writer.Encoded
	return out
}

func (f fixture) load(rows []testrows.Row) *parquetFile {
	return f.rewrite(nil, nil, rows, encode.Change{Appended: len(rows)})
}

// wantRows reads the file with arrow-go.
func (f fixture) wantRows(file *parquetFile, want []testrows.Row) {
	f.Helper()
	reader, err := basefile.Open(storetest.Stored(f, store.NewMemory(nil), "f", file.Bytes()), int64(file.Len()))
	storetest.Must(f, err)
	batches, err := reader.Rows(f.Context(), arrowmemory.DefaultAllocator, f.fields, nil)
	storetest.Must(f, err)
	got, err := testrows.ReadAll(batches)
	storetest.Must(f, err)
	if diff := testrows.Diff(got, want); diff != "" {
		f.Fatal(diff)
	}
}

// randomChange returns a change, its new values and the rows after it.
func randomChange(rng *rand.Rand, s *arrow.Schema, rows []testrows.Row) (c encode.Change, fresh, after []testrows.Row) {
	pool := testrows.Rows(rng, s, len(rows)+300)
	replace, drop := []float64{0, 0.01, 0.5, 1}[rng.IntN(4)], []float64{0, 0, 0.01, 0.7}[rng.IntN(4)]
	for i, row := range rows {
		switch {
		case i > 0 && rng.Float64() < drop:
			c.Edits = append(c.Edits, encode.Edit{Row: int32(i), Drop: true})
			continue
		case rng.Float64() < replace:
			if rng.IntN(4) > 0 {
				row = pool[i]
			}
			c.Edits, fresh = append(c.Edits, encode.Edit{Row: int32(i)}), append(fresh, row)
		}
		after = append(after, row)
	}
	c.OldRows, c.Appended = len(rows), []int{0, 0, 3, 300}[rng.IntN(4)]
	appended := pool[len(rows):][:c.Appended]
	return c, append(fresh, appended...), append(after, appended...)
}

func TestEditingAndThePlainPathAgreeWithAModel(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rng := testrows.Rand(seed)
			codec, _ := encode.ParseCodec([]string{"zstd", "snappy", "gzip", "none"}[seed%4])
			f := fixture{t, testrows.Schema(rng, 3), encode.Options{
				Codec: codec, PageBytes: 64 << rng.IntN(7), DictionaryBytes: 256 << rng.IntN(8),
			}}
			rows := testrows.Rows(rng, f.fields, 1+rng.IntN(600))
			file := f.load(rows)
			f.wantRows(file, rows)
			for range 4 {
				change, fresh, after := randomChange(rng, f.fields, rows)
				f.wantRows(f.rewrite(nil, rows, fresh, change), after)
				file, rows = f.rewrite(file.Bytes(), nil, fresh, change), after
				f.wantRows(file, rows)
			}
			if held := memory.Allocated(); held != 0 {
				t.Fatalf("%d bytes were not freed", held)
			}
		})
	}
}

func textFixture(t *testing.T) fixture {
	fields := arrow.NewSchema([]arrow.Field{testrows.Field("text", arrow.BinaryTypes.String)}, nil)
	return fixture{t, fields, encode.Options{PageBytes: 1 << 10, DictionaryBytes: 2 << 10}}
}

func TestEqualValuesKeepTheirPages(t *testing.T) {
	rng := testrows.Rand(1)
	f := fixture{t, testrows.Schema(rng, 12), encode.Options{PageBytes: 1 << 10, DictionaryBytes: 8 << 10}}
	rows := testrows.Rows(rng, f.fields, 2000)
	change := encode.Change{OldRows: len(rows)}
	for i := range rows {
		change.Edits = append(change.Edits, encode.Edit{Row: int32(i)})
	}
	old := f.load(rows)
	again := f.rewrite(old.Bytes(), nil, rows, change)
	if again.encoded != 0 || !bytes.Equal(again.Bytes(), old.Bytes()) {
		t.Fatalf("%d bytes were encoded again", again.encoded)
	}
}

func TestADroppedValueLeavesNoTrace(t *testing.T) {
	f := textFixture(t)
	var rows []testrows.Row
	for i := range 5000 {
		rows = append(rows, testrows.Row{fmt.Sprint("city", i%7)})
	}
	rows[1234] = testrows.Row{"zz-secret"}
	old := f.load(rows)
	drop := encode.Change{OldRows: len(rows), Edits: []encode.Edit{{Row: 1234, Drop: true}}}
	edited := f.rewrite(old.Bytes(), nil, nil, drop)
	if !bytes.Contains(old.Bytes(), []byte("secret")) || bytes.Contains(edited.Bytes(), []byte("secret")) {
		t.Fatal("the value should be in the old file alone")
	}
}

func TestADictionaryThatOutgrowsItsCapLosesNoValue(t *testing.T) {
	f := textFixture(t)
	var rows []testrows.Row
	for i := range 35000 {
		rows = append(rows, testrows.Row{fmt.Sprint("value", max(0, i-5000))})
	}
	f.wantRows(f.load(rows), rows)
	grow := encode.Change{OldRows: 5000, Appended: 30000}
	f.wantRows(f.rewrite(f.load(rows[:5000]).Bytes(), nil, rows[5000:], grow), rows)
}

func TestDamagedFilesGiveErrors(t *testing.T) {
	f := textFixture(t)
	whole := f.load([]testrows.Row{{"ant"}, {"yak"}}).Bytes()
	for size := range len(whole) {
		if _, err := encode.OpenFile(bytes.NewReader(whole[:size]), int64(size)); err == nil {
			t.Fatalf("a file cut to %d bytes opened", size)
		}
	}

	whole[bytes.Index(whole, []byte("yak"))] ^= 1
	schema, _ := encode.NewSchema(f.fields)
	file, err := encode.OpenFile(bytes.NewReader(whole), int64(len(whole)))
	storetest.Must(t, err)
	chunk, err := file.Chunk(0, schema.Leaves[0])
	storetest.Must(t, err)
	change := encode.Change{OldRows: 2, Edits: []encode.Edit{{Row: 0, Drop: true}}}
	lane := cpu.NewQueue(1).Open()
	group := encode.StartRowGroup(t.Context(), lane, schema, f.options, change, []encode.Column{{Old: chunk}})
	defer group.Release()
	if _, err := group.Chunk(0); err == nil || err.Error() != "column text: a page fails its checksum" {
		t.Fatalf("got %v", err)
	}
}

func TestSparseEditsOfValuesThatSharePrefixes(t *testing.T) {
	f, rng := textFixture(t), testrows.Rand(1)
	f.options.PageBytes = 8 << 10
	value := func(i int) testrows.Row {
		return testrows.Row{fmt.Sprint("/var/log/weir/"[:max(rng.IntN(15), rng.IntN(2)*14)], i)}
	}
	var rows []testrows.Row
	for i := range 6000 {
		rows = append(rows, testrows.Row{fmt.Sprint("/var/log/weir/", i)})
	}
	file := f.load(rows)
	for range 30 {
		change := encode.Change{OldRows: len(rows)}
		var fresh, after []testrows.Row
		for i, row := range rows {
			if rng.IntN(40) == 0 {
				drop := rng.IntN(3) == 0
				change.Edits = append(change.Edits, encode.Edit{Row: int32(i), Drop: drop})
				if drop {
					continue
				}
				row = value(rng.IntN(1 << rng.IntN(20)))
				fresh = append(fresh, row)
			}
			after = append(after, row)
		}
		file, rows = f.rewrite(file.Bytes(), nil, fresh, change), after
		f.wantRows(file, rows)
	}
}

func TestValuesThatTakeTurnsGetADictionary(t *testing.T) {
	const devices, rounds, idBytes = 1000, 15, 32
	f, rng := textFixture(t), testrows.Rand(1)
	f.options = encode.Options{PageBytes: 60 << 10, DictionaryBytes: 1 << 20}
	var round []testrows.Row
	for range devices {
		round = append(round, testrows.Row{fmt.Sprintf("%016x%016x", rng.Uint64(), rng.Uint64())})
	}
	rows := slices.Repeat(round, rounds)
	file := f.load(rows)
	f.wantRows(file, rows)
	if file.Len() > 2*devices*idBytes {
		t.Errorf("the file has %d bytes", file.Len())
	}
}
