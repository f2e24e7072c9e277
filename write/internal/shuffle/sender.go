package shuffle

import (
	"cmp"
	"context"
	"math/bits"
	"slices"

	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/verdict"
	"github.com/weirlake/weir/write/internal/work"
)

// shardFiles times FileBytes is the least decoded size of a shard of a
// partition's inserts. Each shard ends in a file that is not full.
const shardFiles = 4

// sender sends a bucket's verdicts to their targets, each with its row unless it
// is a drop.
type sender struct {
	worker     *Worker
	bucket     int
	verdicts   *verdict.Set
	segments   []*segment.Segment
	partitions []string // by id
	out        *scatter

	insertTargets []int // by partition
	// stacks numbers the layered inserts anew, in an order that timing cannot change.
	stacks  map[int32]int32
	pending []verdict.Verdict
}

func (w *Worker) sendVerdicts(
	ctx context.Context, env *work.Env, bucket int, rows *segment.Set, verdicts *verdict.Set, emit Emit,
) (sent int64, err error) {
	s := &sender{
		worker: w, bucket: bucket, verdicts: verdicts,
		segments:   slices.Concat(rows.InOrder, verdicts.Fetched),
		partitions: rows.Partitions.Paths(),
		out:        w.newScatter(w.held.Schema, verdictsPart, int64(bucket), emit),
		stacks:     map[int32]int32{},
	}
	defer s.out.close()
	err = env.Reserved(ctx, s.out.footprint(), func() error { return s.run(ctx) })
	return s.out.sent, err
}

func (s *sender) run(ctx context.Context) error {
	if err := s.chooseShards(); err != nil {
		return err
	}
	for _, seg := range s.segments {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := s.sendSegment(seg); err != nil {
			return err
		}
	}
	return s.out.flush()
}

// chooseShards takes this bucket's inserts as a sample of each partition's. With
// powers of two, buckets whose samples differ still share their shards.
func (s *sender) chooseShards() error {
	bytes := make([]int64, len(s.partitions))
	for _, seg := range s.segments {
		err := s.verdicts.Each(seg, func(v verdict.Verdict) {
			if v.Kind == verdict.Insert {
				bytes[v.Partition] += seg.Sizes.Of(v.Row)
			}
		})
		if err != nil {
			return err
		}
	}
	job := s.worker.job
	for id, path := range s.partitions {
		wanted := bytes[id] * int64(job.Buckets) / (shardFiles * job.Sizes.FileBytes)
		shards := 1 << (bits.Len64(uint64(wanted)|1) - 1)
		s.insertTargets = append(s.insertTargets, s.worker.targetOf(path, s.bucket%shards))
	}
	return nil
}

func (s *sender) sendSegment(seg *segment.Segment) error {
	s.pending = s.pending[:0]
	err := s.verdicts.Each(seg, func(v verdict.Verdict) { s.pending = append(s.pending, v) })
	if err != nil || len(s.pending) == 0 {
		return err
	}
	slices.SortFunc(s.pending, compareVerdicts)
	batches, err := spill.Load([]*spill.Batch{seg.Batch})
	if err != nil {
		return err
	}
	if err := s.out.begin(batches[0], seg.Sizes.Total); err != nil {
		return err
	}
	for _, v := range s.pending {
		target := s.addVerdict(v)
		if v.Kind == verdict.Drop {
			continue
		}
		if err := s.out.add(target, v.Row, seg.Sizes.Of(v.Row)); err != nil {
			return err
		}
	}
	return nil
}

// compareVerdicts is a total order: only drops can share both a row and a kind.
func compareVerdicts(a, b verdict.Verdict) int {
	if a.Row != b.Row {
		return cmp.Compare(a.Row, b.Row)
	}
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.OldRow, b.OldRow))
}

// addVerdict adds a verdict to its target's next part, and returns that target.
func (s *sender) addVerdict(v verdict.Verdict) (target int) {
	var partition string
	if v.Kind == verdict.Insert {
		target, partition = s.insertTargets[v.Partition], s.partitions[v.Partition]
	} else {
		target = int(s.worker.targets[v.Group])
	}
	if v.Stack != 0 {
		v.Stack = renumber(s.stacks, v.Stack)
	}
	o := &s.out.outboxes[target]
	o.verdicts = appendVerdict(o.verdicts, v, partition)
	o.verdictCount++
	return target
}

// renumber numbers ids from 1, in the order in which they come.
func renumber[ID comparable](numbers map[ID]int32, id ID) int32 {
	if numbers[id] == 0 {
		numbers[id] = int32(len(numbers) + 1)
	}
	return numbers[id]
}
