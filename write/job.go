package write

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write/internal/shuffle"
)

// JobOptions describe an upsert whose stages run on many machines.
type JobOptions struct {
	// Slices and Stored are the table's file groups and columns before the job.
	Slices     []fileview.Slice
	Stored     *arrow.Schema
	Tombstones []fileview.StateFile
	// Buckets is the number of tasks that resolve keys, and of those that write files.
	Buckets int
	Plan    PlanOptions
}

// NewJob checks a request, whose one stream gives only the input's schema, and
// returns what workers need to Join the job.
func (w *Writer) NewJob(r *Request, o JobOptions) ([]byte, error) {
	job := &shuffle.Job{Slices: o.Slices, Buckets: o.Buckets, Seed: o.Plan.Seed, Sizes: w.sizes()}
	job.Tombstones, job.Began = o.Tombstones, w.Now()
	job.Frozen = map[fileview.Group]bool{}
	for _, slice := range o.Slices {
		if o.Plan.frozen(slice) {
			job.Frozen[slice.Group] = true
		}
	}
	if err := job.SetInput(w.prepareRequest(r), o.Stored); err != nil {
		return nil, err
	}
	return shuffle.Marshal(job)
}

// Worker runs a job's tasks in one process. Package table documents its methods.
type Worker = shuffle.Worker

// Join returns a worker that has the writer's resources and the job's settings.
func (w *Writer) Join(job []byte) (*Worker, error) {
	parsed, err := shuffle.Unmarshal[shuffle.Job](job)
	if err != nil {
		return nil, err
	}
	return shuffle.Join(parsed, w.resources(), w.pool, w.cache)
}

// Outcome is what a job's tasks did in all: the Partitions of its input, its Counts,
// the files Written, its Tombstones,
// and the bytes Copied and Encoded.
type Outcome = shuffle.Outcome

// ParseOutcome reads what Worker.Sum returned.
func ParseOutcome(data []byte) (*Outcome, error) { return shuffle.Unmarshal[Outcome](data) }

// MayHold returns a test for the partitions that may hold a key of an input with
// rows in the given ones.
func (l *Layout) MayHold(partitions []string) func(partition string) bool {
	return shuffle.MayHold(l.table, partitions)
}
