// Package weirio is an Apache Beam sink that upserts a bounded collection into a
// Hudi table, as one commit. Build and run the pipeline inside Table.Distribute:
//
//	result, err := tbl.Distribute(ctx, schema, nil, func(ctx context.Context, job string) error {
//		p, s := beam.NewPipelineWithRoot()
//		weirio.Write(s, url, job, inputs(s), nil)
//		return beamx.Run(ctx, p)
//	})
package weirio

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/filter"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/table"
)

func init() {
	register.DoFn5x1[context.Context, Input, func(int, []byte), func(string), func([]byte), error](&splitFn{})
	register.DoFn3x0[[]byte, func(*string) bool, func(int)](&listFn{})
	register.DoFn4x1[context.Context, int, func(int, []byte), func([]byte), error](&searchFn{})
	register.DoFn5x1[context.Context, int, func(*[]byte) bool, func(int, []byte), func([]byte), error](&resolveFn{})
	register.DoFn4x1[context.Context, int, func(*[]byte) bool, func([]byte), error](&writeFn{})
	register.DoFn4x1[context.Context, []byte, func(*string) bool, func(*[]byte) bool, error](&finishFn{})
	register.Emitter1[int]()
	register.Emitter1[string]()
	register.Emitter1[[]byte]()
	register.Emitter2[int, []byte]()
	register.Iter1[string]()
	register.Iter1[[]byte]()
}

// Options apply to each worker process. A nil pointer and zero fields mean the defaults.
type Options struct {
	// BudgetBytes bounds the sink's memory. The default is that of memory.Default.
	BudgetBytes int64
	// TempDir takes the parts that a task receives. The default is the system's.
	TempDir string
}

// Write does the work of a job that Table.Distribute began on the table at url.
// inputs is a bounded PCollection<Input> in the global window. The URL becomes
// part of the pipeline; workers find their credentials in their own environment.
func Write(s beam.Scope, url, job string, inputs beam.PCollection, opts *Options) {
	s = s.Scope("weirio.Write")
	t := task{URL: url, Job: job, Options: *cmp.Or(opts, new(Options))}

	rows, partitions, split := beam.ParDo3(s, &splitFn{t}, inputs)
	named := beam.SideInput{Input: filter.Distinct(s, partitions)}
	toSearch := beam.Reshuffle(s, beam.ParDo(s, &listFn{t}, beam.Impulse(s), named))
	keys, searched := beam.ParDo2(s, &searchFn{t}, toSearch)

	buckets := beam.GroupByKey(s.Scope("ByBucket"), beam.Flatten(s, rows, keys))
	winners, resolved := beam.ParDo2(s, &resolveFn{t}, buckets)
	written := beam.ParDo(s, &writeFn{t}, beam.GroupByKey(s.Scope("ByTarget"), winners))
	beam.ParDo0(s, &finishFn{t}, beam.Impulse(s), named, beam.SideInput{
		Input: beam.Flatten(s, split, searched, resolved, written),
	})
}

// The counters of bytes that each stage sends into a shuffle.
var (
	splitBytes   = beam.NewCounter("weir", "split_bytes")
	searchBytes  = beam.NewCounter("weir", "search_bytes")
	resolveBytes = beam.NewCounter("weir", "resolve_bytes")
)

func counted(ctx context.Context, bytes beam.Counter, emit func(int, []byte)) table.Emit {
	return func(to int, part []byte) error {
		bytes.Inc(ctx, int64(len(part)))
		emit(to, part)
		return nil
	}
}

func values[T any](next func(*T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		var value T
		for next(&value) && yield(value) {
		}
	}
}

// reportTo returns a function that takes the results of a task.
func reportTo(emit func([]byte)) func([]byte, error) error {
	return func(report []byte, err error) error {
		if err == nil {
			emit(report)
		}
		return err
	}
}

type splitFn struct{ task }

func (f *splitFn) ProcessElement(
	ctx context.Context, in Input, emit func(int, []byte), emitPartition func(string), report func([]byte),
) error {
	// Split reserves only what it needs itself, not what decodes its input.
	f.session.budget.Hold(memory.Input, files.WorkerBytes)
	defer f.session.budget.Drop(memory.Input, files.WorkerBytes)
	rows, closeInput, err := in.open(ctx, f.session.table.Schema(), f.session.Added(), f.TempDir)
	if err != nil {
		return err
	}
	defer closeInput()
	partitions, sent, err := f.session.Split(ctx, in.Position, rows, counted(ctx, splitBytes, emit))
	if err != nil {
		return in.blame(err)
	}
	for _, partition := range partitions {
		emitPartition(partition)
	}
	report(sent)
	return nil
}

type listFn struct{ task }

func (f *listFn) ProcessElement(_ []byte, partitions func(*string) bool, emit func(int)) {
	for _, file := range f.session.Searches(slices.Collect(values(partitions))) {
		emit(file)
	}
}

type searchFn struct{ task }

func (f *searchFn) ProcessElement(ctx context.Context, file int, emit func(int, []byte), report func([]byte)) error {
	return reportTo(report)(f.session.Search(ctx, file, counted(ctx, searchBytes, emit)))
}

type resolveFn struct{ task }

func (f *resolveFn) ProcessElement(
	ctx context.Context, bucket int, parts func(*[]byte) bool, emit func(int, []byte), report func([]byte),
) error {
	return reportTo(report)(f.session.Resolve(ctx, bucket, values(parts), counted(ctx, resolveBytes, emit)))
}

type writeFn struct{ task }

func (f *writeFn) ProcessElement(ctx context.Context, target int, parts func(*[]byte) bool, report func([]byte)) error {
	return reportTo(report)(f.session.Write(ctx, target, values(parts)))
}

type finishFn struct{ task }

func (f *finishFn) ProcessElement(
	ctx context.Context, _ []byte, partitions func(*string) bool, reports func(*[]byte) bool,
) error {
	return f.session.Finish(ctx, slices.Collect(values(partitions)), values(reports))
}
