package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// choose applies -only to a suite's cases.
func choose[T any](only string, cases []T, name func(T) string) ([]T, error) {
	if only == "" {
		return cases, nil
	}
	var known []string
	for _, c := range cases {
		known = append(known, name(c))
	}
	var chosen []T
	for _, want := range names(only) {
		i := slices.Index(known, want)
		if i < 0 {
			return nil, fmt.Errorf("-only: nothing is named %q: choose from %v", want, known)
		}
		chosen = append(chosen, cases[i])
	}
	return chosen, nil
}

func scenarioName(s scenario) string { return s.name }

func (b *bench) title(name string, s scenario) string {
	return fmt.Sprintf("%s: %d rows, %s", name, s.scaled(b.scale).rows, b.codec)
}

func (b *bench) scenarios(ctx context.Context) error {
	chosen, err := choose(b.cases, scenarios, scenarioName)
	if err != nil {
		return err
	}
	writers, err := b.chosenWriters(ctx)
	if err != nil {
		return err
	}
	var standings [][]string
	for _, s := range chosen {
		samples, err := b.compare(ctx, s, ordinary(b.upserts), writers...)
		if err != nil {
			return err
		}
		printSamples(b.title(s.name, s), samples)
		standings = append(standings, standing(samples)...)
	}
	printTable("Weir against the copy-on-write peers", standingHeader, standings)
	return nil
}

// A contest runs one history through Weir under several tunings.
type contest struct {
	name     string
	scenario scenario
	ops      []op
	writers  []writer
}

func (b *bench) contests(ctx context.Context, all ...contest) error {
	chosen, err := choose(b.cases, all, func(c contest) string { return c.name })
	if err != nil {
		return err
	}
	for _, c := range chosen {
		samples, err := b.compare(ctx, c.scenario, c.ops, c.writers...)
		if err != nil {
			return err
		}
		printSamples(b.title(c.name, c.scenario), samples)
	}
	return nil
}

func (b *bench) budget(ctx context.Context) error {
	const unlimited = 1 << 50
	var all []contest
	add := func(name string, s scenario, t tuning) {
		t.Stream = true
		free := t
		free.Budget = unlimited
		all = append(
			all,
			contest{
				name,
				s,
				[]op{opLoad, opUpsert},
				[]writer{weir("no limit", free), weir(fmt.Sprint(t.Budget/mib, " MiB"), t)},
			},
		)
	}
	for _, on := range []struct {
		suffix string
		cores  int
	}{{"", 0}, {"-64-cores", 64}} {
		t := tuning{Budget: 256 * mib, Cores: on.cores}
		manyPartitions := partitioned("3000-partitions", 3000)
		for _, s := range []scenario{uuidRides.scaled(10), half.scaled(10), rag.scaled(10), manyPartitions} {
			add(s.name+on.suffix, s, t)
		}
		t.Tables = 8
		add("eight-tables"+on.suffix, uuidRides, t)
	}
	add("16MiB", uuidRides, tuning{Budget: 16 * mib})
	return b.contests(ctx, all...)
}

func (b *bench) scaling(ctx context.Context) error {
	return b.parts(ctx, part{"rows", b.tenTimesTheRows}, part{"cores", b.oneCoreAndTwo})
}

// A part is a case of a suite whose cases have little in common.
type part struct {
	name string
	run  func(context.Context) error
}

func (b *bench) parts(ctx context.Context, all ...part) error {
	chosen, err := choose(b.cases, all, func(p part) string { return p.name })
	if err != nil {
		return err
	}
	for _, p := range chosen {
		if err := p.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}

func (b *bench) tenTimesTheRows(ctx context.Context) error {
	var all []sample
	for _, times := range []float64{1, 10} {
		w := weir(fmt.Sprintf("%gx the rows", times), tuning{Stream: true, Budget: 256 * mib})
		samples, err := b.compare(ctx, uuidRides.scaled(times), ordinary(b.upserts), w)
		if err != nil {
			return err
		}
		all = append(all, samples...)
	}
	printSamples(b.title("uuid in 256 MiB", uuidRides), all)
	return nil
}

func (b *bench) oneCoreAndTwo(ctx context.Context) error {
	const oneFile = 1 << 30
	samples, err := b.compare(ctx, uuidRides, ordinary(b.upserts),
		weir("2 cores", tuning{Cores: 2, FileBytes: oneFile}), weir("1 core", tuning{Cores: 1, FileBytes: oneFile}))
	printSamples(b.title("uuid in one file group", uuidRides), samples)
	return err
}

func (b *bench) pool(ctx context.Context) error {
	const most = 32
	on := func(name string, t tuning) contest {
		c := contest{name: name, scenario: partitioned("64-partitions", 64), ops: ordinary(b.upserts)[:1+b.upserts]}
		t.MinTasks, t.MaxTasks = 1, most
		c.writers = []writer{weirOpen("adaptive", t)}
		for n := 1; n <= most; n *= 2 {
			t.MinTasks, t.MaxTasks = n, n
			c.writers = append(c.writers, weirOpen(fmt.Sprint("fixed at ", n), t))
		}
		return c
	}
	return b.contests(ctx,
		on("disk", tuning{}),
		on("latency", tuning{Latency: 50 * time.Millisecond}),
		on("bandwidth", tuning{BytesPerSecond: 100 * mib}))
}
