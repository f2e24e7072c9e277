package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

func (b *bench) commits(ctx context.Context) error {
	return b.parts(
		ctx,
		part{"age", b.commitAge},
		part{"latency", b.commitLatency},
		part{"partitions", b.commitPartitions},
		part{"table-wide", b.commitTableWide},
	)
}

// A series is many small upserts into one open table, whose requests are counted.
type series struct {
	scenario
	commits          int
	latency          time.Duration
	keysPerPartition bool
}

// A cost is what one commit took, with any upkeep that ran beside it.
type cost struct {
	storetest.Stats
	seconds float64
}

const commitInterval = 10 * time.Second

// runSeries returns the cost of each commit after the load.
func (b *bench) runSeries(ctx context.Context, s series) (costs []cost, err error) {
	url := b.newURL()
	inner, err := store.Open(ctx, url)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, inner.Close()) }()
	counted := storetest.Wrap(inner, storetest.Options{Latency: s.latency, Remote: s.latency > 0})
	var skipped atomic.Int64
	now := func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }
	config := s.config()
	config.KeysPerPartition, config.Version = s.keysPerPartition, b.version
	t, err := table.Create(
		ctx,
		url,
		schemaOf(s.columns),
		config,
		&table.Options{Compression: b.codec, Store: counted, Now: now},
	)
	if err != nil {
		return nil, err
	}
	m := newModel(s.scenario)
	for o := opLoad; len(costs) <= s.commits; o = opUpsert {
		rows, err := resident(m.next(o))
		if err == nil {
			skipped.Add(int64(commitInterval))
			began := time.Now()
			_, err = t.Upsert(ctx, rows, nil)
			costs = append(costs, cost{counted.Reset(), time.Since(began).Seconds()})
			rows.Release()
		}
		if err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	want, err := m.digest()
	if err = errors.Join(err, t.Close()); err != nil {
		return nil, err
	}
	return costs[1:], want.expect(scanDigest(ctx, url, s.scenario, &table.Options{Now: now}))
}

// smallTable has 10,000 rows, and 100 of them change in each commit.
var smallTable = uuidRides.scaled(0.01).updating(100)

var costHeader = []string{
	"Case",
	"Median ms",
	"Time ratio",
	"Storage calls",
	"Calls ratio",
	"Requests",
	"KiB read",
	"KiB written",
}

// costRow gives means of the counts, so that batched upkeep is in them.
func costRow(name string, costs, base []cost) []string {
	mean := func(costs []cost, count func(cost) int64) (sum float64) {
		for _, c := range costs {
			sum += float64(count(c))
		}
		return sum / float64(len(costs))
	}
	took := func(c cost) float64 { return c.seconds }
	calls := func(c cost) int64 { return int64(c.Calls) }
	return []string{name,
		figure("%.1f", median(costs, took)*1000), ratio(median(costs, took), median(base, took)),
		figure("%.1f", mean(costs, calls)), ratio(mean(costs, calls), mean(base, calls)),
		figure("%.1f", mean(costs, func(c cost) int64 { return int64(c.Requests) })),
		figure("%.1f", mean(costs, func(c cost) int64 { return c.BytesRead })/1024),
		figure("%.1f", mean(costs, func(c cost) int64 { return c.BytesWritten })/1024)}
}

// count applies -scale to a number of commits or partitions.
func (b *bench) count(n int) int { return max(50, int(float64(n)*b.scale)) }

func (b *bench) commitAge(ctx context.Context) error {
	last := b.count(5000)
	costs, err := b.runSeries(ctx, series{scenario: smallTable, commits: last})
	if err != nil {
		return err
	}
	window := last / 25
	var rows [][]string
	for _, end := range []int{last / 10, last} {
		name := fmt.Sprintf("commits %d to %d", end-window+1, end)
		rows = append(rows, costRow(name, costs[end-window:end], costs[last/10-window:last/10]))
	}
	printTable("A commit every 10 s of a virtual clock", costHeader, rows)
	return nil
}

func (b *bench) commitLatency(ctx context.Context) error {
	costs, err := b.runSeries(ctx, series{scenario: smallTable, commits: b.count(200), latency: 30 * time.Millisecond})
	if err != nil {
		return err
	}
	trips := func(c cost) int { return c.RoundTrips }
	row := append(
		costRow(fmt.Sprint(len(costs), " commits"), costs, costs),
		fmt.Sprint(median(costs, trips)),
		fmt.Sprint(percentile(costs, 0.99, trips)),
	)
	printTable(
		"100-row upserts, with 30 ms added to each request",
		slices.Concat(costHeader, []string{"Median round trips", "99th percentile"}),
		[][]string{row},
	)
	return nil
}

func (b *bench) commitPartitions(ctx context.Context) error {
	return b.oneRowInto(ctx, "Upserts that touch one partition", true, 1, b.count(5000))
}

func (b *bench) commitTableWide(ctx context.Context) error {
	return b.oneRowInto(ctx, "Upserts of one row, with keys that can be in any partition", false, 100, b.count(10_000))
}

// oneRowInto compares tables of some numbers of partitions.
func (b *bench) oneRowInto(ctx context.Context, title string, keysPerPartition bool, partitions ...int) error {
	const rowsEach = 100
	var base []cost
	var rows [][]string
	for _, n := range partitions {
		s := partitioned("", n).updating(1)
		s.rows = n * rowsEach
		costs, err := b.runSeries(ctx, series{scenario: s, commits: 100, keysPerPartition: keysPerPartition})
		if err != nil {
			return err
		}
		if base == nil {
			base = costs
		}
		rows = append(rows, costRow(fmt.Sprint("one of ", n), costs, base))
	}
	printTable(title, costHeader, rows)
	return nil
}
