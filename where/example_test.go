package where_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
	"github.com/weirlake/weir/where"
)

type Ride struct {
	ID   string   `arrow:"id"`
	City string   `arrow:"city"`
	Tip  *float64 `arrow:"tip"`
}

func check[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// A null tip is neither below 2 nor not below it, so only IsNull finds its ride.
func Example() {
	ctx := context.Background()
	rides := check(structs.Open[Ride](ctx, "mem://where", table.Config{Key: []string{"id"}}, nil))
	defer func() { _ = rides.Close() }()
	rows := []Ride{{"a", "Oslo", new(1.0)}, {"b", "Oslo", new(3.0)}, {"c", "Lima", new(3.0)}, {"d", "Oslo", nil}}
	check(structs.Upsert(ctx, rides, rows, nil))

	for _, filter := range []*where.Filter{
		where.Lt("tip", 2),
		where.And(where.Eq("city", "Oslo"), where.Not(where.Lt("tip", 2))),
		where.IsNull("tip"),
	} {
		for ride, err := range structs.Scan[Ride](ctx, rides, &table.ScanOptions{Where: filter}) {
			fmt.Println(check(ride, err).ID)
		}
	}
	// Output:
	// a
	// b
	// d
}
