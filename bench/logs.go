package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirlake/weir/table"
)

// logs measures merge-on-read tables. The scenarios suite times their single commits.
func (b *bench) logs(ctx context.Context) error {
	if b.minio {
		return errors.New("the logs suite runs on local disk only")
	}
	return b.parts(ctx,
		part{"hundred", b.hundredCommits}, part{"scan", b.scanBeforeCompaction}, part{"large", b.largeTable})
}

// hundredCommits adds up a hundred upserts, each in a new process, with all the upkeep that they start.
func (b *bench) hundredCommits(ctx context.Context) error {
	const commits = 100
	if b.writers == defaultWriters {
		b.writers = "weir-mor,weir,delta-rs"
	}
	writers, err := b.chosenWriters(ctx)
	if err != nil {
		return err
	}
	for i := range writers {
		writers[i].tuning.TimesUpkeep = true
	}
	samples, err := b.compare(ctx, uuidRides, ordinary(commits)[:1+commits], writers...)
	var totals []sample
	for _, s := range samples {
		if s.Op == opLoad {
			totals = append(totals, sample{Writer: s.Writer, Op: opUpsert})
			continue
		}
		total := &totals[len(totals)-1]
		total.Seconds += s.Seconds
		total.Written += s.Written
		total.PeakRSS = max(total.PeakRSS, s.PeakRSS)
	}
	slices.SortStableFunc(totals, func(a, b sample) int { return cmp.Compare(a.Seconds, b.Seconds) })
	printSamples(b.title("A hundred commits of uuid", uuidRides), totals)
	return err
}

// scanBeforeCompaction scans a table that one more commit would have compacted, and then compacts it.
func (b *bench) scanBeforeCompaction(ctx context.Context) (err error) {
	const commits = 9 // of 1% each, and compaction is due at a tenth
	h, err := newHistory(b.inputs(), uuidRides.scaled(b.scale), ordinary(commits)[:1+commits])
	if err != nil {
		return err
	}
	t := b.newTrial(h, weir("logs", tuning{MergeOnRead: true, ManualUpkeep: true}))
	defer func() { err = errors.Join(err, t.discard()) }()
	if _, err := t.run(ctx); err != nil {
		return err
	}
	withLogs, err := t.medianScan(ctx, "logs")
	if err != nil {
		return err
	}
	compaction, err := b.profiled("compaction").timed(opUpsert, []func() error{func() error { return t.compact(ctx) }})
	if err != nil {
		return err
	}
	compacted, err := t.medianScan(ctx, "compacted")
	header := []string{"Scan with logs, seconds", "Scan once compacted", "Ratio", "Compaction"}
	printTable(b.title("Scan of uuid", uuidRides), header, [][]string{{
		figure("%.3f", withLogs), figure("%.3f", compacted), ratio(withLogs, compacted), figure("%.3f", compaction),
	}})
	return err
}

func (t *trial) compact(ctx context.Context) error {
	tbl, err := table.Open(ctx, t.url, nil)
	if err != nil {
		return err
	}
	result, err := tbl.Compact(ctx, nil)
	if err == nil && result.Instant == "" {
		err = fmt.Errorf("%s had nothing to compact", t.url)
	}
	return errors.Join(err, tbl.Close())
}
