package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/table"
)

const sharedKeys, keysPerWrite, zones = 40, 3, 3

// contend upserts into a table of (id, ts, zone, write). Each write has a name,
// one row whose key is that name, and rows with shared keys. It prints
// "try NAME TS KEYS" before a write, and "done NAME INSTANT" or "lost NAME" after.
func contend(ctx context.Context, url, writer, pauseText string) (err error) {
	pause, err := time.ParseDuration(pauseText)
	if err != nil {
		return err
	}
	t, err := table.Open(ctx, url, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	stop := make(chan struct{})
	go func() {
		defer close(stop)
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	for n := 0; ; n++ {
		if err := contendOnce(ctx, t, fmt.Sprintf("%s-%d", writer, n)); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(rand.N(2*pause + 1)):
		}
	}
}

func contendOnce(ctx context.Context, t *table.Table, name string) error {
	keys, ts := []string{name}, time.Now().UnixNano()
	for _, k := range rand.Perm(sharedKeys)[:keysPerWrite] {
		keys = append(keys, fmt.Sprint("shared", k))
	}
	b := array.NewRecordBuilder(memory.DefaultAllocator, t.Schema())
	defer b.Release()
	for _, key := range keys {
		b.Field(0).(*array.StringBuilder).Append(key)
		b.Field(1).(*array.Int64Builder).Append(ts)
		b.Field(2).(*array.Int64Builder).Append(rand.Int64N(zones))
		b.Field(3).(*array.StringBuilder).Append(name)
	}
	batch := b.NewRecordBatch()
	defer batch.Release()
	rows, err := array.NewRecordReader(batch.Schema(), []arrow.RecordBatch{batch})
	if err != nil {
		return err
	}
	defer rows.Release()

	fmt.Println("try", name, ts, strings.Join(keys, ","))
	result, err := t.Upsert(ctx, rows, nil)
	switch {
	case errors.Is(err, table.ErrConflict):
		fmt.Println("lost", name)
	case err != nil:
		return err
	default:
		fmt.Println("done", name, result.Instant)
	}
	return nil
}
