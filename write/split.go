package write

import (
	"bytes"
	"context"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/spill"
)

// Split sends the rows of a stream to their buckets, and returns their
// partitions. Streams count as concatenated in the order of their positions.
func (n *Node) Split(ctx context.Context, position int64, stream array.RecordReader, emit Emit) ([]string, *Report, error) {
	streams, release := keys.Derive(n.writer.Allocator, n.layout.properties, n.layout.Schema.Arrow(), []array.RecordReader{stream})
	defer release()
	r := n.request(streams...)
	preparers, form, err := r.preparers()
	if err != nil {
		return nil, nil, err
	}
	// What the preparer let the stream leave out means the same as a null.
	if p := preparers[0]; !p.conformed.Equal(n.rows) {
		p.conformed = n.rows
		if p.conformer, err = arrowutil.NewConformer(streams[0].Schema(), n.rows, arrowutil.ConformOptions{FillMissing: true}); err != nil {
			return nil, nil, fmt.Errorf("the schema that the job began with needs every input's columns: %w", err)
		}
	}
	in, out := n.writer.newInput(r, form), n.newScatter(n.rows, rowsPart, position, emit)
	defer in.Close()
	defer out.close()
	report := &Report{Stage: splitStage}
	err = in.reserved(ctx, in.meter, out.footprint(), func() error {
		err := in.cutSegments(ctx, streams[0], func(raw rawSegment) error {
			defer spill.Release(raw.slices)
			p := &preparation{preparer: preparers[0], in: in, seg: &segment{firstRow: raw.firstRow, rows: raw.rows}}
			return p.split(raw, out)
		})
		if err == nil {
			report.Input, err = out.end()
		}
		return err
	})
	report.Rows = out.sent
	return in.partitions, report, err
}

func (p *preparation) split(raw rawSegment, out *scatter) (err error) {
	if p.batch, err = p.conform(raw); err != nil {
		return err
	}
	p.seg.measure(p.batch)
	if err := out.begin(p.batch, max(p.seg.bytes, raw.bytes)); err != nil {
		return err
	}
	if p.keys, err = p.Keys.RecordKeys(p.in.Allocator, p.batch, raw.firstRow); err != nil {
		return err
	}
	defer p.keys.Release()
	// The bucket checks again, but cannot say which row of the input is at fault.
	if err := p.Keys.CheckOrdering(p.batch, raw.firstRow); err != nil {
		return err
	}
	if _, _, err := p.findPartitions(); err != nil {
		return err
	}
	ordering := make([]encode.Vector, len(p.orderingLeaves))
	if err := p.readLeaves(ordering, p.orderingLeaves); err != nil {
		return err
	}
	data, offsets := p.keys.Data().Buffers()[2].Bytes(), p.keys.ValueOffsets()
	for row := range raw.rows {
		key, seed := data[offsets[row]:offsets[row+1]], p.in.keySeed(p.in.partitions[p.partitionOf(row)])
		bucket := out.bucketOf(key, seed)
		// Rows that agree in all this are ties, so either can stand for the other.
		o := &out.outboxes[bucket]
		o.after = xxh3.HashSeed(key, o.after+seed)
		for i := range ordering {
			o.after = xxh3.HashSeed(ordering[i].Value(row), o.after)
		}
		if err := out.add(bucket, int32(row), p.seg.rowBytes(int32(row))); err != nil {
			return err
		}
	}
	return nil
}

// everyKey is the probe of an input that is not at hand.
var everyKey = &probe{ordered: true, words: []uint64{math.MaxUint64}, bounds: encode.Bounds{Max: bytes.Repeat([]byte{0xff}, maxKeyBytes+1)}}

// Search sends the keys and ordering values of one of the job's files to their buckets.
func (n *Node) Search(ctx context.Context, file int, emit Emit) (*Report, error) {
	if err := checkNumber("file", file, len(n.job.Files)); err != nil {
		return nil, err
	}
	in := n.writer.newInput(n.request(), n.form)
	defer in.Close()
	l := in.newLocated(ctx)
	defer l.Close()
	l.files = []*oldFile{{File: n.job.Files[file]}}
	s := &fileSearch{Located: l, probe: everyKey, stored: spill.NewSpool(in.Budget, l.scratch), file: l.files[0]}
	defer s.stored.Close()
	report := &Report{Stage: searchStage, Task: file}
	err := in.reserved(ctx, in.meter, s.footprint()+4*segmentBytes, func() (err error) {
		if err = s.run(ctx); err == nil {
			report.Sent, err = n.sendKeys(s, file, emit)
		}
		return err
	})
	return report, inFile(s.file.File, err)
}

// sendKeys cuts a bucket's keys into parts by their rows, since the order in
// which they were spooled differs from run to run.
func (n *Node) sendKeys(s *fileSearch, file int, emit Emit) (sent int64, err error) {
	sorted := spill.NewSpool(s.Budget, s.scratch)
	defer sorted.Close()
	parts := int(ceilDiv(s.stored.Size(0, keyBuckets), int64(n.job.Buckets)*segmentBytes))
	staging, seed := new(spill.Staging).Begin(sorted), s.keySeed(s.file.Partition)
	var data []byte
	err = eachKey(s.stored, 0, keyBuckets, func(k spooledKey) {
		data = appendText(appendText(appendNumber(data[:0], k.row()), k.key()), k.ordering())
		copy(staging.Add(n.bucketOf(k.key(), seed)*parts+int(k.row())%parts, len(data)), data)
	})
	if endErr := staging.End(); err == nil {
		err = endErr
	}
	for i := 0; err == nil && i < n.job.Buckets*parts; i++ {
		data = data[:0]
		if err = sorted.Each(i, i+1, func(entries []byte) { data = append(data, entries...) }); err == nil && len(data) > 0 {
			sent++
			err = n.send(emit, partHeader{Kind: keysPart, To: int64(i / parts), Source: int64(file), First: int64(i % parts), Count: 1}, data)
		}
	}
	return sent, err
}
