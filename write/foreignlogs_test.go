package write_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/write"
	"github.com/weirlake/weir/write/internal/stagetest"
)

// bareTable is files without a timeline, so that a test can add logs as other engines write them.
type bareTable struct {
	t       *testing.T
	writer  *write.Writer
	layout  *write.Layout
	slices  map[fileview.Group]fileview.Slice
	instant int
}

func newBareTable(t *testing.T) *bareTable {
	env, table, sizes := stagetest.Env(t, 1<<30), stagetest.Table(t), stagetest.Sizes
	table.Properties.SetMergeOnRead(true)
	layout, err := write.NewLayout(table.Properties, table.Schema, table.Keys)
	must(t, err)
	writer := &write.Writer{
		Store: env.Store, Budget: env.Budget, Allocator: env.Allocator, TempDir: env.TempDir, MinTasks: 1, MaxTasks: 1,
		Encoding: sizes.Encoding, FileBytes: sizes.FileBytes, RowGroupBytes: sizes.RowGroupBytes,
	}
	t.Cleanup(writer.Open().Close)
	return &bareTable{t: t, writer: writer, layout: layout, slices: map[fileview.Group]fileview.Slice{}}
}

func (b *bareTable) nextInstant() string {
	b.instant++
	return fmt.Sprintf("%017d", b.instant)
}

func (b *bareTable) Mark(_ context.Context, targets []fileview.Target) (files []fileview.File, _ error) {
	instant := b.nextInstant()
	for _, target := range targets {
		name := fileview.NewFile
		if target.Log {
			name = fileview.NewLog
		}
		files = append(files, name(target.Group(), instant, ""))
	}
	return files, nil
}

func (b *bareTable) add(f fileview.File) {
	slice := fileview.Slice{Group: f.Group(), Base: &f}
	if f.IsLog() {
		slice.Base, slice.Logs = b.slices[f.Group()].Base, append(b.slices[f.Group()].Logs, f)
	}
	b.slices[f.Group()] = slice
}

func (b *bareTable) commit(written []fileview.Written, err error) {
	must(b.t, err)
	for _, w := range written {
		b.add(w.File)
	}
}

func (b *bareTable) live() []fileview.Slice {
	byName := func(x, y fileview.Slice) int { return fileview.Compare(x.Files()[0], y.Files()[0]) }
	return slices.SortedFunc(maps.Values(b.slices), byName)
}

func (b *bareTable) upsert(rows ...row) write.Counts {
	ctx := b.t.Context()
	in, err := b.writer.Prepare(ctx, &write.Request{
		Layout: b.layout, Traits: write.Traits{LooksUp: true, StoresRows: true}, Partial: true,
		Streams: []array.RecordReader{stagetest.Stream(rows...)}, Meter: new(write.Meter),
	})
	must(b.t, err)
	defer in.Close()
	located, err := in.Locate(ctx, b.live(), nil)
	must(b.t, err)
	defer located.Close()
	plan, err := located.Plan(ctx, write.PlanOptions{Logs: true, Seed: [16]byte{byte(b.instant)}})
	must(b.t, err)
	defer plan.Close()
	b.commit(plan.Merge(ctx, b))
	return located.Counts
}

// log adds a block without positions. Its rows have the first columns of the table,
// and the block is partial unless those are all.
func (b *bareTable) log(g fileview.Group, rows ...row) {
	instant := b.nextInstant()
	columns, err := schema.FromArrow("t", arrow.NewSchema(stagetest.Columns.Fields()[:len(rows[0])], nil))
	must(b.t, err)
	encoder, err := logfile.SchemaOf(columns)
	must(b.t, err)
	for i, r := range rows {
		rows[i] = append(row{instant, fmt.Sprint(instant, "_0_", i), r[0], g.Partition, g.ID}, r...)
	}
	batch := testrows.Batch(arrowmemory.DefaultAllocator, columns.WithMeta(), rows)
	sealed, err := encoder.AppendRows(nil, logfile.Origin{Instant: instant}, batch)
	must(b.t, err)
	blocks, err := logfile.ReadBlocks(bytes.NewReader(sealed), int64(len(sealed)))
	must(b.t, err)
	content, err := blocks[0].Bytes()
	must(b.t, err)
	header := logfile.Header{logfile.InstantTime: instant, logfile.Schema: encoder.Text()}
	if columns.Arrow().NumFields() < stagetest.Columns.NumFields() {
		header[logfile.IsPartial] = "true"
	}
	data := logfile.AppendBlock(nil, logfile.AvroBlock, header, content)
	f := fileview.NewLog(g, instant, "")
	f.Size = int64(len(data))
	must(b.t, b.writer.Store.Put(b.t.Context(), f.Path(), data))
	b.add(f)
}

// wantInBaseFiles folds the logs in, and compares the rows.
func (b *bareTable) wantInBaseFiles(want []row) {
	b.t.Helper()
	ctx := b.t.Context()
	b.commit(b.writer.Rewrite(ctx, b.layout, nil, b.live(), b, new(write.Meter)))
	scanned, err := scan.New(ctx, b.writer.Store, b.live(), b.layout.Schema.Arrow(), scan.Options{})
	must(b.t, err)
	got, err := testrows.ReadAll(scanned)
	must(b.t, err)
	if diff := testrows.DiffSets(got, want); diff != "" {
		b.t.Fatal(diff)
	}
}

func TestOtherEnginesLogsAreLookedThroughAndFoldedIn(t *testing.T) {
	stored := func(id string, ts int, zone string, v int) row { return row{id, int64(ts), zone, int64(v)} }
	for _, upserts := range []bool{false, true} {
		b, want := newBareTable(t), map[string]row{}
		var load []row
		for i := range 300 {
			id := fmt.Sprint("k", i)
			load, want[id] = append(load, stagetest.Change(id, 10, "n", i, false)), stored(id, 10, "n", i)
		}
		b.upsert(load...)
		group, logsOnly := b.live()[0].Group, fileview.Group{Partition: "n", ID: "logs-only"}
		b.log(group, stored("k1", 5, "n", -1), stored("k2", 20, "n", -2))
		b.log(group, stored("new1", 1, "n", -3), stored("new2", 1, "n", -4), stored("new3", 1, "n", -5))
		b.log(group, row{"k2", int64(21)}, row{"k250", int64(30)})
		b.log(logsOnly, stored("far1", 1, "n", -6), stored("far2", 1, "n", -7))
		for _, r := range []row{
			stored("k2", 21, "n", -2), stored("k250", 30, "n", 250),
			stored("new1", 1, "n", -3), stored("new2", 1, "n", -4), stored("new3", 1, "n", -5),
			stored("far1", 1, "n", -6), stored("far2", 1, "n", -7),
		} {
			want[r[0].(string)] = r
		}
		if upserts {
			counts := b.upsert(
				stagetest.Change("k1", 7, "n", 0, false), // it beats the logged row, but not the base file's
				stagetest.Change("k2", 20, "n", 0, false),
				stagetest.Change("k250", 31, "s", nil, false),
				stagetest.Change("new1", 2, nil, nil, false),
				stagetest.Change("new2", nil, "n", 0, true),
				stagetest.Change("far1", 2, "n", 8, false))
			if counts != (write.Counts{Updated: 3, Deleted: 1, Late: 2}) {
				t.Errorf("%+v", counts)
			}
			want["k250"], want["new1"] = stored("k250", 31, "s", 250), stored("new1", 2, "n", -3)
			want["far1"] = stored("far1", 2, "n", 8)
			delete(want, "new2")
		}
		b.wantInBaseFiles(slices.Collect(maps.Values(want)))
	}
}
