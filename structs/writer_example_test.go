package structs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/google/uuid"

	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

type Trip struct {
	ID   uuid.UUID `arrow:"id"`
	At   time.Time `arrow:"at"`
	City string    `arrow:"city"`
	Fare float64   `arrow:"fare"`
}

func record(ctx context.Context, url string) error {
	trips, err := structs.Open[Trip](ctx, url, table.Config{Key: []string{"id"}, OrderBy: []string{"at"}}, nil)
	if err != nil {
		return err
	}
	defer func() { _ = trips.Close() }()
	w, err := structs.NewWriter[Trip](ctx, trips, nil)
	if err != nil {
		return err
	}
	_, err = w.Upsert(ctx, Trip{ID: uuid.New(), At: time.Now(), City: "Oslo", Fare: 12.5}) // from any goroutine
	return errors.Join(err, w.Close(ctx))
}

func ExampleWriter() {
	ctx := context.Background()
	if err := record(ctx, "mem://trips"); err != nil {
		log.Fatal(err)
	}

	trips := check(table.Open(ctx, "mem://trips", nil))
	defer func() { _ = trips.Close() }()
	for trip, err := range structs.Scan[Trip](ctx, trips, nil) {
		fmt.Println(trip.City, trip.Fare, err)
	}
	// Output: Oslo 12.5 <nil>
}
