package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weirlake/weir/table"
)

type plan struct {
	URL     string
	Config  table.Config
	Options table.Options
	Writes  []write
	// DieInCompaction ends the process after the writes, midway through a compaction.
	DieInCompaction bool
}

type write struct {
	// Rows is an Arrow IPC stream.
	Rows   []byte
	Delete bool
	// MinutesAgo sets the clock back, so that files age without a wait.
	MinutesAgo int
}

// apply prints the result of each write as a line of JSON.
func apply(ctx context.Context) (err error) {
	var p plan
	input := json.NewDecoder(os.Stdin)
	input.DisallowUnknownFields()
	if err := input.Decode(&p); err != nil {
		return err
	}
	var behind atomic.Int64
	p.Options.Now = func() time.Time { return time.Now().Add(-time.Duration(behind.Load()) * time.Minute) }

	var t *table.Table
	defer func() {
		if t != nil {
			err = errors.Join(err, t.Close())
		}
	}()
	for _, w := range p.Writes {
		behind.Store(int64(w.MinutesAgo))
		rows, err := ipc.NewReader(bytes.NewReader(w.Rows))
		if err != nil {
			return err
		}
		if t == nil {
			t, err = table.OpenOrCreate(ctx, p.URL, rows.Schema(), p.Config, &p.Options)
			if err != nil {
				return err
			}
		}
		commit := t.Upsert
		if w.Delete {
			commit = t.Delete
		}
		result, err := commit(ctx, rows, nil)
		rows.Release()
		if err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
			return err
		}
	}
	if p.DieInCompaction {
		_, err = t.Compact(ctx, &table.WriteOptions{Progress: dieMidway})
		return errors.Join(err, errors.New("the compaction merged nothing"))
	}
	return nil
}

func dieMidway(p table.Progress) {
	if p.Stage == "merge" && p.Done > p.Total/2 {
		os.Exit(0)
	}
}
