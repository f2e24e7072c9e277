package table_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// engine runs a job as an unreliable cluster would: tasks run once or twice, on
// either of two workers, and parts come in any order, from either attempt or both.
type engine struct {
	*fixture
	rng     *rand.Rand
	schema  *arrow.Schema
	inputs  [][]row
	job     string
	workers []*table.Worker

	partitions       []string
	buckets, targets shuffle
	reports          [][]byte
}

type shuffle map[int][][]byte

func (s shuffle) emit(to int, part []byte) error {
	s[to] = append(s[to], part)
	return nil
}

func (f *fixture) engine(seed uint64, s *arrow.Schema, inputs ...[]row) *engine {
	return &engine{
		fixture: f, rng: testrows.Rand(seed), schema: s, inputs: inputs, buckets: shuffle{}, targets: shuffle{},
	}
}

// distribute runs all stages, and calls last before the job is committed.
func (e *engine) distribute(opts *table.JobOptions, last func() error) (*table.Result, error) {
	return e.Distribute(e.t.Context(), e.schema, opts, func(_ context.Context, job string) error {
		e.resolve(job)
		e.write()
		if err := e.finish(); err != nil || last == nil {
			return err
		}
		return last()
	})
}

func (e *engine) join(st store.Store) *table.Worker {
	w, err := e.rival(st).Join(e.t.Context(), e.job)
	must(e.t, err)
	return w
}

func (e *engine) attempt(to shuffle, task func(*table.Worker, table.Emit) ([]byte, error)) {
	for range 1 + e.rng.IntN(2) {
		report, err := task(pick(e.rng, e.workers...), to.emit)
		must(e.t, err)
		e.reports = append(e.reports, report)
	}
}

func (e *engine) shuffled(values [][]byte) func(func([]byte) bool) {
	e.rng.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	return slices.Values(values)
}

func (e *engine) start(job string) {
	e.job = job
	remote := storetest.Wrap(e.options.Store, storetest.Options{Remote: true})
	e.workers = []*table.Worker{e.join(e.options.Store), e.join(remote)}
}

// splitInto makes one attempt at an input whose position is 0.
func (e *engine) splitInto(to shuffle, rows []row, batchRows int) {
	reader := testrows.Reader(e.arrow, e.schema, rows, batchRows)
	defer reader.Release()
	_, report, err := e.workers[0].Split(e.t.Context(), 0, reader, to.emit)
	must(e.t, err)
	e.reports = append(e.reports, report)
}

// resolve runs the stages before Write.
func (e *engine) resolve(job string) {
	ctx := e.t.Context()
	e.start(job)
	for position, rows := range e.inputs {
		seed := e.rng.Uint64()
		e.attempt(e.buckets, func(w *table.Worker, emit table.Emit) ([]byte, error) {
			reader := e.dressed(seed, rows)
			defer reader.Release()
			partitions, report, err := w.Split(ctx, int64(position), reader, emit)
			e.partitions = append(e.partitions, partitions...)
			return report, err
		})
	}
	for _, file := range e.workers[0].Searches(e.partitions) {
		e.attempt(e.buckets, func(w *table.Worker, emit table.Emit) ([]byte, error) {
			return w.Search(ctx, file, emit)
		})
	}
	for _, bucket := range slices.Sorted(maps.Keys(e.buckets)) {
		e.attempt(e.targets, func(w *table.Worker, emit table.Emit) ([]byte, error) {
			return w.Resolve(ctx, bucket, e.shuffled(e.buckets[bucket]), emit)
		})
	}
}

func (e *engine) dressed(seed uint64, rows []row) array.RecordReader {
	rng := testrows.Rand(seed)
	return testrows.DressedReader(rng, e.arrow, e.schema, rows, pick(rng, 17, 1000))
}

func (e *engine) write() {
	for _, target := range slices.Sorted(maps.Keys(e.targets)) {
		e.attempt(nil, func(w *table.Worker, _ table.Emit) ([]byte, error) {
			return w.Write(e.t.Context(), target, e.shuffled(e.targets[target]))
		})
	}
}

func (e *engine) finish() error {
	return e.workers[0].Finish(e.t.Context(), e.partitions, e.shuffled(e.reports))
}

// zombie starts an attempt at the only target, and pauses it between its last check
// and its put. wake lets it go on, and returns its error. If dies, the put is its last call.
func (e *engine) zombie() (wake func(dies bool) error) {
	st := storetest.Wrap(e.options.Store, storetest.Options{})
	w := e.join(st)
	paused, fate, ended := make(chan struct{}), make(chan bool), make(chan error)
	st.SetHook(func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.Publish {
			close(paused)
			if <-fate {
				st.SetHook(func(storetest.Call) storetest.Fault { return storetest.CrashBefore })
			}
		}
		return storetest.None
	})
	parts := slices.Clone(e.targets[0])
	go func() {
		_, err := w.Write(context.Background(), 0, slices.Values(parts))
		ended <- err
	}()
	<-paused
	return func(dies bool) error {
		fate <- dies
		return <-ended
	}
}
