package merge

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/write/internal/index"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
	"github.com/weirlake/weir/write/internal/pool"
	"github.com/weirlake/weir/write/internal/prepare"
	"github.com/weirlake/weir/write/internal/stagetest"
	"github.com/weirlake/weir/write/internal/verdict"
)

type namer struct{}

func (namer) Mark(_ context.Context, targets []fileview.Target) (files []fileview.File, _ error) {
	for _, target := range targets {
		files = append(files, fileview.NewFile(target.Group(), "1", ""))
	}
	return files, nil
}

func TestAWrittenFileIsDescribedAndItsKeysAreFound(t *testing.T) {
	ctx, env, table := t.Context(), stagetest.Env(t, 1<<30), stagetest.Table(t)
	cache := oldfile.NewCache(env.Budget)
	defer cache.Close()
	opener := oldfile.NewOpener(ctx, env, cache)
	defer opener.Close()
	var rows []testrows.Row
	for i := range 400 {
		rows = append(rows, stagetest.Change(fmt.Sprintf("k%03d", i), i-100, "n", 7, false))
	}
	in, err := prepare.Run(ctx, env, &prepare.Request{
		Table: table, Traits: prepare.Traits{LooksUp: true, StoresRows: true},
		Streams: []array.RecordReader{stagetest.Stream(rows...)}, Seed: cache.Seed,
	})
	storetest.Must(t, err)
	defer in.Close()
	planned, err := plan.Make(ctx, env, plan.Request{
		Rows: in.Rows, Verdicts: verdict.AllInserts(env), Sizes: stagetest.Sizes,
	})
	storetest.Must(t, err)
	defer planned.Close()
	sink := &BaseFiles{Env: env, Plan: planned, Sizes: stagetest.Sizes, Opener: opener}
	defer sink.Close()
	written, err := Run(ctx, env, Request{
		Tasks: planned.Tasks, Marker: namer{}, Sink: sink, Pool: pool.New(1, 1, false),
	})
	storetest.Must(t, err)

	file, ts := written[0].File, written[0].Columns[layout.MetaColumns+1]
	if len(planned.Tasks[0].RowGroups) < 2 || file.Rows != 400 ||
		file.Keys != (fileview.KeyRange{Min: "k000", Max: "k399"}) {
		t.Fatalf("%+v", file)
	}
	low, high := int64(binary.LittleEndian.Uint64(ts.Min)), int64(binary.LittleEndian.Uint64(ts.Max))
	if low != -100 || high != 299 || ts.Values != 400 || ts.Nulls != 0 || !ts.MinExact || ts.Path[0] != "ts" {
		t.Fatalf("%+v", ts)
	}

	// The second file does not exist, and its key range spares the index a look.
	far := fileview.File{Name: "far", Size: 1 << 20, Keys: fileview.KeyRange{Min: "x", Max: "y"}}
	found := spill.NewSpool(env.Budget, nil)
	defer found.Close()
	_, err = index.BaseFiles{Env: env, Table: table, Sizes: stagetest.Sizes, Opener: opener}.Lookup(ctx, index.Query{
		Slices:     []fileview.Slice{{Group: file.Group(), Base: &file}, {Base: &far}},
		Partitions: []int32{0, 0}, Hasher: in.Hasher, Keys: in.Keys, Count: 400,
	}, found)
	storetest.Must(t, err)
	count := 0
	storetest.Must(t, keyed.Each(found, 0, keyed.Buckets, func(k keyed.Spooled) {
		count++
		if string(k.Key()) != fmt.Sprintf("k%03d", k.Row()) {
			t.Errorf("%s is at row %d", k.Key(), k.Row())
		}
	}))
	if count != 400 {
		t.Fatalf("%d keys were found", count)
	}
}
