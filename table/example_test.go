package table_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/table"
)

var (
	rideSchema = arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.BinaryTypes.String},
		{Name: "ts", Type: arrow.PrimitiveTypes.Int64},
		{Name: "city", Type: arrow.BinaryTypes.String, Nullable: true},
	}, nil)
	rideConfig = table.Config{Key: []string{"id"}, OrderBy: []string{"ts"}, PartitionBy: []string{"city"}}
)

// ridesOf reads JSON objects as rows.
func ridesOf(objects ...string) array.RecordReader {
	return array.NewJSONReader(strings.NewReader(strings.Join(objects, "\n")), rideSchema)
}

// ridesTable returns a table that holds a in Lima and b in Oslo, and a function
// that prints and closes it.
func ridesTable() (t *table.Table, finish func()) {
	ctx := context.Background()
	t = orExit(table.Create(ctx, "mem://"+uuid.NewString(), rideSchema, rideConfig, nil))
	orExit(t.Upsert(ctx, ridesOf(`{"id":"a","ts":5,"city":"Lima"}`, `{"id":"b","ts":5,"city":"Oslo"}`), nil))
	return t, func() {
		rows := orExit(t.Scan(ctx, nil))
		var lines []string
		for rows.Next() {
			batch := rows.RecordBatch()
			for i := range int(batch.NumRows()) {
				lines = append(lines, batch.Column(0).ValueStr(i)+" "+batch.Column(1).ValueStr(i)+" "+batch.Column(2).ValueStr(i))
			}
		}
		slices.Sort(lines)
		fmt.Println(orExit(strings.Join(lines, "\n"), rows.Err()))
		rows.Release()
		orExit(t, t.Close())
	}
}

func ExampleUpsert() {
	rows := ridesOf(`{"id":"a","ts":1,"city":"Lima"}`, `{"id":"a","ts":2,"city":"Oslo"}`)
	defer rows.Release()
	result := orExit(table.Upsert(context.Background(), "mem://"+uuid.NewString(), rows, rideConfig, nil))
	fmt.Println(result.Inserted, "inserted,", result.Repeated, "repeated")
	// Output: 1 inserted, 1 repeated
}

func ExampleWrite() {
	ctx, rows := context.Background(), ridesOf(`{"id":"a","ts":1,"city":"Lima"}`)
	defer rows.Release()
	result := orExit(table.Write(ctx, "mem://dry-run", rideSchema, rideConfig, nil, func(t *table.Table) (*table.Result, error) {
		return t.Upsert(ctx, rows, &table.WriteOptions{DryRun: true})
	}))
	_, err := table.Open(ctx, "mem://dry-run", nil)
	fmt.Println(result.Plan[0].Partition, errors.Is(err, table.ErrNotFound))
	// Output: city=Lima true
}

func ExampleTable_Verify() {
	t, finish := ridesTable()
	defer finish()
	fmt.Println(t.Verify(context.Background()))
	// Output:
	// <nil>
	// a 5 Lima
	// b 5 Oslo
}

func ExampleCreate() {
	options := &table.Options{Compression: "snappy", Budget: memory.NewBudget(256 << 20)}
	t := orExit(table.Create(context.Background(), "mem://"+uuid.NewString(), rideSchema, rideConfig, options))
	fmt.Println(t.Config().Version, t.Schema().NumFields(), t.Close())
	// Output: 9 3 <nil>
}

func ExampleOpen() {
	_, err := table.Open(context.Background(), "mem://nothing-here", nil)
	fmt.Println(errors.Is(err, table.ErrNotFound))
	// Output: true
}

func ExampleOpenOrCreate() {
	t := orExit(table.OpenOrCreate(context.Background(), "mem://rides-at-start-up", rideSchema, rideConfig, nil))
	fmt.Println(t.Config().Key, t.Close())
	// Output: [id] <nil>
}

