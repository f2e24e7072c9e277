package write_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/keyindex"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// countingStore counts the bytes that are read from files, whatever has been announced.
type countingStore struct {
	store.Store
	bytes atomic.Int64
}

type countedFile struct {
	store.File
	bytes *atomic.Int64
}

func (s *countingStore) Open(ctx context.Context, name string, size int64) (store.File, error) {
	file, err := s.Store.Open(ctx, name, size)
	return countedFile{file, &s.bytes}, err
}

func (f countedFile) ReadAt(buf []byte, offset int64) (int, error) {
	f.bytes.Add(int64(len(buf)))
	return f.File.ReadAt(buf, offset)
}

// updateAfresh updates one row as a new process would, and returns the bytes that its
// look-up read.
func (f *fixture) updateAfresh(id int) int64 {
	counted := &countingStore{Store: f.options.Store}
	options := f.options
	options.Store = counted
	opened, err := table.Open(f.t.Context(), "", &options)
	must(f.t, err)
	defer func() { must(f.t, opened.Close()) }()
	rows := reader([]row{change(id, 9, "north")}, 0, 1, 2, 3, 4)
	result, err := opened.Upsert(f.t.Context(), rows, &table.WriteOptions{DryRun: true})
	must(f.t, err)
	if result.Updated != 1 {
		f.t.Fatalf("key %d was not found", id)
	}
	return counted.bytes.Load()
}

// damageKeyIndexes changes the last byte of each, and returns their number.
func (f *fixture) damageKeyIndexes() (damaged int) {
	ctx, st := f.t.Context(), f.options.Store
	entries, err := st.Walk(ctx, "")
	must(f.t, err)
	for _, e := range entries {
		if !strings.HasSuffix(e.Name, ".parquet") || strings.HasPrefix(e.Name, ".hoodie") {
			continue
		}
		data, err := st.Get(ctx, e.Name)
		must(f.t, err)
		footer, err := encode.OpenFile(bytes.NewReader(data), e.Size)
		must(f.t, err)
		if _, ok := keyindex.PlaceIn(footer); ok {
			data[footer.MetadataStart-1] ^= 1
			must(f.t, st.Put(ctx, e.Name, data))
			damaged++
		}
	}
	return damaged
}

func TestTheKeyIndexFollowsEditsAndIsSafeToLose(t *testing.T) {
	for _, kind := range []table.Type{table.CopyOnWrite, table.MergeOnRead} {
		t.Run(fmt.Sprint(kind), func(t *testing.T) {
			options := table.Options{FileBytes: 256 << 10, PageBytes: 4 << 10, Compression: "none"}
			f := create(t, table.Config{Type: kind}, options)
			f.upsert(changes(0, 30_000, 1)...)
			f.delete(changes(0, 700, 0)...)     // rows move
			f.upsert(changes(1000, 1100, 2)...) // the index is copied
			_, err := f.Compact(t.Context(), nil)
			must(t, err)
			must(t, f.Verify(t.Context()))
			for id := 700; id < 30_000; id += 601 {
				f.updateAfresh(id)
			}

			indexed := f.updateAfresh(5000)
			if f.damageKeyIndexes() == 0 {
				t.Fatal("no file has an index")
			}
			if searched := f.updateAfresh(5000); searched < indexed+20<<10 {
				t.Errorf("a look-up reads %d bytes with the index, and %d without", indexed, searched)
			}
		})
	}
}

func TestATableOfOneLargeFileHasAKeyIndex(t *testing.T) {
	f := create(t, table.Config{}, table.Options{FileBytes: 4 << 20, PageBytes: 4 << 10, Compression: "none"})
	f.upsert(changes(0, 30_000, 1)...)
	if indexed := f.damageKeyIndexes(); indexed != 1 {
		t.Errorf("%d files have an index, want the only one", indexed)
	}
}
