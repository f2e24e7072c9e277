package shuffle

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/prepare"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

// Split sends the rows of a stream to their buckets, and returns their partitions.
// Streams count as concatenated in the order of their positions.
//
// It checks the rows although their bucket does so again, because only here can an
// error say which row of the input is at fault.
func (w *Worker) Split(
	ctx context.Context, position int64, stream array.RecordReader, emit Emit,
) (partitions []string, report []byte, err error) {
	env := w.resources.Open(new(work.Meter))
	defer env.Close()
	steering := schema.Rules{Ignored: []string{schema.IsDeleted, layout.KeepColumn}}
	stream = arrowutil.Renamed(stream, w.table.Schema.StoredNames(stream.Schema(), steering))
	defer stream.Release()
	streams := []array.RecordReader{stream}
	streams, release := keys.Derive(env.Allocator, w.table.Properties, w.table.Schema.Arrow(), streams)
	defer release()
	out := w.newScatter(w.columns, rowsPart, position, emit)
	defer out.close()

	r := w.newReport(splitStage, 0)
	err = env.Reserved(ctx, out.footprint(), func() (err error) {
		partitions, err = prepare.Inspect(ctx, env, w.request(streams[0]), w.columns, out.addByKey)
		if err != nil {
			return err
		}
		r.Input, err = out.end()
		return err
	})
	r.Rows = out.sent
	report, err = r.marshal(err)
	return partitions, report, err
}

// addByKey sends each row to the bucket of its key.
func (s *scatter) addByKey(k *prepare.Keyed, rawBytes int64) error {
	sizes := segment.Measure(k.Batch)
	k.Batch.Retain()
	if err := s.begin(k.Batch, max(sizes.Total, rawBytes)); err != nil {
		return err
	}
	var ordering []byte
	for row := range int(k.Batch.NumRows()) {
		key, seed := k.Key(row), s.worker.keySeed(k.Partition(row))
		bucket := s.worker.bucketOf(key, seed)
		// Rows that agree in all that is hashed are ties, so either can stand for the other.
		o := &s.outboxes[bucket]
		ordering = k.AppendOrdering(ordering[:0], row)
		o.after = xxh3.HashSeed(ordering, xxh3.HashSeed(key, o.after+seed))
		if err := s.add(bucket, int32(row), sizes.Of(int32(row))); err != nil {
			return err
		}
	}
	return nil
}