func ExampleTable_Upsert() {
	t, finish := ridesTable()
	defer finish()
	result := orExit(t.Upsert(context.Background(), ridesOf(`{"id":"a","ts":6,"city":"Oslo"}`, `{"id":"b","ts":4,"city":"Lima"}`), nil))
	fmt.Println(result.Updated, "updated,", result.Late, "late")
	// Output:
	// 1 updated, 1 late
	// a 6 Oslo
	// b 5 Oslo
}

func ExampleTable_Upsert_partial() {
	t, finish := ridesTable()
	defer finish()
	orExit(t.Upsert(context.Background(), ridesOf(`{"id":"a","ts":6}`), &table.WriteOptions{Partial: true}))
	// Output:
	// a 6 Lima
	// b 5 Oslo
}

func ExampleTable_UpsertStreams() {
	t, finish := ridesTable()
	defer finish()
	streams := []array.RecordReader{ridesOf(`{"id":"a","ts":6,"city":"Pune"}`), ridesOf(`{"id":"a","ts":6,"city":"Oslo"}`)}
	orExit(t.UpsertStreams(context.Background(), streams, nil))
	// Output:
	// a 6 Oslo
	// b 5 Oslo
}

func ExampleTable_Delete() {
	t, finish := ridesTable()
	defer finish()
	orExit(t.Delete(context.Background(), ridesOf(`{"id":"a","ts":5}`), nil))
	// Output: b 5 Oslo
}

func ExampleTable_DeleteStreams() {
	t, finish := ridesTable()
	defer finish()
	orExit(t.DeleteStreams(context.Background(), []array.RecordReader{ridesOf(`{"id":"a","ts":4}`), ridesOf(`{"id":"b","ts":5}`)}, nil))
	// Output: a 5 Lima
}

func ExampleTable_Insert() {
	t, finish := ridesTable()
	defer finish()
	orExit(t.Insert(context.Background(), []array.RecordReader{ridesOf(`{"id":"c","ts":1,"city":"Lima"}`)}, nil))
	// Output:
	// a 5 Lima
	// b 5 Oslo
	// c 1 Lima
}

func ExampleTable_Overwrite() {
	t, finish := ridesTable()
	defer finish()
	orExit(t.Overwrite(context.Background(), []array.RecordReader{ridesOf(`{"id":"c","ts":1,"city":"Lima"}`)}, nil))
	// Output: c 1 Lima
}

func ExampleTable_OverwritePartitions() {
	t, finish := ridesTable()
	defer finish()
	orExit(t.OverwritePartitions(context.Background(), []array.RecordReader{ridesOf(`{"id":"c","ts":1,"city":"Lima"}`)}, nil))
	// Output:
	// b 5 Oslo
	// c 1 Lima
}

func ExampleTable_DropPartitions() {
	t, finish := ridesTable()
	defer finish()
	orExit(t.DropPartitions(context.Background(), []string{"city=Lima"}, nil))
	// Output: b 5 Oslo
}

func ExampleTable_Compact() {
	t, finish := ridesTable()
	defer finish()
	orExit(t.Insert(context.Background(), []array.RecordReader{ridesOf(`{"id":"c","ts":1,"city":"Lima"}`)}, nil))
	result := orExit(t.Compact(context.Background(), nil))
	fmt.Println(result.Replaced, "files became", result.Files)
	// Output:
	// 2 files became 1
	// a 5 Lima
	// b 5 Oslo
	// c 1 Lima
}

func ExampleBatchNumber() {
	t, finish := ridesTable()
	defer finish()
	ctx, once := context.Background(), &table.WriteOptions{Checkpoint: table.BatchNumber("feed", 7)}
	orExit(t.Delete(ctx, ridesOf(`{"id":"a","ts":5}`), once))
	again := orExit(t.Delete(ctx, ridesOf(`{"id":"b","ts":5}`), once))
	fmt.Println("replayed:", again.Replayed, "at", orExit(t.Checkpoint(ctx, "feed")))
	// Output:
	// replayed: true at 7
	// b 5 Oslo
}
