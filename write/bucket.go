package write

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/spill"
)

// shardFiles times FileBytes is the least decoded size of a shard of a
// partition's inserts. Each shard ends in a file that is not full.
const shardFiles = 4

// Resolve decides the fate of one bucket's rows, and sends those that change the
// table to their targets.
func (n *Node) Resolve(ctx context.Context, bucket int, parts iter.Seq[[]byte], emit Emit) (*Report, error) {
	inbox := spill.NewFile(n.writer.TempDir)
	defer inbox.Close()
	all, err := n.receive(ctx, inbox, parts, bucket, rowsPart, keysPart)
	if err != nil {
		return nil, err
	}
	defer n.holdLists(len(all), len(n.job.Files))()
	split, _ := slices.BinarySearchFunc(all, keysPart, func(r received, kind int64) int { return cmp.Compare(r.Kind, kind) })
	report := &Report{Stage: resolveStage, Task: bucket, Rows: endedRows(all[:split]), Received: totalCount(all[split:])}
	rows := n.concatenate(slices.DeleteFunc(all[:split], func(r received) bool { return r.Count == 0 }))
	defer rows.Release()
	in, err := n.writer.Prepare(ctx, n.request(rows))
	if err != nil {
		return nil, fmt.Errorf("among the rows of bucket %d: %w", bucket, err)
	}
	defer in.Close()
	l := in.newLocated(ctx)
	defer l.Close()
	if err := n.locate(ctx, l, all[split:]); err != nil {
		return nil, err
	}

	s := &sender{Located: l, out: n.newScatter(n.form.schema, verdictsPart, int64(bucket), emit), bucket: bucket, layeredIDs: map[int32]int32{}}
	defer s.out.close()
	err = in.reserved(ctx, in.meter, s.out.footprint(), func() error { return s.run(ctx) })
	report.Sent, report.Counts = s.out.sent, l.Counts
	return report, err
}

func (n *Node) concatenate(parts []received) array.RecordReader {
	return array.ReaderFromIter(n.rows, func(yield func(arrow.RecordBatch, error) bool) {
		for len(parts) > 0 {
			batch, used, err := n.joinParts(parts)
			if parts = parts[used:]; !yield(batch, err) {
				return
			}
		}
	})
}

// joinParts makes one large batch of the first parts. Each segment costs an entry
// in the index of the spooled keys, so small ones would add up.
func (n *Node) joinParts(parts []received) (_ arrow.RecordBatch, used int, err error) {
	var batches []arrow.RecordBatch
	defer func() { spill.Release(batches) }()
	var spans []arrowutil.Span
	for bytes := int64(0); used < len(parts) && bytes < segmentBytes/2; used++ {
		b, err := parts[used].body()
		if err != nil {
			return nil, 0, err
		}
		batch, err := b.rows(&n.writer)
		if err != nil {
			return nil, 0, err
		}
		batches, spans = append(batches, batch), append(spans, arrowutil.Span{Batch: int32(used), Hi: int32(batch.NumRows())})
		bytes += int64(len(b))
	}
	batch, err := arrowutil.Gather(n.writer.Allocator, n.rows, batches, spans)
	return batch, used, err
}

// locate is Locate, with keys that others have searched for.
func (n *Node) locate(ctx context.Context, l *Located, parts []received) error {
	for i, f := range n.job.Files {
		l.files = append(l.files, &oldFile{File: f, index: int32(i), partition: l.partitionID(f.Partition)})
	}
	stored := spill.NewSpool(l.Budget, l.scratch)
	defer stored.Close()
	if err := l.reserved(ctx, l.meter, 4*segmentBytes, func() error { return l.spoolStored(ctx, parts, stored) }); err != nil {
		return err
	}
	return l.resolve(ctx, stored)
}

