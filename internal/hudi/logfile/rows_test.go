package logfile_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/twmb/avro"

	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/testrows"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(file []byte) ([]logfile.Block, error) {
	return logfile.ReadBlocks(bytes.NewReader(file), int64(len(file)))
}

func blockOf(kind logfile.Type, header logfile.Header, content []byte) logfile.Block {
	return must(read(logfile.AppendBlock(nil, kind, header, content)))[0]
}

func decodeBlock(b logfile.Block, mem memory.Allocator, want *arrow.Schema) ([]testrows.Row, error) {
	s, err := logfile.ParseSchema(b.Header[logfile.Schema])
	if err != nil {
		return nil, err
	}
	decoder := s.NewDecoder(want)
	if err := b.EachRecord(64, decoder.Add); err != nil {
		return nil, err
	}
	batch := decoder.Batch(mem)
	defer batch.Release()
	return testrows.FromBatch(batch), nil
}

// randomBlock logs a slice of a batch, so that its arrays have offsets.
func randomBlock(seed uint64, n int) (file []byte, all *arrow.Schema, rows []testrows.Row) {
	rng := testrows.Rand(seed)
	table := must(schema.FromArrow("t", testrows.Schema(rng, 6)))
	rows = testrows.Rows(rng, table.WithMeta(), n+3)
	batch := testrows.Batch(memory.DefaultAllocator, table.WithMeta(), rows)
	batch = batch.NewSlice(3, batch.NumRows())
	file = must(must(logfile.SchemaOf(table)).AppendRows(nil, logfile.Origin{Instant: "1"}, batch))
	return file, table.WithMeta(), rows[3:]
}

func TestATablesOwnSchemaIsWhatAReaderParses(t *testing.T) {
	for seed := range uint64(60) {
		own := must(logfile.SchemaOf(must(schema.FromArrow("t", testrows.Schema(testrows.Rand(seed), 6)))))
		if !reflect.DeepEqual(own, must(logfile.ParseSchema(own.Text()))) {
			t.Errorf("seed %d: the schemas of %s differ", seed, own.Text())
		}
	}
}

func TestRowsOfEveryTypeComeBack(t *testing.T) {
	for seed := range uint64(60) {
		file, all, rows := randomBlock(seed, 40)
		block := must(read(file))[0]
		mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
		if diff := testrows.Diff(must(decodeBlock(block, mem, all)), rows); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
		column := int(seed) % all.NumFields()
		for i := range rows {
			rows[i] = rows[i][column : column+1]
		}
		one := arrow.NewSchema([]arrow.Field{all.Field(column)}, nil)
		if diff := testrows.Diff(must(decodeBlock(block, mem, one)), rows); diff != "" {
			t.Fatalf("seed %d, one column: %s", seed, diff)
		}
		mem.AssertSize(t, 0)

		// Another implementation must find the same ends of the rows.
		other := must(avro.Parse(block.Header[logfile.Schema]))
		must(0, block.EachRecord(64, func(record []byte) error {
			var row any
			if rest := must(other.Decode(record, &row)); len(rest) > 0 {
				t.Fatalf("seed %d: %d bytes are left of a row", seed, len(rest))
			}
			return nil
		}))
	}
}

func TestSpellingsThatOnlyOthersWrite(t *testing.T) {
	const text = `{"type":"record","name":"r","fields":[
		{"name":"nullLast","type":["int","null"]},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"suit","type":{"type":"enum","name":"e","symbols":["a","b"]}},
		{"name":"again","type":"e"},
		{"name":"raw","type":{"type":"fixed","name":"f","size":2}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
		{"name":"runs","type":{"type":"array","items":"int"}}]}`
	// The array has a run of one with its size, and then a plain run.
	record := must(hex.DecodeString("02" + "06" + "02" + "00" + "abcd" + "02fe" + "010208" + "020a" + "00"))
	block := blockOf(logfile.AvroBlock, logfile.Header{logfile.Schema: text}, logfile.AvroContent(3, [][]byte{record}))
	got := must(decodeBlock(block, memory.DefaultAllocator, must(schema.FromAvro(text)).Arrow()))
	want := testrows.Row{
		nil, arrow.Timestamp(3000), "b", "a", []byte{0xab, 0xcd}, decimal128.FromI64(-2), []any{int32(4), int32(5)},
	}
	if diff := testrows.Diff(got, []testrows.Row{want}); diff != "" {
		t.Error(diff)
	}
}

