package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/table"
)

// largeTable times upserts of a thousand random keys into 10 and 100 million rows, in 256 MiB.
func (b *bench) largeTable(ctx context.Context) error {
	var all []sample
	for _, times := range []float64{10, 100} {
		s := uuidRides.scaled(times * b.scale)
		url, err := b.loadOnce(ctx, s)
		if err != nil {
			return err
		}
		w := weir(fmt.Sprint(s.rows, " rows"), tuning{Budget: 256 * mib, ManualUpkeep: true})
		t := &trial{bench: b, history: history{scenario: s}, writer: w, url: url}
		for range b.upserts {
			r, err := t.updateRandomRows(ctx, min(1000, s.rows))
			if err != nil {
				return err
			}
			all = append(all, sample{Writer: w.label(), Op: opUpsert, Seconds: r.Seconds, PeakRSS: r.PeakRSS})
		}
	}
	b.samples = append(b.samples, all...)
	printSamples("A thousand random keys, merge-on-read, in 256 MiB", all)
	return nil
}

// loadOnce returns a table among the cached inputs, and loads it unless an earlier run did.
func (b *bench) loadOnce(ctx context.Context, s scenario) (url string, err error) {
	url = filepath.Join(b.inputs(), fmt.Sprint("large-", s.rows))
	done := url + ".done"
	if _, err := os.Stat(done); err == nil {
		return url, nil
	}
	log.Printf("loading %d rows into %s", s.rows, url)
	if err := os.RemoveAll(url); err != nil {
		return "", err
	}
	config := s.config()
	config.Type = table.MergeOnRead
	tbl, err := table.Create(ctx, url, schemaOf(s.columns), config, nil)
	if err != nil {
		return "", err
	}
	rows := allRows(s)
	defer rows.Release()
	_, err = tbl.Insert(ctx, []array.RecordReader{rows}, nil)
	if err := errors.Join(err, tbl.Close()); err != nil {
		return "", err
	}
	return url, os.WriteFile(done, nil, 0o644)
}

// allRows is a scenario's load, without the model's memory for each row.
func allRows(s scenario) array.RecordReader {
	return array.ReaderFromIter(schemaOf(s.columns), func(yield func(arrow.RecordBatch, error) bool) {
		for first := 0; first < s.rows; first += batchRows {
			var rows []row
			for id := first; id < min(first+batchRows, s.rows); id++ {
				rows = append(rows, row{id, id})
			}
			one := new(model).reader(rows, s.columns)
			one.Next()
			batch := one.RecordBatch()
			batch.Retain()
			one.Release()
			if !yield(batch, nil) {
				return
			}
		}
	})
}

// updateRandomRows gives some rows ordering values that beat those of earlier runs.
func (t *trial) updateRandomRows(ctx context.Context, n int) (reply, error) {
	stamp := t.rows + int(time.Now().Unix())
	chosen := map[int]bool{}
	var rows []row
	for len(rows) < n {
		if id := rand.IntN(t.rows); !chosen[id] {
			chosen[id] = true
			rows = append(rows, row{id, stamp})
		}
	}
	file := filepath.Join(t.scratch, "upsert.arrow")
	if err := writeArrow(file, new(model).reader(rows, t.columns)); err != nil {
		return reply{}, err
	}
	syscall.Sync()
	r, err := t.ask(ctx, opUpsert, file)
	if err == nil && r.Updated != int64(n) {
		err = fmt.Errorf("%d of %d keys were found", r.Updated, n)
	}
	return r, err
}
