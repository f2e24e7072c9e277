package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// wear is the state of a table that decay compares.
type wear struct {
	upsertSeconds, scanSeconds float64
	bytes                      int64
}

func (b *bench) decay(ctx context.Context) error {
	if b.minio {
		return errors.New("the decay suite runs on local disk only")
	}
	chosen, err := choose(cmp.Or(b.cases, "uuid"), scenarios, scenarioName)
	if err != nil {
		return err
	}
	for _, s := range chosen {
		if err := b.decayOf(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// decayOf gives one table 200 commits, loads another with the rows that they
// leave, and then gives both the same upserts.
func (b *bench) decayOf(ctx context.Context, s scenario) error {
	// Every tenth commit deletes, which evens out the inserts of uuid.
	ageing := slices.Concat([]op{opLoad}, slices.Repeat(ordinary(9)[1:], 20))
	h, err := newHistory(b.inputs(), s.scaled(b.scale), slices.Concat(ageing, ordinary(b.upserts)[:1+b.upserts]))
	if err != nil {
		return err
	}
	reload := h.steps[len(ageing):]
	old, err := b.wearAfter(ctx, h, "aged", h.steps[:len(ageing)], reload[1:])
	if err != nil {
		return err
	}
	fresh, err := b.wearAfter(ctx, h, "fresh", reload[:1], reload[1:])
	if err != nil {
		return err
	}
	printTable(
		b.title("Decay of "+s.name, s),
		[]string{"Measure", "Fresh load", "After 200 commits", "Ratio"},
		[][]string{
			{
				"Upsert seconds",
				figure("%.3f", fresh.upsertSeconds),
				figure("%.3f", old.upsertSeconds),
				ratio(old.upsertSeconds, fresh.upsertSeconds),
			},
			{"Live files, MiB", mebibytes(fresh.bytes), mebibytes(old.bytes), ratio(old.bytes, fresh.bytes)},
			{
				"DuckDB scan seconds",
				figure("%.3f", fresh.scanSeconds),
				figure("%.3f", old.scanSeconds),
				ratio(old.scanSeconds, fresh.scanSeconds),
			},
		},
	)
	return nil
}

// wearAfter builds a table in one process, measures its files, and times upserts in new processes.
func (b *bench) wearAfter(ctx context.Context, h history, name string, build, probes []step) (w wear, err error) {
	t := b.newTrial(h, weirOpen(name, tuning{}))
	defer func() { err = errors.Join(err, t.discard()) }()
	for _, step := range build {
		if _, err := t.ask(ctx, step.op, step.file); err != nil {
			return w, err
		}
	}
	if err := b.running[t.writer.label()].stop(); err != nil {
		return w, err
	}
	if err := t.files.update(ctx, t.url, new(sample)); err != nil {
		return w, err
	}
	var paths []string
	for _, name := range liveFiles(t.files.sizes) {
		w.bytes += t.files.sizes[name]
		paths = append(paths, filepath.Join(t.url, name))
	}
	w.scanSeconds, err = b.duckDBScan(ctx, paths)
	if err != nil {
		return w, err
	}
	t.writer, t.steps = weir(name, tuning{}), probes
	samples, err := t.run(ctx)
	if err != nil {
		return w, err
	}
	w.upsertSeconds = median(samples, seconds)
	return w, nil
}

// liveFiles is the newest version of each file group. A base file is named ID_TOKEN_INSTANT.parquet.
func liveFiles(sizes map[string]int64) []string {
	instant := func(name string) string { return name[strings.LastIndex(name, "_")+1:] }
	newest := map[string]string{}
	for name := range sizes {
		dir, base := filepath.Split(name)
		id, _, _ := strings.Cut(base, "_")
		if isDataFile(name) && instant(name) > instant(newest[dir+id]) {
			newest[dir+id] = name
		}
	}
	return slices.Sorted(maps.Values(newest))
}

func (b *bench) duckDBScan(ctx context.Context, paths []string) (float64, error) {
	list := filepath.Join(b.scratch, "files.txt")
	if err := os.WriteFile(list, []byte(strings.Join(paths, "\n")), 0o644); err != nil {
		return 0, err
	}
	p, err := start(ctx, b.python("bench/peers/scan_duckdb.py"))
	if err != nil {
		return 0, fmt.Errorf("%w: run scripts/install python", err)
	}
	r, err := p.ask(job{op: opRead, file: list})
	return r.Seconds, errors.Join(err, p.stop())
}