func TestPositions(t *testing.T) {
	// As Java writes them.
	two := logfile.AppendDeletes(nil, logfile.Origin{Positions: []int32{0, 1}}, "p", [][]byte{{'a'}, {'b'}})
	if got := must(read(two))[0].Header[logfile.Positions]; got != "AQAAAAAAAAAAAAAAOjAAAAEAAAAAAAEAEAAAAAAAAQA=" {
		t.Errorf("rows 0 and 1 are %s", got)
	}
	var positions []int32
	for i := range int32(9000) {
		positions = append(positions, i*i/64+i)
	}
	for _, some := range [][]int32{positions, positions[:1], sequence(4096), sequence(4097)} {
		keys := slices.Repeat([][]byte{{'k'}}, len(some))
		origin := logfile.Origin{Instant: "2", Base: "1", Positions: some}
		block := must(read(logfile.AppendDeletes(nil, origin, "p", keys)))[0]
		got := must(block.AppendPositions(nil))
		if !block.HasPositionsIn("1") || block.HasPositionsIn("0") || !slices.Equal(got, some) {
			t.Errorf("%d positions do not come back", len(some))
		}
	}
	unsorted := logfile.Origin{Instant: "2", Base: "1", Positions: []int32{2, 1}}
	if must(read(logfile.AppendDeletes(nil, unsorted, "p", [][]byte{{'a'}, {'b'}})))[0].HasPositionsIn("1") {
		t.Error("positions that descend were written")
	}
}

func sequence(n int32) (positions []int32) {
	for i := range n {
		positions = append(positions, 70000+3*i)
	}
	return positions
}

func TestDeletes(t *testing.T) {
	content := must(must(read(logfile.AppendDeletes(nil, logfile.Origin{}, "a", [][]byte{[]byte("k3")})))[0].Bytes())
	if got := hex.EncodeToString(content); got != "000000030000000b"+"0202046b33020261040000" {
		t.Errorf("a delete is %s, which is not how Spark spells it", got)
	}
	for value, want := range map[string]string{
		"00": "[]", "0400": "[]", "0600": "[0]", "0414": "[10]", "1014": "[10]", "1614": "[10]", "0201": "[true]",
		"080000c03f": "[1.5]", "0a000000000000f83f": "[1.5]", "0e027a": "[[122]]", "1204ff00": "[-256]",
		"18020406140e027a00": "[10 [122]]", "180202040000": "[0]",
	} {
		content := must(hex.DecodeString("0000000300000000" + "0202026b00" + value + "00"))
		var got string
		err := blockOf(logfile.DeleteBlock, nil, content).EachDelete(func(d logfile.Delete) error {
			got = fmt.Sprint(d.Ordering)
			return nil
		})
		if err != nil || got != want {
			t.Errorf("%s is %s, %v; want %s", value, got, err, want)
		}
	}
	kryo := blockOf(logfile.DeleteBlock, nil, []byte{0, 0, 0, 2, 0, 0, 0, 1, 0})
	if err := kryo.EachDelete(nil); !errors.Is(err, logfile.ErrUnsupported) {
		t.Errorf("deletes of version 2 give %v", err)
	}
}

func TestNoFlippedBitChangesARow(t *testing.T) {
	file, all, rows := randomBlock(1, 3)
	for at := range file {
		damaged := bytes.Clone(file)
		damaged[at] ^= 1 << (at % 8)
		blocks, err := read(damaged)
		if err != nil {
			continue
		}
		// Only the seal's own name can change unnoticed.
		got, err := decodeBlock(blocks[0], memory.DefaultAllocator, all)
		if err == nil && testrows.Diff(got, rows) != "" {
			t.Fatalf("a bit of byte %d changed the rows", at)
		}
	}
}

func FuzzContent(f *testing.F) {
	for seed := range uint64(4) {
		file, _, _ := randomBlock(seed, 2)
		block := must(read(file))[0]
		f.Add(block.Header[logfile.Schema], must(block.Bytes()))
	}
	deletes := must(read(logfile.AppendDeletes(nil, logfile.Origin{Positions: []int32{3}}, "a", [][]byte{{'k'}})))[0]
	f.Add(deletes.Header[logfile.Positions], must(deletes.Bytes()))
	f.Fuzz(func(t *testing.T, text string, content []byte) {
		block := blockOf(logfile.AvroBlock, logfile.Header{logfile.Schema: text, logfile.Positions: text}, content)
		err := block.EachDelete(func(logfile.Delete) error { return nil })
		if err != nil && !errors.Is(err, logfile.ErrDamaged) && !errors.Is(err, logfile.ErrUnsupported) {
			t.Fatal(err)
		}
		if positions, err := block.AppendPositions(nil); err == nil && !slices.IsSorted(positions) {
			t.Fatal(positions)
		}
		if table, err := schema.FromAvro(text); err == nil {
			_, _ = decodeBlock(block, memory.DefaultAllocator, table.WithMeta()) // it must only not panic
		}
	})
}
