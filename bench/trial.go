package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// A sample is one timed operation.
type sample struct {
	Scenario string
	Rows     int
	Writer   string
	Op       op
	Seconds  float64
	PeakRSS  int64
	Written  int64 // bytes of the files that appeared or changed
	Data     int64 // of those, Parquet column chunks without Hudi's meta columns
	Tasks    int
	role     role
}

// A trial is one writer's pass through a history.
type trial struct {
	*bench
	history
	writer writer
	url    string
	files  listing
	floor  bool // also time a copy of each step's files
}

// compare runs a scenario through each writer. One that fails is left out and
// fails the program at its end, so that the others' figures are not lost.
func (b *bench) compare(ctx context.Context, s scenario, ops []op, writers ...writer) ([]sample, error) {
	h, err := newHistory(b.inputs(), s.scaled(b.scale), ops)
	if err != nil {
		return nil, err
	}
	isFloor := func(w writer) bool { return w.name == floorName }
	floor := slices.ContainsFunc(writers, isFloor)
	var all []sample
	for _, w := range slices.DeleteFunc(slices.Clone(writers), isFloor) {
		t := b.newTrial(h, w)
		if w.role == subject {
			t.floor, floor = floor, false
		}
		samples, err := t.run(ctx)
		if err = errors.Join(err, t.discard()); ctx.Err() != nil {
			return nil, ctx.Err()
		} else if err != nil {
			log.Printf("FAILED: %v", err)
			b.failures++
			continue
		}
		all = append(all, samples...)
	}
	return all, nil
}

func (b *bench) newTrial(h history, w writer) *trial {
	return &trial{bench: b, history: h, writer: w, url: b.newURL()}
}

func (b *bench) newURL() string {
	b.tables++
	return fmt.Sprint(b.root, "/table", b.tables)
}

func (t *trial) run(ctx context.Context) ([]sample, error) {
	log.Printf("%s, %d rows: %s", t.name, t.rows, t.writer.label())
	var samples []sample
	for _, step := range t.steps {
		syscall.Sync() // no writer pays for the dirty pages of another
		r, err := t.ask(ctx, step.op, step.file)
		if err != nil {
			return nil, fmt.Errorf("%s by %s: %w", step.op, t.writer.label(), err)
		}
		s := sample{t.name, t.rows, t.writer.label(), step.op, r.Seconds, r.PeakRSS, 0, 0, r.Tasks, t.writer.role}
		if err := t.files.update(ctx, t.url, &s); err != nil {
			return nil, err
		}
		samples = append(samples, s)
		if t.floor {
			s := sample{Scenario: t.name, Rows: t.rows, Writer: floorName, Op: step.op, role: shown}
			if err := timeCopy(t.url, t.files.fresh, filepath.Join(t.scratch, floorName), &s); err != nil {
				return nil, err
			}
			samples = append(samples, s)
		}
	}
	if err := t.check(ctx); err != nil {
		return nil, fmt.Errorf("checking the table of %s: %w", t.writer.label(), err)
	}
	t.samples = append(t.samples, samples...)
	return samples, nil
}

// ask gives a job to a new process, or to the writer's resident one.
func (t *trial) ask(ctx context.Context, o op, file string) (reply, error) {
	label := t.writer.label()
	p := t.running[label]
	if p == nil || p.stopped {
		var err error
		p, err = t.start(ctx, t.writer, t.name+"-"+label)
		if err != nil {
			return reply{}, err
		}
		t.running[label] = p
	}
	r, err := p.ask(job{o, t.url, file, t.codec, t.layout})
	if !t.writer.resident {
		err = errors.Join(err, p.stop())
	}
	return r, err
}

// check compares the table, as its format's own reader sees it, with the model.
func (t *trial) check(ctx context.Context) error {
	if t.writer.role != subject {
		return t.want.expect(t.exportedDigest(ctx))
	}
	err := t.running[t.writer.label()].stop()
	for _, url := range t.writer.tuning.urls(t.url) {
		err = errors.Join(err, t.want.expect(scanDigest(ctx, url, t.scenario, nil)))
	}
	return err
}

func (t *trial) exportedDigest(ctx context.Context) (d digest, err error) {
	path := filepath.Join(t.scratch, "export.arrow")
	if _, err := t.ask(ctx, opRead, path); err != nil {
		return d, err
	}
	rows, file, err := streamArrow(path)
	if err != nil {
		return d, err
	}
	d, err = digestOf(rows, t.scenario)
	return d, errors.Join(err, file.Close(), os.Remove(path))
}

func (d digest) expect(got digest, err error) error {
	if err == nil && got != d {
		return fmt.Errorf(
			"it has %d rows with checksum %x, and the model has %d with %x",
			got.Rows,
			got.Sum,
			d.Rows,
			d.Sum,
		)
	}
	return err
}

// discard frees the table's disk space. MinIO's goes when the server stops.
func (t *trial) discard() error {
	if t.minio {
		return nil
	}
	return os.RemoveAll(t.url)
}
