package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

// event is a row of NESTED in spark_tables.py.
type event struct {
	ID     string         `arrow:"id"`
	TS     int64          `arrow:"ts"`
	Zone   string         `arrow:"zone"`
	V      *string        `arrow:"v"`
	Price  decimal128.Num `arrow:"price,decimal(7,2)" json:"-"`
	At     time.Time      `arrow:"at"`
	Tags   []string       `arrow:"tags"`
	Grid   [][]int64      `arrow:"grid"`
	Points []struct {
		X     int32   `arrow:"x" json:"x"`
		Label *string `arrow:"label" json:"label"`
	} `arrow:"points"`
	Singles []struct {
		N *int32 `arrow:"n" json:"n"`
	} `arrow:"singles"`
	Labels map[string][]int32 `arrow:"labels"`
}

// copyStructs also prints each struct as a line of JSON, so that a fault in
// the scan cannot hide behind its inverse in the write.
func copyStructs(ctx context.Context, fromURL, toURL string) (err error) {
	from, err := table.Open(ctx, fromURL, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	var events []event
	for e, err := range structs.Scan[event](ctx, from, nil) {
		if err != nil {
			return err
		}
		events = append(events, e)
		printed := struct {
			event
			Price string
		}{e, e.Price.ToString(2)}
		if err := json.NewEncoder(os.Stdout).Encode(printed); err != nil {
			return err
		}
	}

	schema, err := structs.Schema[event]()
	if err != nil {
		return err
	}
	config := table.Config{Key: []string{"id"}, OrderBy: []string{"ts"}}
	to, err := table.OpenOrCreate(ctx, toURL, schema, config, nil)
	if err != nil {
		return err
	}
	_, err = structs.Upsert(ctx, to, events, nil)
	return errors.Join(err, to.Close())
}
