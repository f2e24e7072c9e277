// Command demo loads a table, upserts into it and prints it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/csv"

	"github.com/weirlake/weir/table"
)

var rides = arrow.NewSchema([]arrow.Field{
	{Name: "id", Type: arrow.BinaryTypes.String},
	{Name: "ts", Type: arrow.PrimitiveTypes.Int64},
	{Name: "city", Type: arrow.BinaryTypes.String},
	{Name: "fare", Type: arrow.PrimitiveTypes.Float64},
}, nil)

const (
	load = `{"id": "a", "ts": 1, "city": "Lima", "fare": 12.5}
		{"id": "b", "ts": 5, "city": "Oslo", "fare": 31}
		{"id": "c", "ts": 1, "city": "Oslo", "fare": 8}`
	// a moves to another partition, b is late and d is new.
	changes = `{"id": "a", "ts": 2, "city": "Oslo", "fare": 14}
		{"id": "b", "ts": 3, "city": "Oslo", "fare": 0}
		{"id": "d", "ts": 2, "city": "Lima", "fare": 22}`
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "rides")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	config := table.Config{Key: []string{"id"}, OrderBy: []string{"ts"}, PartitionBy: []string{"city"}}
	for _, text := range []string{load, changes} {
		rows := array.NewJSONReader(strings.NewReader(text), rides)
		result, err := table.Upsert(ctx, dir, rows, config, nil)
		rows.Release()
		if err != nil {
			return err
		}
		fmt.Printf("commit %s: %d inserted, %d updated, %d late\n",
			result.Instant, result.Inserted, result.Updated, result.Late)
	}
	return printTable(ctx, dir)
}

func printTable(ctx context.Context, url string) error {
	t, err := table.Open(ctx, url, nil)
	if err != nil {
		return err
	}
	defer func() { _ = t.Close() }()
	rows, err := t.Scan(ctx, nil)
	if err != nil {
		return err
	}
	defer rows.Release()
	out := csv.NewWriter(os.Stdout, rows.Schema(), csv.WithHeader(true), csv.WithComma('\t'))
	for rows.Next() {
		if err := out.Write(rows.RecordBatch()); err != nil {
			return err
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	return out.Flush()
}
