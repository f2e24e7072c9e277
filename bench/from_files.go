package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
)

const (
	filesPeer  = "bench/peers/run_files.py"
	fileRounds = 3
)

// fromFiles loads new tables from a CSV, a JSON Lines and a Parquet file. The
// writers take turns, so that all meet the same caches.
func (b *bench) fromFiles(ctx context.Context) error {
	formats, err := choose(b.cases, []string{"csv", "jsonl", "parquet"}, func(name string) string { return name })
	if err != nil {
		return err
	}
	writers := []writer{{name: "weir-cli", tuning: tuning{CLI: filepath.Join(b.scratch, "weir")}}}
	for _, reader := range []string{"pyarrow", "pyarrow-stream", "duckdb"} {
		writers = append(
			writers,
			writer{name: "delta-rs", mode: reader, role: rival, command: append(b.python(filesPeer), reader)},
		)
	}
	if err := writers[0].prepare(ctx); err != nil {
		return err
	}
	for _, format := range formats {
		h, err := b.savedAs(ctx, format)
		if err != nil {
			return err
		}
		first := len(b.samples)
		for range fileRounds {
			for _, w := range writers {
				t := b.newTrial(h, w)
				_, err := t.run(ctx)
				if err = errors.Join(err, t.discard()); err != nil {
					return err
				}
			}
		}
		printSamples(b.title(h.name+" file to table", uuidRides), b.samples[first:])
	}
	return nil
}

// savedAs returns a load of the uuid rows from a file that pyarrow or DuckDB wrote.
func (b *bench) savedAs(ctx context.Context, format string) (history, error) {
	h, err := newHistory(b.inputs(), uuidRides.scaled(b.scale), []op{opLoad})
	if err != nil {
		return h, err
	}
	p, err := start(ctx, b.python(filesPeer))
	if err != nil {
		return h, fmt.Errorf("%w: run scripts/install python", err)
	}
	saved := filepath.Join(b.scratch, "rides."+format)
	_, err = p.ask(job{op: "save", table: saved, file: h.steps[0].file})
	h.name, h.steps[0].file = h.name+"."+format, saved
	return h, errors.Join(err, p.stop())
}
