package write

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/spill"
)

// Input is the prepared rows of one call. It does not depend on the table's
// files, so a write that loses a race uses it again.
type Input struct {
	*Writer
	layout      *Layout
	traits      Traits
	neverSpills bool
	stashed     *stashed
	meter       *Meter
	lane        *cpu.Lane
	// scoped means that a key is one key only within its partition.
	scoped bool

	file  *spill.File
	stash *spill.Stash
	keys  *spill.Spool

	mu           sync.Mutex
	segments     []*segment // by id, which follows arrival
	ordered      []*segment // as in the streams' concatenation
	partitions   []string   // by id
	partitionIDs map[string]int32
	rows         int64
}

func (w *Writer) newInput(r *Request, form *stashed) *Input {
	file := spill.NewFile(w.TempDir)
	return &Input{
		Writer: w, layout: r.Layout, traits: r.Traits, neverSpills: r.neverSpills, stashed: form, meter: r.Meter, lane: w.Queue.Open(),
		scoped: r.withinPartition(), partitionIDs: map[string]int32{},
		file: file, stash: spill.NewStash(w.Budget, file, form.schema), keys: spill.NewSpool(w.Budget, file),
	}
}

// Prepare reads the streams, several at once. The result equals that of their
// concatenation. The caller closes it.
func (w *Writer) Prepare(ctx context.Context, r *Request) (*Input, error) {
	preparers, form, err := r.preparers()
	if err != nil {
		return nil, err
	}
	in := w.newInput(r, form)
	jobs, running := errgroup.WithContext(ctx)
	jobs.SetLimit(1 + w.Queue.Workers()) // one is the readers' own
	jobs.Go(func() error {
		return w.eachStream(running, len(r.Streams), func(ctx context.Context, i int) error {
			err := w.cutSegments(ctx, r.Streams[i], func(raw rawSegment) error { return in.add(running, jobs, preparers[i], raw) })
			return r.inStream(err, i)
		})
	})
	if err := jobs.Wait(); err != nil {
		in.Close()
		return nil, err
	}
	in.rank()
	return in, nil
}

// add starts the job that prepares a segment, once the budget has room for it.
func (in *Input) add(ctx context.Context, jobs *errgroup.Group, p *preparer, raw rawSegment) error {
	release, err := in.reserve(ctx, in.meter, 3*raw.bytes)
	if err != nil {
		spill.Release(raw.slices)
		return err
	}
	seg := &segment{stream: p.stream, firstRow: raw.firstRow, rows: raw.rows}
	in.mu.Lock()
	seg.id = int32(len(in.segments))
	in.segments = append(in.segments, seg)
	in.rows += int64(raw.rows)
	in.mu.Unlock()

	jobs.Go(func() error {
		defer release()
		defer spill.Release(raw.slices)
		defer in.meter.Advance(int64(raw.rows))
		work := &preparation{preparer: p, in: in, seg: seg}
		return p.inStream(in.lane.Do(ctx, urgent, func(w *cpu.Worker) error { return work.run(w, raw) }), p.stream)
	})
	return nil
}

func (in *Input) rank() {
	in.ordered = slices.SortedFunc(slices.Values(in.segments), func(a, b *segment) int {
		return cmp.Or(cmp.Compare(a.stream, b.stream), cmp.Compare(a.firstRow, b.firstRow))
	})
	for rank, seg := range in.ordered {
		seg.rank = int32(rank)
	}
}

// identify returns the ids of partitions, giving one to each that is new.
func (in *Input) identify(paths []string) []int32 {
	in.mu.Lock()
	defer in.mu.Unlock()
	ids := make([]int32, len(paths))
	for i, path := range paths {
		id, ok := in.partitionIDs[path]
		if !ok {
			id = int32(len(in.partitions))
			in.partitions, in.partitionIDs[path] = append(in.partitions, path), id
		}
		ids[i] = id
	}
	return ids
}

func (in *Input) partitionID(path string) int32 {
	if id, ok := in.partitionIDs[path]; ok {
		return id
	}
	return noPartition
}

func (in *Input) hash(key []byte, partition int32) uint64 {
	return in.Known.hash(key) + in.scope(partition)
}

// scope is what a partition adds to the hashes of its keys.
func (in *Input) scope(partition int32) uint64 {
	if !in.scoped {
		return 0
	}
	return uint64(partition) * 0x9e3779b97f4a7c15
}

// Rows is the number of rows read.
func (in *Input) Rows() int64 { return in.rows }

// Partitions returns the partitions that the rows name.
func (in *Input) Partitions() []string { return in.partitions }

// HasPartition reports whether a row names the partition.
func (in *Input) HasPartition(path string) bool {
	_, ok := in.partitionIDs[path]
	return ok
}

// Scoped reports whether the keys can be in those partitions only.
func (in *Input) Scoped() bool { return in.scoped }

// Close frees the input's memory and disk space.
func (in *Input) Close() {
	in.stash.Close()
	in.keys.Close()
	in.closeFile(in.file)
	in.lane.Close()
}

func (in *Input) closeFile(f *spill.File) {
	in.meter.record(func(c *Costs) { c.Spilled += f.Size() })
	f.Close()
}
