package fileview

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

var must = storetest.Must

// manyEntries has three groups in each partition, so that some partitions span two blocks.
func manyEntries(count int) (entries []entry) {
	for i := range count {
		g := Group{Partition: fmt.Sprintf("p%05d", i/3), ID: fmt.Sprintf("%036d", i)}
		e := entry{File: NewFile(g, "20300101000000000", "")}
		e.Size = int64(i)
		e.Keys = KeyRange{Min: "a", Max: "b"}
		if i%7 == 0 {
			e = removal(g)
		}
		entries = append(entries, e)
	}
	return entries
}

func TestARunIsReadOnlyWhereItIsNeeded(t *testing.T) {
	entries := manyEntries(10 * blockEntries)
	written, data, err := encodeRun("run", entries)
	must(t, err)
	s := storetest.Wrap(store.NewMemory(nil), storetest.Options{Remote: true})
	must(t, s.Put(t.Context(), "run", data))
	r := &run{runInfo: written.runInfo}
	for _, c := range []struct {
		partitions []string
		maxBytes   int
	}{
		{[]string{"absent", "p00170"}, len(data) / 4},
		{[]string{"p00170"}, 0},
		{nil, len(data)},
	} {
		s.Reset()
		got, err := r.read(t.Context(), s, c.partitions)
		must(t, err)
		if !slices.Equal(got, within(entries, c.partitions)) || s.Stats().BytesRead > int64(c.maxBytes) {
			t.Errorf("%v: %d entries from %d of %d bytes", c.partitions, len(got), s.Stats().BytesRead, len(data))
		}
	}
}

func TestEveryDamagedByteOfARunIsNoticed(t *testing.T) {
	written, data, err := encodeRun("run", manyEntries(3))
	must(t, err)
	s := store.NewMemory(nil)
	for i := range data {
		flipped := bytes.Clone(data)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, data[:i]} {
			must(t, s.Put(t.Context(), "run", damaged))
			_, err := (&run{runInfo: written.runInfo}).read(t.Context(), s, nil)
			storetest.WantError(t, err, ErrMissingFile)
		}
	}
}

// FuzzBlock gives the decoder what the checksum would let through.
func FuzzBlock(f *testing.F) {
	written, data, err := encodeRun("run", manyEntries(9))
	must(f, err)
	f.Add(data[:written.Index.Offset])
	f.Fuzz(func(t *testing.T, data []byte) {
		var block recordArray
		at := extent{Length: int64(len(data)), Checksum: int64(crc32.ChecksumIEEE(data))}
		if readPart(bytes.NewReader(data), at, blockSchema, &block) != nil {
			return
		}
		entries, err := fromRecords(block.Items)
		if err != nil {
			return
		}
		again, err := fromRecords(toRecords(entries))
		if err != nil || !slices.Equal(again, entries) {
			t.Errorf("%v comes back as %v, %v", entries, again, err)
		}
	})
}