func (l *Located) spoolStored(ctx context.Context, parts []received, stored *spill.Spool) error {
	staging := new(spill.Staging).Begin(stored)
	for _, part := range parts {
		b, err := part.body()
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		f := l.files[part.Source]
		for e := (keyEntry{holder: f.index, partition: f.partition}); len(b) > 0; {
			e.row, e.key, e.ordering = b.number(), b.text(), b.text()
			e.hash = l.hash(e.key, e.partition)
			e.addTo(staging)
		}
	}
	return staging.End()
}

// sender sends a bucket's verdicts, each with its row unless it is a drop. As
// bytes a verdict is its kind and layer, old, and its file or its partition's path.
type sender struct {
	*Located
	out    *scatter
	bucket int
	// insertTargets is by partition.
	insertTargets []int
	// layeredIDs numbers layered inserts anew, in an order that timing cannot change.
	layeredIDs map[int32]int32
	pending    []verdict
}

func (s *sender) run(ctx context.Context) error {
	segments := slices.Concat(s.ordered, s.fetched)
	if err := s.chooseShards(segments); err != nil {
		return err
	}
	for _, seg := range segments {
		if err := cmp.Or(context.Cause(ctx), s.sendSegment(seg)); err != nil {
			return err
		}
	}
	return s.out.flush()
}

// chooseShards takes this bucket's inserts as a sample of each partition's. With
// powers of two, buckets whose samples differ still share their shards.
func (s *sender) chooseShards(segments []*segment) error {
	bytes, buckets := make([]int64, len(s.partitions)), int64(s.out.job.Buckets)
	for _, seg := range segments {
		err := s.eachVerdict(seg, func(v verdict) {
			if v.kind == insertRow {
				bytes[v.target] += seg.rowBytes(v.row)
			}
		})
		if err != nil {
			return err
		}
	}
	for id, path := range s.partitions {
		shards := 1 << (bits.Len64(uint64(bytes[id]*buckets/(shardFiles*s.FileBytes))|1) - 1)
		s.insertTargets = append(s.insertTargets, s.out.targetOf(path, s.bucket%shards))
	}
	return nil
}

func (s *sender) sendSegment(seg *segment) error {
	s.pending = s.pending[:0]
	if err := s.eachVerdict(seg, func(v verdict) { s.pending = append(s.pending, v) }); err != nil || len(s.pending) == 0 {
		return err
	}
	slices.SortFunc(s.pending, func(a, b verdict) int {
		if a.row != b.row {
			return cmp.Compare(a.row, b.row)
		}
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.target, b.target), cmp.Compare(a.old, b.old))
	})
	batches, err := spill.Load([]*spill.Parcel{seg.parcel})
	if err != nil {
		return err
	}
	if err := s.out.begin(batches[0], seg.bytes); err != nil {
		return err
	}
	for _, v := range s.pending {
		if to := s.note(v); v.kind != dropRow {
			if err := s.out.add(to, v.row, seg.rowBytes(v.row)); err != nil {
				return err
			}
		}
	}
	return nil
}

// note adds a verdict to its target's next part, and returns that target.
func (s *sender) note(v verdict) (to int) {
	if v.kind != insertRow {
		to = int(s.out.targets[v.target])
	} else if to = s.insertTargets[v.target]; v.old != 0 {
		v.old = renumber(s.layeredIDs, v.old)
	}
	o := &s.out.outboxes[to]
	o.noted++
	if o.verdicts = appendNumber(appendNumber(o.verdicts, v.kind|v.layer<<kindBits), v.old); v.kind == insertRow {
		o.verdicts = appendText(o.verdicts, s.partitions[v.target])
	} else {
		o.verdicts = appendNumber(o.verdicts, v.target)
	}
	return to
}

// renumber numbers ids from 1, in the order in which they come.
func renumber[ID comparable](numbers map[ID]int32, id ID) int32 {
	if numbers[id] == 0 {
		numbers[id] = int32(len(numbers) + 1)
	}
	return numbers[id]
}
