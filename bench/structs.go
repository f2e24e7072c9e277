package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/array/arreflect"

	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

// ride is a row of the uuid scenario.
type ride struct {
	ID     string  `arrow:"id"`
	TS     int64   `arrow:"ts"`
	City   string  `arrow:"city"`
	Fare   float64 `arrow:"fare"`
	Status string  `arrow:"status"`
	Note   string  `arrow:"note"`
}

// An inputForm brings a step's rows into memory, off the clock, and returns how to read them.
type inputForm func(rows array.RecordReader) (open func() (array.RecordReader, error), err error)

func asArrow(rows array.RecordReader) (func() (array.RecordReader, error), error) {
	rows, err := resident(rows)
	return func() (array.RecordReader, error) { return rows, nil }, err
}

func asStructs(rows array.RecordReader) (func() (array.RecordReader, error), error) {
	defer rows.Release()
	var rides []ride
	for rows.Next() {
		batch, err := arreflect.RecordToSlice[ride](rows.RecordBatch())
		if err != nil {
			return nil, err
		}
		rides = append(rides, batch...)
	}
	return func() (array.RecordReader, error) { return structs.Reader(rides) }, rows.Err()
}

// structs gives the uuid scenario to two tables in turns, as Arrow batches and as slices of structs.
func (b *bench) structs(ctx context.Context) error {
	h, err := newHistory(b.inputs(), uuidRides.scaled(b.scale), ordinary(b.upserts)[:1+b.upserts])
	if err != nil {
		return err
	}
	const rounds = 3
	var samples []sample
	for range rounds {
		for i, form := range []inputForm{asArrow, asStructs} {
			t := b.newTrial(h, weir([]string{"Arrow", "structs"}[i], tuning{}))
			timed, err := t.writeAs(ctx, form)
			if err = errors.Join(err, t.discard()); err != nil {
				return fmt.Errorf("%s: %w", t.writer.label(), err)
			}
			samples = append(samples, timed...)
		}
	}
	b.samples = append(b.samples, samples...)
	printSamples(b.title("Structs against Arrow input, uuid", uuidRides), samples)
	return nil
}

// writeAs runs the history in this process, and checks the table.
func (t *trial) writeAs(ctx context.Context, form inputForm) (samples []sample, err error) {
	tbl, err := table.Create(ctx, t.url, schemaOf(t.columns), t.config(), &table.Options{Compression: t.codec})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, tbl.Close()) }()
	for _, step := range t.steps {
		seconds, err := t.timeStep(ctx, tbl, step, form)
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample{
			Scenario: t.name, Rows: t.rows, Writer: t.writer.label(), Op: step.op, Seconds: seconds,
		})
	}
	return samples, t.want.expect(scanDigest(ctx, t.url, t.scenario, nil))
}

func (t *trial) timeStep(ctx context.Context, tbl *table.Table, s step, form inputForm) (float64, error) {
	stored, file, err := streamArrow(s.file)
	if err != nil {
		return 0, err
	}
	open, err := form(stored)
	if err = errors.Join(err, file.Close()); err != nil {
		return 0, err
	}
	runtime.GC()
	began := time.Now()
	rows, err := open()
	if err != nil {
		return 0, err
	}
	defer rows.Release()
	if s.op == opLoad && !t.loadByUpsert {
		_, err = tbl.Insert(ctx, []array.RecordReader{rows}, nil)
	} else {
		_, err = tbl.Upsert(ctx, rows, nil)
	}
	return time.Since(began).Seconds(), err
}
