package structs_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

type Ride struct {
	ID   string   `arrow:"id"`
	Fare float64  `arrow:"fare"`
	Tip  *float64 `arrow:"tip"`
}

func check[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func openRides(url string) *table.Table {
	columns := check(structs.Schema[Ride]())
	return check(table.OpenOrCreate(context.Background(), url, columns, table.Config{Key: []string{"id"}}, nil))
}

func ExampleSchema() {
	for _, f := range check(structs.Schema[Ride]()).Fields() {
		fmt.Println(f.Name, f.Type)
	}
	// Output:
	// id utf8
	// fare float64
	// tip float64
}

func ExampleUpsert() {
	rides := openRides("mem://upsert")
	defer func() { _ = rides.Close() }()

	rows := []Ride{{ID: "a", Fare: 9}, {ID: "b", Fare: 12, Tip: new(2.5)}}
	result := check(structs.Upsert(context.Background(), rides, rows, nil))
	fmt.Println(result.Inserted, "inserted")
	// Output: 2 inserted
}

func ExampleUpsertSeq() {
	rides := openRides("mem://seq")
	defer func() { _ = rides.Close() }()

	result := check(structs.UpsertSeq(context.Background(), rides, slices.Values([]Ride{{ID: "a"}, {ID: "a"}}), nil))
	fmt.Println(result.Inserted, "inserted")
	// Output: 1 inserted
}

func ExampleUpsertSeq2() {
	rides := openRides("mem://seq2")
	defer func() { _ = rides.Close() }()

	lines := json.NewDecoder(strings.NewReader(`{"id": "a", "fare": 9} {"id": "b", "fa`))
	_, err := structs.UpsertSeq2(context.Background(), rides, func(yield func(Ride, error) bool) {
		for lines.More() {
			var ride Ride
			if err := lines.Decode(&ride); !yield(ride, err) {
				return
			}
		}
	}, nil)
	fmt.Println("failed:", err != nil, "rows:", check(rides.Info(context.Background())).Rows)
	// Output: failed: true rows: 0
}

func ExampleReader() {
	ctx, rides := context.Background(), openRides("mem://reader")
	defer func() { _ = rides.Close() }()
	check(structs.Upsert(ctx, rides, []Ride{{ID: "a"}, {ID: "b"}}, nil))

	type Key struct {
		ID string `arrow:"id"`
	}
	keys := check(structs.Reader([]Key{{"a"}}))
	defer keys.Release()
	fmt.Println(check(rides.Delete(ctx, keys, nil)).Deleted, "deleted")
	// Output: 1 deleted
}

func ExampleScan() {
	ctx, rides := context.Background(), openRides("mem://scan")
	defer func() { _ = rides.Close() }()
	check(structs.Upsert(ctx, rides, []Ride{{ID: "a", Fare: 9}, {ID: "b", Fare: 12}}, nil))

	for ride, err := range structs.Scan[Ride](ctx, rides, &table.ScanOptions{Keys: [][]any{{"b"}}}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%+v\n", ride)
	}
	// Output: {ID:b Fare:12 Tip:<nil>}
}
