package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/weirlake/weir/internal/sqltext"
	"github.com/weirlake/weir/table"
)

// The jobs of this suite have, in place of a file, a condition and the column to set, after a ";".
const (
	opUpdateWhere op = "update where"
	opDeleteWhere op = "delete where"
)

// A whereCase names a column whose values lie evenly in [0, 1000), and one to set.
type whereCase struct{ scenario, tested, set string }

var whereCases = []whereCase{{"uuid", "fare", "status"}, {"wide", "c0", "c2"}}

// where updates and deletes 1% of the rows, spread over the whole table, with Weir and with delta-rs.
func (b *bench) where(ctx context.Context) error {
	delta := writer{name: "delta-rs", role: rival, command: b.python("bench/peers/run_delta_where.py")}
	if err := delta.prepare(ctx); err != nil {
		return err
	}
	var lines [][]string
	for _, c := range whereCases {
		if b.cases != "" && !slices.Contains(names(b.cases), c.scenario) {
			continue
		}
		s := scenarios[slices.IndexFunc(scenarios, func(s scenario) bool { return s.name == c.scenario })]
		h, err := newHistory(b.inputs(), s.scaled(b.scale), []op{opLoad})
		if err != nil {
			return err
		}
		ours, theirs := b.newTrial(h, weir("", tuning{})), b.newTrial(h, delta)
		samples, err := c.run(ctx, ours, theirs)
		if err = errors.Join(err, ours.discard(), theirs.discard()); err != nil {
			return fmt.Errorf("%s: %w", c.scenario, err)
		}
		b.samples = append(b.samples, samples...)
		lines = append(lines, compareWhere(samples, opUpdateWhere), compareWhere(samples, opDeleteWhere))
	}
	printTable("1% of the rows by predicate",
		[]string{"Scenario", "Operation", "Weir, s", "delta-rs, s", "Ratio"}, lines)
	return nil
}

// run gives both writers the same jobs in turns, and wants their tables to end equal.
func (c whereCase) run(ctx context.Context, ours, theirs *trial) ([]sample, error) {
	steps := slices.Clone(ours.steps)
	for round := range ours.upserts {
		for i, o := range []op{opUpdateWhere, opDeleteWhere} {
			from := 20*round + 10*i
			condition := fmt.Sprintf("%s >= %d AND %s < %d", c.tested, from, c.tested, from+10)
			steps = append(steps, step{o, condition + ";" + c.set})
		}
	}
	var samples []sample
	for _, s := range steps {
		for _, t := range []*trial{ours, theirs} {
			syscall.Sync()
			r, err := t.ask(ctx, s.op, s.file)
			if err != nil {
				return nil, fmt.Errorf("%s by %s: %w", s.op, t.writer.label(), err)
			}
			samples = append(samples, sample{
				Scenario: t.name, Rows: t.rows, Writer: t.writer.label(), Op: s.op,
				Seconds: r.Seconds, PeakRSS: r.PeakRSS, role: t.writer.role,
			})
		}
	}
	want, err := theirs.exportedDigest(ctx)
	if err != nil {
		return nil, err
	}
	return samples, want.expect(scanDigest(ctx, ours.url, ours.scenario, nil))
}

func compareWhere(samples []sample, o op) []string {
	medianOf := func(r role) float64 {
		isOther := func(s sample) bool { return s.Op != o || s.role != r }
		return median(slices.DeleteFunc(slices.Clone(samples), isOther), seconds)
	}
	ours, theirs := medianOf(subject), medianOf(rival)
	return []string{samples[0].Scenario, string(o), figure("%.3f", ours), figure("%.3f", theirs), ratio(theirs, ours)}
}

// where is Weir's side of such a job. Opening the table is on the clock.
func (c *child) where(ctx context.Context, j job) (reply, error) {
	condition, column, _ := strings.Cut(j.file, ";")
	seconds, err := c.timed(j.op, []func() error{func() (err error) {
		filter, err := sqltext.Where(condition)
		if err != nil {
			return err
		}
		c.tables[0], err = table.Open(ctx, j.table, &table.Options{Compression: j.codec})
		if err != nil {
			return err
		}
		if j.op == opDeleteWhere {
			_, err = c.tables[0].DeleteWhere(ctx, filter, nil)
		} else {
			_, err = c.tables[0].UpdateWhere(ctx, filter, map[string]any{column: "closed"}, nil)
		}
		return err
	}})
	return reply{Seconds: seconds}, err
}
