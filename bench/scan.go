package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weirlake/weir/table"
)

// scanRepeats is the number of scans whose median counts, here and in the peer.
const scanRepeats = 5

// scan has Weir and hudi-rs open a table and read all of it, meta columns included.
// It then times the command.
func (b *bench) scan(ctx context.Context) error {
	if b.minio {
		return errors.New("the scan suite runs on local disk only")
	}
	chosen, err := choose(cmp.Or(b.cases, "uuid"), scenarios, scenarioName)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, s := range chosen {
		more, err := b.scansOf(ctx, s.scaled(b.scale))
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		rows = append(rows, more...)
	}
	printTable("Scans", []string{"Table", "Job", "Peer", "Weir seconds", "Peer seconds", "Speed-up"}, rows)
	return nil
}

func comparison(table, job, peer string, ours, theirs float64) []string {
	return []string{table, job, peer, figure("%.3f", ours), figure("%.3f", theirs), ratio(theirs, ours)}
}

func (b *bench) scansOf(ctx context.Context, s scenario) (rows [][]string, err error) {
	h, err := newHistory(b.inputs(), s, ordinary(b.upserts)[:1+b.upserts])
	if err != nil {
		return nil, err
	}
	t := b.newTrial(h, weir("", tuning{}))
	defer func() { err = errors.Join(err, t.discard()) }()
	if _, err := t.writeAs(ctx, asArrow); err != nil {
		return nil, err
	}
	ours, err := t.medianScan(ctx, s.name)
	if err != nil {
		return nil, err
	}
	theirs, err := t.hudiRSScan(ctx)
	if err != nil {
		return nil, err
	}
	rows, err = t.commandScans(ctx)
	return append(rows, comparison(s.name, "Table.Scan", "hudi-rs", ours, theirs)), err
}

// profiled returns a timer for work in this process.
func (b *bench) profiled(name string) *child {
	timer := new(child)
	if b.profiles != "" {
		timer.Profile = filepath.Join(b.profiles, name)
	}
	return timer
}

func (t *trial) medianScan(ctx context.Context, profile string) (_ float64, err error) {
	times := make([]float64, scanRepeats)
	for i := range times {
		times[i], err = t.profiled(profile).timed(opRead, []func() error{func() error { return t.scanAll(ctx) }})
		if err != nil {
			return 0, err
		}
	}
	return median(times, func(seconds float64) float64 { return seconds }), nil
}

func (t *trial) scanAll(ctx context.Context) (err error) {
	tbl, err := table.Open(ctx, t.url, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, tbl.Close()) }()
	rows, err := tbl.Scan(ctx, &table.ScanOptions{Meta: true})
	if err != nil {
		return err
	}
	defer rows.Release()
	var n int64
	for rows.Next() {
		n += rows.RecordBatch().NumRows()
	}
	if rows.Err() == nil && n != t.want.Rows {
		return fmt.Errorf("the scan gave %d rows, and the model has %d", n, t.want.Rows)
	}
	return rows.Err()
}

func (t *trial) hudiRSScan(ctx context.Context) (float64, error) {
	p, err := start(ctx, t.python("bench/peers/scan_hudirs.py"))
	if err != nil {
		return 0, fmt.Errorf("%w: run scripts/install python", err)
	}
	export := filepath.Join(t.scratch, "export.arrow")
	r, err := p.ask(job{op: opRead, table: t.url, file: export})
	if err = errors.Join(err, p.stop()); err != nil {
		return 0, err
	}
	rows, file, err := streamArrow(export)
	if err != nil {
		return 0, err
	}
	return r.Seconds, errors.Join(t.want.expect(digestOf(rows, t.scenario)), file.Close(), os.Remove(export))
}
