package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/weirlake/weir/table"
)

// adoptedMode is Weir on a table whose metadata table has been dropped.
const adoptedMode = "metadata table dropped"

// sparkMade times upserts into copies of a table that Spark loaded on its defaults,
// and so with a metadata table. The first upsert rewrites Spark's files.
func (b *bench) sparkMade(ctx context.Context) error {
	s := uuidRides.scaled(b.scale)
	h, err := newHistory(b.inputs(), s, ordinary(b.upserts)[:1+b.upserts])
	if err != nil {
		return err
	}
	seed, err := b.loadedBySpark(ctx, h)
	if err != nil {
		return err
	}
	writers, err := b.chosenWriters(ctx)
	if err != nil {
		return err
	}
	h.steps = h.steps[1:]
	var first, later []sample
	for _, w := range b.keepingMetadata(writers) {
		samples, err := b.newTrial(h, w).runOnCopy(ctx, seed)
		if err != nil {
			return err
		}
		first = append(first, samples[0])
		later = append(later, samples[1:]...)
	}
	printSamples(b.title("first upsert into Spark's uuid table", uuidRides), first)
	printSamples(b.title("later upserts", uuidRides), later)
	return nil
}

func (b *bench) sparkOnDefaults() writer {
	command := append(b.python("bench/peers/run_spark.py"), "--metadata-table")
	return writer{name: "spark", mode: "defaults", role: rival, command: command, resident: true}
}

// keepingMetadata returns the modes of some writers that keep a metadata table, and Weir without one.
func (b *bench) keepingMetadata(writers []writer) (chosen []writer) {
	for _, w := range writers {
		switch {
		case w.role == subject:
			adopted := w
			adopted.mode = adoptedMode
			chosen = append(chosen, adopted, w)
		case w.name == "spark":
			chosen = append(chosen, b.sparkOnDefaults())
		case slices.Contains(w.command, "--metadata-table"):
			chosen = append(chosen, w)
		}
	}
	return chosen
}

// loadedBySpark returns the table, which is kept beside the history's inputs.
func (b *bench) loadedBySpark(ctx context.Context, h history) (string, error) {
	load := h.steps[0]
	seed := filepath.Join(filepath.Dir(load.file), "spark-"+b.codec)
	if _, err := os.Stat(seed); err == nil {
		return seed, nil
	}
	t := b.newTrial(h, b.sparkOnDefaults())
	t.writer.resident = false
	t.url = seed + ".unfinished"
	if err := t.discard(); err != nil {
		return "", err
	}
	if _, err := t.ask(ctx, load.op, load.file); err != nil {
		return "", err
	}
	return seed, os.Rename(t.url, seed)
}

func (t *trial) runOnCopy(ctx context.Context, seed string) (_ []sample, err error) {
	if t.minio {
		return nil, errors.New("this suite runs on disk: leave out -minio and -link")
	}
	defer func() { err = errors.Join(err, t.discard()) }()
	if err := os.CopyFS(t.url, os.DirFS(seed)); err != nil {
		return nil, err
	}
	if t.writer.mode == adoptedMode {
		opened, err := table.Open(ctx, t.url, nil)
		if err != nil {
			return nil, err
		}
		_, err = opened.Adopt(ctx)
		if err := errors.Join(err, opened.Close()); err != nil {
			return nil, err
		}
	}
	if err := t.files.update(ctx, t.url, new(sample)); err != nil {
		return nil, err
	}
	return t.run(ctx)
}
