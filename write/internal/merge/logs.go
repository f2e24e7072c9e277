package merge

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
	"github.com/weirlake/weir/write/internal/segment"
)

const (
	// blockBytes is about the size of a block, which is one job.
	blockBytes = 1 << 20
	// blocksInFlight are encoded while an earlier one is written.
	blocksInFlight = 4
	// blockDeletes is the most keys in a block of deletes.
	blockDeletes = 1 << 15
)

// WithLogs is the Sink that writes a log for each task that wants one.
//
// A log has Avro blocks of whole rows, and unconditional deletes, all of which have
// beaten the stored rows. Other engines read that much right, and it leaves no
// outcome to depend on when compaction runs.
type WithLogs struct{ *BaseFiles }

// Footprint implements Sink.
func (s WithLogs) Footprint(t *plan.Task) int64 {
	if !t.Log {
		return s.BaseFiles.Footprint(t)
	}
	var largest, inFlight int64
	for _, g := range t.RowGroups {
		bytes := plan.PlacementBytes * int64(g.Placements+g.Replaced)
		for _, batch := range g.Batches {
			bytes += batch.LoadBytes()
		}
		largest = max(largest, bytes)
		inFlight = max(inFlight, min(rowBytesOf(g)*int64(g.Replaced), max(rowBytesOf(g), blockBytes)))
	}
	// The blocks in flight are of two row groups at most, and each is held as rows and encoded.
	bytes := 2*largest + 3*inFlight*blocksInFlight
	if s.Plan.Layout.Masked() {
		bytes += oldfile.FetchBytes
	}
	return s.Env.Store.Traits().UploadBytes + bytes + 4*s.Plan.DroppedKeys.Size(t.Group)
}

// rowBytesOf is about the size of a row group's logged rows. A partial row grows to
// the size of a stored one.
func rowBytesOf(g *plan.RowGroup) int64 {
	return max(g.NewBytes/int64(max(g.Replaced, 1)), g.OldBytes/int64(g.OldRows())) + decodedMetaBytes
}

// Write implements Sink.
func (s WithLogs) Write(
	ctx context.Context, lane *cpu.Lane, t *plan.Task, file fileview.File,
) (fileview.Written, store.Upload, error) {
	if !t.Log {
		return s.BaseFiles.Write(ctx, lane, t, file)
	}
	upload, err := s.Env.Store.Create(ctx, file.Path())
	if err != nil {
		return fileview.Written{}, nil, err
	}
	l := &logMerge{sink: s.BaseFiles, held: s.Plan.Layout, task: t, lane: lane, upload: upload, out: t.Counts()}
	l.out.File = file
	l.out.File.Rows = l.out.Rows + l.out.Deleted
	l.out.File.Keys = t.Old.File.Keys // the log has no key that the base file lacks
	leaves := l.held.Table.Parquet.Leaves
	if len(l.held.Table.Properties.MetadataPartitions()) > 0 {
		l.summaries = make([]encode.ColumnSummary, len(leaves))
	}
	if err := l.write(ctx); err != nil {
		upload.Abort()
		return fileview.Written{}, nil, err
	}
	for i, summary := range l.summaries {
		l.out.Columns = append(l.out.Columns, columnStats(leaves[i], summary))
	}
	s.Env.Meter.Add(0, l.out.File.Size)
	if s.Progress != nil {
		s.Progress(l.out.Rows)
	}
	return l.out, upload, nil
}

// logMerge writes one log.
type logMerge struct {
	sink   *BaseFiles
	held   *layout.Rows
	task   *plan.Task
	lane   *cpu.Lane
	upload store.Upload
	out    fileview.Written

	// encoding are the blocks in flight, in order, and rows counts those of all so far.
	encoding []*logBlock
	rows     int
	// summaries has one for each leaf, if the table has a metadata table to keep them in.
	summaries   []encode.ColumnSummary
	summarizing sync.Mutex
}

func (l *logMerge) write(ctx context.Context) error {
	defer func() {
		for _, b := range l.encoding {
			b.release()
		}
	}()
	var previous int // blocks of the last row group that had any
	for _, g := range l.task.RowGroups {
		if g.Replaced == 0 {
			continue
		}
		if err := l.writeAllBut(previous); err != nil {
			return err
		}
		blocks, err := l.startBlocks(ctx, g)
		if err != nil {
			return err
		}
		previous = blocks
	}
	if err := l.writeAllBut(0); err != nil {
		return err
	}
	return l.writeDeletes()
}

// startBlocks sets the replacements of a row group's rows on their way, and returns the number of blocks.
func (l *logMerge) startBlocks(ctx context.Context, g *plan.RowGroup) (blocks int, err error) {
	batches, err := segment.Load(ctx, l.lane, g.Batches)
	if err != nil {
		return 0, err
	}
	defer spill.Release(batches)
	placements, err := l.sink.Plan.Placements(g)
	if err != nil {
		return 0, err
	}
	for stacks := range slices.Chunk(stacksOf(placements), int(max(1, blockBytes/rowBytesOf(g)))) {
		if err := l.writeAllBut(blocksInFlight - 1); err != nil {
			return 0, err
		}
		b := newLogBlock(l, g, batches, stacks)
		l.encoding = append(l.encoding, b)
		l.rows += len(stacks)
		blocks++
		if err := b.fetchStored(ctx); err != nil {
			return 0, err
		}
		b.job.Go(func() error { return l.lane.Do(ctx, cpu.Urgent, b.encode) })
	}
	return blocks, nil
}

// writeAllBut writes the blocks in flight, apart from so many of the last.
func (l *logMerge) writeAllBut(last int) error {
	for len(l.encoding) > last {
		b := l.encoding[0]
		if err := b.job.Wait(); err != nil {
			return err
		}
		if err := l.append(b.encoded); err != nil {
			return err
		}
		b.release()
		l.encoding = slices.Delete(l.encoding, 0, 1)
	}
	return nil
}

func (l *logMerge) writeDeletes() error {
	dropped, err := l.sink.Plan.DroppedKeys.Of(l.task.Group)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(dropped, blockDeletes) {
		const framingBytes = 16 // of an entry, with its position
		keys, origin, bytes := make([][]byte, len(some)), l.origin(len(some)), 0
		for i, d := range some {
			keys[i], origin.Positions[i] = d.Key, d.Row
			bytes += len(d.Key) + len(l.out.File.Partition) + framingBytes
		}
		block := logfile.AppendDeletes(make([]byte, 0, bytes), origin, l.out.File.Partition, keys)
		if err := l.append(block); err != nil {
			return err
		}
	}
	return nil
}

// origin has room for the positions of a block's rows, which spare readers their keys.
func (l *logMerge) origin(rows int) logfile.Origin {
	return logfile.Origin{Instant: l.out.File.Instant, Base: l.task.Slice.Base.Instant, Positions: make([]int32, rows)}
}

func (l *logMerge) append(block []byte) error {
	l.out.File.Size += int64(len(block))
	_, err := l.upload.Write(block)
	return err
}

// summarize adds rows to the statistics by which engines skip the log.
func (l *logMerge) summarize(batch arrow.RecordBatch, values *encode.Vector) error {
	l.summarizing.Lock()
	defer l.summarizing.Unlock()
	rows := encode.SelectAll([]arrow.RecordBatch{batch})
	for i := range l.summaries {
		leaf := l.held.Table.Parquet.Leaves[i]
		values.Reset(leaf)
		if err := rows.Column(leaf, leaf.Field).AppendRows(values, 0, int(batch.NumRows())); err != nil {
			return err
		}
		l.summaries[i].Add(leaf, values)
	}
	return nil
}
