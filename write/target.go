package write

import (
	"cmp"
	"context"
	"iter"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/store"
)

// Write plans and merges the files of one target, and stores them in st.
func (n *Node) Write(ctx context.Context, target int, parts iter.Seq[[]byte], marker Marker, st store.Store) (*Report, error) {
	inbox := spill.NewFile(n.writer.TempDir)
	defer inbox.Close()
	all, err := n.receive(ctx, inbox, parts, target, verdictsPart)
	if err != nil {
		return nil, err
	}
	defer n.holdLists(len(all), 0)()
	writer := n.writer
	writer.Store = st
	in := writer.newInput(n.request(), n.form)
	defer in.Close()
	t := &targetInput{Located: in.newLocated(ctx), node: n, target: int32(target), opened: map[int32]*oldFile{}, layeredIDs: map[[2]int32]int32{}}
	defer t.Close()
	if err := in.reserved(ctx, in.meter, t.footprint(), func() error { return t.read(ctx, all) }); err != nil {
		return nil, err
	}

	plan, err := t.Plan(ctx, PlanOptions{
		Seed:   n.job.Seed,
		Frozen: func(f fileview.File) bool { return n.job.Frozen[f.Group()] },
		number: numbering(target, n.job.Buckets),
	})
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	written, err := plan.Merge(ctx, marker)
	costs := in.meter.Costs()
	return &Report{Stage: writeStage, Task: target, Received: totalCount(all), Written: written, Copied: costs.Copied, Encoded: costs.Encoded}, err
}

// targetInput is an input whose verdicts are given, not looked up.
type targetInput struct {
	*Located
	node    *Node
	target  int32
	staging spill.Staging
	// opened has the job's files that are in files, by their number in the job.
	opened     map[int32]*oldFile
	layeredIDs map[[2]int32]int32 // by bucket and its own id
}

func (t *targetInput) footprint() int64 {
	var largest int64
	for i, f := range t.node.job.Files {
		if t.node.targets[i] == t.target {
			largest = max(largest, f.Size)
		}
	}
	return 4*segmentBytes + 4*tailBytes(largest)
}

func (t *targetInput) read(ctx context.Context, parts []received) error {
	// A drop comes without a row, so all belong to a segment that has no parcel.
	t.fetched = []*segment{{rows: 1}}
	t.staging.Begin(t.verdicts)
	for _, part := range parts {
		if err := cmp.Or(context.Cause(ctx), t.readPart(ctx, part)); err != nil {
			return err
		}
	}
	t.ordered = t.segments
	t.layered.Store(int32(len(t.layeredIDs)))
	for i, f := range t.node.job.Files {
		if t.node.targets[i] == t.target && f.Size < t.smallBytes() && t.HasPartition(f.Partition) {
			if _, err := t.file(ctx, int32(i)); err != nil {
				return err
			}
		}
	}
	for _, f := range t.files {
		f.partition = t.partitionID(f.Partition)
	}
	return t.staging.End()
}

func (t *targetInput) readPart(ctx context.Context, part received) error {
	b, err := part.body()
	if err != nil {
		return err
	}
	verdicts := body(b.text())
	seg, err := t.addSegment(b)
	for row := int32(0); err == nil && len(verdicts) > 0; {
		v := verdictOf(record{row, verdicts.number(), 0, verdicts.number()})
		if v.kind == insertRow {
			t.aimInsert(&v, verdicts.text(), int32(part.Source))
		} else {
			err = t.aimEdit(ctx, &v, verdicts.number(), seg)
		}
		if v.kind == dropRow {
			v.addTo(&t.staging, t.fetched[0].id)
			continue
		}
		v.addTo(&t.staging, seg.id)
		row++
	}
	return err
}

// addSegment returns nil for a part with nothing but drops.
func (t *targetInput) addSegment(b body) (*segment, error) {
	if len(b) == 0 {
		return nil, nil
	}
	batch, err := b.rows(t.Writer)
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	seg := &segment{id: int32(1 + len(t.segments)), rows: int(batch.NumRows())}
	seg.measure(batch)
	t.segments, t.rows = append(t.segments, seg), t.rows+batch.NumRows()
	seg.parcel, err = t.stash.Put(batch, seg.charge())
	return seg, err
}

func (t *targetInput) aimInsert(v *verdict, partition []byte, bucket int32) {
	id, known := t.partitionIDs[string(partition)]
	if !known {
		id = t.identify([]string{string(partition)})[0]
	}
	if v.target = id; v.old != 0 {
		v.old = renumber(t.layeredIDs, [2]int32{bucket, v.old})
	}
}

func (t *targetInput) aimEdit(ctx context.Context, v *verdict, file int32, seg *segment) error {
	f, err := t.file(ctx, file)
	if err == nil {
		v.target = f.index
		f.expect(*v, seg)
	}
	return err
}

// file reads the footer of one of the job's files, when it is first needed.
func (t *targetInput) file(ctx context.Context, number int32) (*oldFile, error) {
	if f := t.opened[number]; f != nil {
		return f, nil
	}
	f := &oldFile{File: t.node.job.Files[number], index: int32(len(t.files))}
	open, err := t.open(ctx, f.File)
	if err != nil {
		return nil, inFile(f.File, err)
	}
	defer open.close()
	f.describe(open, t.layout)
	t.files, t.opened[number] = append(t.files, f), f
	return f, nil
}
