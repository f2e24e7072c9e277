package shuffle

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/pool"
	"github.com/weirlake/weir/write/internal/prepare"
	"github.com/weirlake/weir/write/internal/work"
)

// Worker runs a job's tasks in one process. It is safe for concurrent use.
type Worker struct {
	job       *Job
	resources work.Env // which each task opens
	pool      *pool.Pool
	cache     *oldfile.Cache

	table *layout.Table
	// columns are those that Split sends, and held is the form in which Resolve does.
	columns *arrow.Schema
	held    *layout.Rows
	// targets has the target of each of the job's slices.
	targets []int32
}

// Join returns a worker that has a process's resources and the job's settings.
func Join(j *Job, resources work.Env, tasks *pool.Pool, cache *oldfile.Cache) (*Worker, error) {
	w := &Worker{job: j, resources: resources, pool: tasks, cache: cache}
	if err := w.readTable(); err != nil {
		return nil, err
	}
	empty, err := ipc.NewReader(bytes.NewReader(j.Columns))
	if err != nil {
		return nil, err
	}
	defer empty.Release()
	w.columns = empty.Schema()
	w.assignSlices()
	w.held, _, err = prepare.Describe(w.request(empty))
	return w, err
}

func (w *Worker) readTable() error {
	p, err := props.Parse(w.job.Properties)
	if err != nil {
		return err
	}
	s, err := schema.FromAvro(w.job.Schema)
	if err != nil {
		return err
	}
	generator, err := keys.NewGenerator(p, s.Arrow())
	if err != nil {
		return err
	}
	w.table, err = layout.New(p, s, generator)
	if err != nil {
		return err
	}
	w.table.CheckSpelling = w.job.CheckSpelling
	return nil
}

func (w *Worker) request(stream array.RecordReader) *prepare.Request {
	return &prepare.Request{
		Table:   w.table,
		Traits:  prepare.Traits{LooksUp: true, StoresRows: true},
		Streams: []array.RecordReader{stream},
		Partial: w.job.Partial,
		Seed:    w.cache.Seed,
	}
}

// Added returns the job's columns in which no stored row has a value.
func (w *Worker) Added() []arrow.Field {
	isStored := func(f arrow.Field) bool { return !slices.Contains(w.job.Added, f.Name) }
	return slices.DeleteFunc(w.columns.Fields(), isStored)
}

// Searches returns the numbers of the slices that may hold keys of an input with
// rows in these partitions.
func (w *Worker) Searches(partitions []string) (numbers []int) {
	mayHold := MayHold(w.table, partitions)
	for i, slice := range w.job.Slices {
		if mayHold(slice.Partition) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}

// keySeed and bucketOf place a key alike in every process.
func (w *Worker) keySeed(partition string) uint64 {
	if w.table.Scoped() {
		return xxh3.HashString(partition)
	}
	return 0
}

func (w *Worker) bucketOf(key []byte, seed uint64) int {
	return int(xxh3.HashSeed(key, seed) % uint64(w.job.Buckets))
}

// targetOf deals a partition's files, and the shards of its inserts, to targets.
func (w *Worker) targetOf(partition string, i int) int {
	return int((xxh3.HashString(partition)>>1 + uint64(i)) % uint64(w.job.Buckets))
}

// assignSlices deals the smallest files first, so that they meet the inserts.
func (w *Worker) assignSlices() {
	all := w.job.Slices
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(all[a].Partition, all[b].Partition), cmp.Compare(all[a].Base.Size, all[b].Base.Size))
	})
	w.targets = make([]int32, len(all))
	first := 0
	for rank, i := range order {
		if all[i].Partition != all[order[first]].Partition {
			first = rank
		}
		w.targets[i] = int32(w.targetOf(all[i].Partition, rank-first))
	}
}

func checkNumber(what string, number, count int) error {
	if number < 0 || number >= count {
		return fmt.Errorf("there is no %s %d: the job has %d", what, number, count)
	}
	return nil
}
