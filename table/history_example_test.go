package table_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

type Price struct {
	Item, Shop string
	Cents      int
}

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// priceHistory makes a table in which tea costs 100, then 110, then 120.
func priceHistory(url string) (prices *table.Table, instants []string) {
	ctx, cfg := context.Background(), table.Config{Key: []string{"Item"}, PartitionBy: []string{"Shop"}}
	prices = orExit(table.Create(ctx, url, orExit(structs.Schema[Price]()), cfg, nil))
	for _, rows := range [][]Price{
		{{"tea", "north", 100}, {"jam", "south", 300}}, {{"tea", "north", 110}}, {{"tea", "north", 120}},
	} {
		instants = append(instants, orExit(structs.Upsert(ctx, prices, rows, nil)).Instant)
	}
	return prices, instants
}

func printPrices(prices *table.Table, opts table.ScanOptions) {
	for price, err := range structs.Scan[Price](context.Background(), prices, &opts) {
		fmt.Println(orExit(price, err))
	}
}

func ExampleScanOptions() {
	prices, instants := priceHistory("mem://scan-options")
	defer func() { _ = prices.Close() }()

	printPrices(prices, table.ScanOptions{PartitionValues: map[string][]any{"Shop": {"south"}}})
	printPrices(prices, table.ScanOptions{Keys: [][]any{{"tea"}}, AsOf: instants[0]})
	printPrices(prices, table.ScanOptions{Since: instants[0]})
	// Output:
	// {jam south 300}
	// {tea north 100}
	// {tea north 120}
}

func ExampleAt() {
	prices, _ := priceHistory("mem://at")
	defer func() { _ = prices.Close() }()

	printPrices(prices, table.ScanOptions{
		Since: table.At(time.Now().Add(-time.Hour)), Partitions: []string{"Shop=north"},
	})
	// Output: {tea north 120}
}

func ExampleTable_Position() {
	ctx := context.Background()
	prices, _ := priceHistory("mem://position")
	defer func() { _ = prices.Close() }()

	seen := orExit(prices.Position(ctx))
	orExit(structs.Upsert(ctx, prices, []Price{{"jam", "south", 280}}, nil))
	printPrices(prices, table.ScanOptions{Since: seen})
	// Output: {jam south 280}
}

func ExampleTable_Info() {
	prices, _ := priceHistory("mem://info")
	defer func() { _ = prices.Close() }()

	for _, p := range orExit(prices.Info(context.Background())).Partitions {
		fmt.Println(p.Path, "rows:", p.Rows, "files:", len(p.Files))
	}
	// Output:
	// Shop=north rows: 1 files: 1
	// Shop=south rows: 1 files: 1
}

func ExampleTable_Timeline() {
	prices, _ := priceHistory("mem://timeline")
	defer func() { _ = prices.Close() }()

	for _, in := range orExit(prices.Timeline(context.Background(), false)) {
		if in.Files > 0 {
			fmt.Println(in.Operation, in.State, "inserted:", in.Inserted, "updated:", in.Updated)
		}
	}
	// Output:
	// upsert completed inserted: 2 updated: 0
	// upsert completed inserted: 0 updated: 1
	// upsert completed inserted: 0 updated: 1
}

func ExampleTable_Clean() {
	prices, _ := priceHistory("mem://clean")
	defer func() { _ = prices.Close() }()

	cleaned := orExit(prices.Clean(context.Background(), &table.Retention{Commits: 1}))
	fmt.Println("files deleted:", cleaned.Files)
	// Output: files deleted: 1
}

func ExampleTable_Archive() {
	prices, _ := priceHistory("mem://archive")
	defer func() { _ = prices.Close() }()

	fmt.Println("archived from a short timeline:", orExit(prices.Archive(context.Background())))
	// Output: archived from a short timeline: 0
}

func ExampleTable_Rollback() {
	prices, _ := priceHistory("mem://rollback")
	defer func() { _ = prices.Close() }()

	fmt.Println("dead writes:", len(orExit(prices.Rollback(context.Background()))))
	// Output: dead writes: 0
}

func ExampleTable_Savepoint() {
	ctx := context.Background()
	prices, instants := priceHistory("mem://savepoint")
	defer func() { _ = prices.Close() }()

	saved := orExit(prices.Savepoint(ctx, instants[0], "opening prices"))
	orExit(prices.Clean(ctx, &table.Retention{Commits: 1}))
	printPrices(prices, table.ScanOptions{AsOf: saved, Keys: [][]any{{"tea"}}})
	// Output: {tea north 100}
}

func ExampleTable_DeleteSavepoint() {
	ctx := context.Background()
	prices, _ := priceHistory("mem://delete-savepoint")
	defer func() { _ = prices.Close() }()

	if err := prices.DeleteSavepoint(ctx, orExit(prices.Savepoint(ctx, "", "before the sale"))); err != nil {
		log.Fatal(err)
	}
	fmt.Println("savepoints:", len(orExit(prices.Info(ctx)).Savepoints))
	// Output: savepoints: 0
}

func ExampleTable_Restore() {
	ctx := context.Background()
	prices, instants := priceHistory("mem://restore")
	defer func() { _ = prices.Close() }()

	saved := orExit(prices.Savepoint(ctx, instants[0], "opening prices"))
	fmt.Println("commits undone:", len(orExit(prices.Restore(ctx, saved))))
	printPrices(prices, table.ScanOptions{Keys: [][]any{{"tea"}}})
	// Output:
	// commits undone: 2
	// {tea north 100}
}

func ExampleTable_MetadataTable() {
	prices, _ := priceHistory("mem://metadata-table")
	defer func() { _ = prices.Close() }()

	fmt.Println("has a metadata table:", orExit(prices.MetadataTable(context.Background())) != nil)
	// Output: has a metadata table: false
}

func ExampleTable_Adopt() {
	prices, _ := priceHistory("mem://adopt")
	defer func() { _ = prices.Close() }()

	if dropped := orExit(prices.Adopt(context.Background())); dropped != nil {
		fmt.Println("dropped the indexes", dropped.Indexes)
	} else {
		fmt.Println("the table has no metadata table")
	}
	// Output: the table has no metadata table
}
