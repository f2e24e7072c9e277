// Freeze writes small tables with the Weir of the current directory, so that
// later versions can be tested against them. Run it in a checkout of a release:
//
//	go run path/to/freeze.go path/to/testdata/weir/RELEASE
//
// Each zip holds one table in table/, and what it must read as in expected.json.
// Never write a release's tables again with a later version.
package main

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

type row struct {
	ID   string `json:"id"`
	TS   int64  `json:"ts"`
	Zone string `json:"zone"`
	V    string `json:"v"`
}

type expected struct {
	Rows          []row  `json:"rows"`
	Savepoint     string `json:"savepoint"`
	SavepointRows []row  `json:"savepoint_rows"`
	// The checkpoints are those named "feed".
	Checkpoint          string `json:"checkpoint"`
	SavepointCheckpoint string `json:"savepoint_checkpoint"`
}

var schema = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "ts", Type: arrow.PrimitiveTypes.Int64, Nullable: true},
	{Name: "zone", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "v", Type: arrow.BinaryTypes.String, Nullable: true},
}, nil)

// history writes to a table and to a model of it.
type history struct {
	table *table.Table
	model map[string]row
	batch int64
}

func main() {
	check(os.MkdirAll(os.Args[1], 0o777))
	for _, version := range []int{6, 8, 9} {
		freeze(filepath.Join(os.Args[1], fmt.Sprintf("v%d.zip", version)), version)
	}
}

func freeze(path string, version int) {
	ctx := context.Background()
	var ticks atomic.Int64
	now := func() time.Time {
		return time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(ticks.Add(1)) * time.Second)
	}
	objects := store.NewMemory(now)
	config := table.Config{
		Name: "frozen", Key: []string{"id"}, OrderBy: []string{"ts"}, PartitionBy: []string{"zone"}, Version: version,
	}
	keep := &table.Retention{Commits: 3, Age: 1500 * time.Millisecond}
	options := &table.Options{Store: objects, Now: now, Retention: keep, ManualUpkeep: true}
	h := history{table: must(table.Create(ctx, "", schema, config, options)), model: map[string]row{}}

	// No later commit touches "cold", so only the archive says that its file is committed.
	h.upsert(ctx, row{ID: "old-1", TS: 1, Zone: "cold", V: "é"}, row{ID: "old-2", TS: 1, Zone: "cold"})
	h.upsert(ctx, row{ID: "dropped", TS: 1, Zone: "gone"})
	must(h.table.DropPartitions(ctx, []string{"zone=gone"}, nil))
	delete(h.model, "dropped")
	for n := range 40 {
		h.change(ctx, n)
	}
	must(h.table.Clean(ctx, nil))
	if must(h.table.Archive(ctx)) == 0 {
		log.Fatal("nothing was archived")
	}

	var want expected
	want.Savepoint = must(h.table.Savepoint(ctx, "", "frozen"))
	want.SavepointRows, want.SavepointCheckpoint = h.rows(), strconv.FormatInt(h.batch, 10)
	for n := 40; n < 46; n++ {
		h.change(ctx, n)
	}
	must(h.table.Clean(ctx, nil))
	want.Rows, want.Checkpoint = h.rows(), strconv.FormatInt(h.batch, 10)
	check(h.table.Verify(ctx))
	check(h.table.Close())

	files := map[string][]byte{"expected.json": must(json.MarshalIndent(want, "", " "))}
	for _, entry := range must(objects.Walk(ctx, "")) {
		files["table/"+entry.Name] = must(objects.Get(ctx, entry.Name))
	}
	writeZip(path, files)
}

// change inserts, updates or moves one row, and now and then deletes another.
func (h *history) change(ctx context.Context, n int) {
	zone := []string{"north", "a/b c"}[n/3%2]
	h.upsert(ctx, row{ID: fmt.Sprint("k", n%7), TS: int64(n), Zone: zone, V: fmt.Sprint("v", n)})
	if n%9 == 8 {
		victim := h.model[fmt.Sprint("k", (n-1)%7)]
		must(h.table.Delete(ctx, reader(victim), nil))
		delete(h.model, victim.ID)
	}
}

func (h *history) upsert(ctx context.Context, rows ...row) {
	h.batch++
	must(h.table.Upsert(ctx, reader(rows...), &table.WriteOptions{Checkpoint: table.BatchNumber("feed", h.batch)}))
	for _, r := range rows {
		h.model[r.ID] = r
	}
}

func (h *history) rows() (rows []row) {
	for _, id := range slices.Sorted(maps.Keys(h.model)) {
		rows = append(rows, h.model[id])
	}
	return rows
}

func reader(rows ...row) array.RecordReader {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, bytes.NewReader(must(json.Marshal(rows))))
	check(err)
	return must(array.NewRecordReader(schema, []arrow.RecordBatch{batch}))
}

func writeZip(path string, files map[string][]byte) {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(must(archive.Create(name)).Write(files[name]))
	}
	check(archive.Close())
	check(os.WriteFile(path, buffer.Bytes(), 0o666))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
