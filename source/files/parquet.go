package files

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/semaphore"

	"github.com/weirlake/weir/internal/basefile"
)

const (
	batchBytes = 2 << 20
	// remoteBuffers is shared by the open columns of a row group in an object store.
	remoteBuffers = 8 << 20
	// leastDecoderBytes is what a row group's decoders may always have.
	leastDecoderBytes = 8 << 20
)

func (f *file) parquetSchema(r io.ReaderAt) (*arrow.Schema, error) {
	reader, err := basefile.Open(r, f.size)
	if err != nil {
		return nil, err
	}
	return reader.Schema()
}

// splitParquet makes a part of each row group, and runs as many as the file's memory holds.
func (l *layout) splitParquet(ctx context.Context, r io.ReaderAt, start startFunc) error {
	reader, err := basefile.Open(r, l.size)
	if err != nil {
		return err
	}
	var readAhead int64
	if l.remote {
		readAhead = remoteBuffers
	}
	// A part also holds the batch that it makes, and those that wait.
	overhead := readAhead + (1+resultsAhead)*batchBytes
	room := max(l.memory-overhead, leastDecoderBytes)
	held := semaphore.NewWeighted(room + overhead)
	groups := len(reader.Footer().RowGroups)
	for group := range groups {
		if reader.Footer().RowGroups[group].NumRows == 0 {
			continue
		}
		bands, decoders := l.bands(reader, group, room)
		weight := min(decoders, room) + overhead
		workers := 1
		if groups < l.workers || 2*weight > room+overhead {
			workers = l.workers // row groups cannot be decoded side by side, but columns can
		}
		tuned := reader.Tuned(workers, readAhead, l.own)
		if err := held.Acquire(ctx, weight); err != nil {
			return err
		}
		err := start(func(emit func(decoded) error) error {
			defer held.Release(weight)
			keep := func(batch arrow.RecordBatch) error {
				batch.Retain()
				return emit(decoded{batch: batch})
			}
			if len(bands) == 1 {
				return tuned.Batches(ctx, group, bands[0], batchBytes, keep)
			}
			return readInBands(ctx, tuned, group, bands, l.TempDir, keep)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// bands cuts the columns into runs whose decoders fit in some room. It also returns what all need.
func (l *layout) bands(reader *basefile.Reader, group int, room int64) (bands [][]int, total int64) {
	var band []int
	var used int64
	for _, s := range l.read {
		bytes := reader.DecoderBytes(group, s.position)
		if len(band) > 0 && used+bytes > room {
			bands = append(bands, band)
			band, used = nil, 0
		}
		band = append(band, s.position)
		used += bytes
		total += bytes
	}
	return append(bands, band), total
}
