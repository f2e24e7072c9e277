// Start is the program of docs/getting-started.md.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

// Order is one row. The tags name its columns.
type Order struct {
	ID      int64  `arrow:"id"`
	Version int64  `arrow:"version"`
	City    string `arrow:"city"`
	Status  string `arrow:"status"`
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	orders, err := structs.Open[Order](ctx, "orders", table.Config{
		Key:         []string{"id"},
		OrderBy:     []string{"version"},
		PartitionBy: []string{"city"},
	}, nil)
	if err != nil {
		return err
	}
	defer func() { _ = orders.Close() }() // the commits are durable already

	for _, rows := range [][]Order{
		{{1, 1, "Oslo", "placed"}, {2, 2, "Lima", "paid"}},
		{{1, 2, "Oslo", "paid"}, {2, 1, "Lima", "placed"}, {3, 1, "Oslo", "placed"}},
	} {
		result, err := structs.Upsert(ctx, orders, rows, nil)
		if err != nil {
			return err
		}
		fmt.Println(result.Inserted, "inserted,", result.Updated, "updated,", result.Late, "late")
	}

	for order, err := range structs.Scan[Order](ctx, orders, &table.ScanOptions{Keys: [][]any{{2}}}) {
		if err != nil {
			return err
		}
		fmt.Printf("%+v\n", order)
	}
	return nil
}
