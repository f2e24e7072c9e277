package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/ingest"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

const (
	serviceRate    = 500_000 // rows a second, at scale 1
	serviceTime    = 20 * time.Second
	serviceCallers = 8
	serviceMemory  = 256 * mib
	// Callers look at the clock after this many rows.
	rowsPerGlance = 256
)

// A serviceLoad is single rows of the uuid scenario, from several goroutines at a steady rate.
type serviceLoad struct {
	name       string
	rows, keys int
	rate       float64
}

// service gives a steady load to a structs.Writer in this process: first of new
// keys, then of the keys of a table of 1M rows, over and over.
func (b *bench) service(ctx context.Context) error {
	debug.SetMemoryLimit(serviceMemory / 2) // the rest is for memory outside the heap
	rate := serviceRate * b.scale
	perCaller := max(1, int(rate*min(b.duration, serviceTime).Seconds())/serviceCallers)
	keysPerCaller := max(1, min(perCaller, uuidRides.scaled(b.scale).rows/serviceCallers))
	var lines [][]string
	for _, load := range []serviceLoad{
		{"inserts", perCaller * serviceCallers, perCaller * serviceCallers, rate},
		{"updates", perCaller * serviceCallers, keysPerCaller * serviceCallers, rate},
	} {
		if b.cases != "" && !slices.Contains(names(b.cases), load.name) {
			continue
		}
		line, err := b.serve(ctx, load)
		if err != nil {
			return fmt.Errorf("%s: %w", load.name, err)
		}
		lines = append(lines, line)
	}
	title := fmt.Sprintf("%d goroutines adding %.0f rows a second, in %d MiB", serviceCallers, rate, serviceMemory/mib)
	printTable(title, []string{
		"Load", "Rows", "Added in, s", "Rows/s", "Durable at, s", "Commits", "Longest, s", "Peak RSS, MiB",
	}, lines)
	return nil
}

func (b *bench) serve(ctx context.Context, load serviceLoad) (line []string, err error) {
	options := &table.Options{Compression: b.codec, Budget: memory.NewBudget(serviceMemory / 2), TempDir: b.scratch}
	t, err := structs.Open[ride](ctx, b.newURL(), byID.config(), options)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	var commits []time.Duration
	w, err := structs.NewWriter[ride](ctx, t, &ingest.Options{
		OnCommit: func(c ingest.Commit) { commits = append(commits, c.Took) },
	})
	if err != nil {
		return nil, err
	}
	if b.profiles != "" {
		profile, err := os.Create(filepath.Join(b.profiles, "service-"+load.name+".prof"))
		if err = errors.Join(err, pprof.StartCPUProfile(profile)); err != nil {
			return nil, errors.Join(err, w.Close(ctx))
		}
		defer func() { _ = profile.Close() }() // the profile is a by-product
	}

	began := time.Now()
	var callers errgroup.Group
	for caller := range serviceCallers {
		callers.Go(func() error { return load.send(ctx, w, caller, began) })
	}
	err = callers.Wait()
	added := time.Since(began).Seconds()
	err = errors.Join(err, w.Close(ctx))
	durable, rss := time.Since(began).Seconds(), peakRSS(os.Getpid())
	pprof.StopCPUProfile()
	if err != nil {
		return nil, err
	}
	return []string{
		load.name, fmt.Sprint(load.rows), figure("%.1f", added), figure("%.0f", float64(load.rows)/added),
		figure("%.1f", durable), fmt.Sprint(len(commits)), figure("%.1f", slices.Max(commits).Seconds()),
		mebibytes(rss),
	}, load.check(ctx, t)
}

// send adds one caller's share. Row n has the ordering value n, and key n modulo the number of keys.
func (load serviceLoad) send(ctx context.Context, w *structs.Writer[ride], caller int, began time.Time) error {
	var id, note []byte
	word := func(d *draw, among int) string { return unsafe.String(&words[d.below(among)][0], 7) }
	for n := caller; n < load.rows; n += serviceCallers {
		if n/serviceCallers%rowsPerGlance == 0 {
			time.Sleep(time.Until(began.Add(time.Duration(float64(n) / load.rate * float64(time.Second)))))
		}
		id = appendUUID(id[:0], &draw{state: mix(uint64(n % load.keys))})
		d := draw{state: mix(uint64(load.rows + n))}
		note = note[:0]
		for range 8 {
			note = append(note, words[d.below(len(words))][:]...)
		}
		// The writer copies a row before it returns, so the strings can share our buffers.
		_, err := w.Upsert(ctx, ride{
			ID: unsafe.String(&id[0], len(id)), TS: int64(n), City: word(&d, 20),
			Fare: float64(d.below(100_000)) / 100, Status: word(&d, 4), Note: unsafe.String(&note[0], len(note)),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// check wants the table to hold the last rows, one for each key.
func (load serviceLoad) check(ctx context.Context, t *table.Table) error {
	var count, sum int64
	for row, err := range structs.Scan[ride](ctx, t, &table.ScanOptions{Columns: []string{"ts"}}) {
		if err != nil {
			return err
		}
		count++
		sum += row.TS
	}
	keys, last := int64(load.keys), int64(load.rows-1)
	if want := keys*last - keys*(keys-1)/2; count != keys || sum != want {
		return fmt.Errorf("the table has %d rows that sum to %d, and the model %d that sum to %d",
			count, sum, keys, want)
	}
	return nil
}
