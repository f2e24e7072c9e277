package shuffle

import (
	"context"
	"iter"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write/internal/merge"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/tombstone"
	"github.com/weirlake/weir/write/internal/verdict"
	"github.com/weirlake/weir/write/internal/work"
)

// Write plans and merges the files of one target, and stores them in st.
func (w *Worker) Write(
	ctx context.Context, target int, parts iter.Seq[[]byte], st store.Store, marker merge.Marker, name tombstone.Namer,
) ([]byte, error) {
	inbox, err := w.receive(ctx, parts, target, verdictsPart, tombstonesPart)
	if err != nil {
		return nil, err
	}
	defer inbox.close()
	env := w.resources.Open(new(work.Meter))
	defer env.Close()
	env.Store = st
	scratch := env.NewSpillFile()
	defer env.CloseSpillFile(scratch)

	r := &receiver{
		worker: w, env: env, target: int32(target),
		opener:   oldfile.NewOpener(ctx, env, w.cache),
		rows:     segment.NewSet(env, w.held, scratch),
		verdicts: verdict.NewSet(env, scratch),
		groups:   map[int32]int32{},
		stacks:   map[[2]int32]int32{},
	}
	defer r.close()
	err = env.Reserved(ctx, r.footprint(), func() error { return r.read(ctx, inbox.ofKind(verdictsPart)) })
	if err != nil {
		return nil, err
	}

	planned, err := plan.Make(ctx, env, plan.Request{
		Rows: r.rows, Verdicts: r.verdicts, Sizes: w.job.Sizes, Scratch: scratch,
		Seed:    w.job.Seed,
		Numbers: &plan.Numbers{Next: target, Step: w.job.Buckets},
		Frozen:  func(s fileview.Slice) bool { return w.job.Frozen[s.Group] },
	})
	if err != nil {
		return nil, err
	}
	defer planned.Close()
	r.verdicts.Close()

	sink := &merge.BaseFiles{Env: env, Plan: planned, Sizes: w.job.Sizes, Opener: r.opener}
	defer sink.Close()
	report := w.newReport(writeStage, target)
	report.Received = totalCount(inbox.parts)
	request := merge.Request{Tasks: planned.Tasks, Marker: marker, Sink: sink, Pool: w.pool}
	report.Written, err = merge.Run(ctx, env, request)
	if err != nil {
		return nil, err
	}
	report.Tombstones, err = w.writeTombstones(ctx, env, inbox.ofKind(tombstonesPart), scratch, name)
	costs := env.Meter.Costs()
	report.Copied, report.Encoded = costs.Copied, costs.Encoded
	return report.marshal(err)
}

// receiver gathers the rows and the verdicts that the buckets sent to a target.
type receiver struct {
	worker *Worker
	env    *work.Env
	target int32
	opener *oldfile.Opener

	rows     *segment.Set
	verdicts *verdict.Set
	out      verdict.Writer
	// groups has the number among the verdicts' groups of each of the job's slices
	// that is there.
	groups map[int32]int32
	stacks map[[2]int32]int32 // by bucket, and the bucket's own number
}

func (r *receiver) close() {
	r.verdicts.Close()
	r.rows.Close()
	r.opener.Close()
}

func (r *receiver) footprint() int64 {
	var largest int64
	for i, slice := range r.worker.job.Slices {
		if r.worker.targets[i] == r.target {
			largest = max(largest, slice.Base.Size)
		}
	}
	return 4*segment.MaxBytes + 4*oldfile.Tail(largest).Length
}

func (r *receiver) read(ctx context.Context, parts []received) error {
	r.out.Begin(r.verdicts, new(spill.Staging))
	for _, part := range parts {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := r.readPart(ctx, part); err != nil {
			return err
		}
	}
	r.rows.Finish()
	r.verdicts.Stacks.Store(int32(len(r.stacks)))
	if err := r.addSmallFiles(ctx); err != nil {
		return err
	}
	return r.out.End()
}

// addSmallFiles adds the target's files that can take its inserts.
func (r *receiver) addSmallFiles(ctx context.Context) error {
	job := r.worker.job
	for i, slice := range job.Slices {
		isSmall := r.worker.targets[i] == r.target && slice.Base.Size < job.Sizes.SmallFileBytes()
		if !isSmall || r.rows.Partitions.ID(slice.Partition) == segment.NoPartition {
			continue
		}
		if _, err := r.group(ctx, int32(i)); err != nil {
			return err
		}
	}
	return nil
}

func (r *receiver) readPart(ctx context.Context, part received) error {
	b, err := part.body()
	if err != nil {
		return err
	}
	verdicts := &body{rest: b.text()}
	seg, err := r.addSegment(b)
	if err != nil {
		return err
	}
	for row := int32(0); verdicts.more(); {
		v, partition := verdicts.verdict()
		if verdicts.err != nil {
			return verdicts.err
		}
		if err := r.localise(ctx, &v, partition, int32(part.header.Source)); err != nil {
			return err
		}
		if v.Kind == verdict.Drop {
			r.out.AddRowlessDrop(v.Group, v.OldRow)
			continue
		}
		if seg == nil || int(row) >= seg.Rows {
			return errMalformed
		}
		v.Row = row
		r.out.Add(seg, v)
		row++
	}
	return nil
}

// addSegment returns nil for a part with nothing but drops.
func (r *receiver) addSegment(b *body) (*segment.Segment, error) {
	if !b.more() {
		return nil, b.err
	}
	batch, err := b.rows(r.env.Allocator)
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	seg := r.rows.Add(0, r.rows.Rows, int(batch.NumRows()))
	return seg, r.rows.Hold(seg, batch)
}

// localise changes the numbers in a verdict from a bucket's to this target's.
func (r *receiver) localise(ctx context.Context, v *verdict.Verdict, partition []byte, bucket int32) (err error) {
	if v.Kind != verdict.Insert {
		v.Group, err = r.group(ctx, v.Group)
		if err == nil && int(v.OldRow) >= r.verdicts.Groups[v.Group].Shape.Rows {
			return errMalformed
		}
		return err
	}
	v.Partition = r.rows.Partitions.ID(string(partition))
	if v.Partition == segment.NoPartition {
		v.Partition = r.rows.Partitions.Add(string(partition))[0]
	}
	if v.Stack != 0 {
		v.Stack = renumber(r.stacks, [2]int32{bucket, v.Stack})
	}
	return nil
}

// group adds one of the job's slices to the verdicts when it is first needed.
func (r *receiver) group(ctx context.Context, inJob int32) (int32, error) {
	if number, ok := r.groups[inJob]; ok {
		return number, nil
	}
	if err := checkNumber("file", int(inJob), len(r.worker.job.Slices)); err != nil {
		return 0, err
	}
	slice := r.worker.job.Slices[inJob]
	open, err := r.opener.Open(ctx, *slice.Base)
	if err != nil {
		return 0, oldfile.Blame(*slice.Base, err)
	}
	defer open.Close()
	r.groups[inJob] = r.verdicts.AddGroup(slice, oldfile.Describe(*slice.Base, open.Footer, r.worker.table))
	return r.groups[inJob], nil
}
