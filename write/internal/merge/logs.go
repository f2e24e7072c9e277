package merge

import (
	"context"
	"slices"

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
	// blockBytes is about the size of a block, which readers hold whole.
	blockBytes = 4 << 20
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
	var largest int64
	for _, g := range t.RowGroups {
		bytes := plan.PlacementBytes*int64(g.Placements+g.Replaced) + 4*min(g.NewBytes, blockBytes)
		for _, batch := range g.Batches {
			bytes += batch.LoadBytes()
		}
		largest = max(largest, bytes)
	}
	if s.Plan.Layout.Masked() {
		largest += oldfile.FetchBytes
	}
	return s.Env.Store.Traits().UploadBytes + largest + 4*s.Plan.DroppedKeys.Size(t.Group)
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
	l.summaries = make([]encode.ColumnSummary, len(leaves))
	if err := l.write(ctx); err != nil {
		upload.Abort()
		return fileview.Written{}, nil, err
	}
	for i, leaf := range leaves {
		l.out.Columns = append(l.out.Columns, columnStats(leaf, l.summaries[i]))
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

	seqno     int
	block     []byte
	summaries []encode.ColumnSummary // by leaf
}

func (l *logMerge) write(ctx context.Context) error {
	for _, g := range l.task.RowGroups {
		if err := l.writeRows(ctx, g); err != nil {
			return err
		}
	}
	dropped, err := l.sink.Plan.DroppedKeys.Of(l.task.Group)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(dropped, blockDeletes) {
		keys, origin := make([][]byte, len(some)), l.origin(len(some))
		for i, d := range some {
			keys[i], origin.Positions[i] = d.Key, d.Row
		}
		l.block = logfile.AppendDeletes(l.block[:0], origin, l.out.File.Partition, keys)
		if err := l.flush(); err != nil {
			return err
		}
	}
	return nil
}

// origin has room for the positions of a block's rows, which spare readers their keys.
func (l *logMerge) origin(rows int) logfile.Origin {
	return logfile.Origin{Instant: l.out.File.Instant, Base: l.task.Slice.Base.Instant, Positions: make([]int32, rows)}
}

func (l *logMerge) flush() error {
	l.out.File.Size += int64(len(l.block))
	_, err := l.upload.Write(l.block)
	return err
}

// writeRows writes the replacements of a row group's rows, in their order.
func (l *logMerge) writeRows(ctx context.Context, g *plan.RowGroup) error {
	if g.Replaced == 0 {
		return nil
	}
	batches, err := segment.Load(ctx, l.lane, g.Batches)
	if err != nil {
		return err
	}
	defer spill.Release(batches)
	placements, err := l.sink.Plan.Placements(g)
	if err != nil {
		return err
	}
	// A partial row grows to the size of a stored one.
	rowBytes := max(g.NewBytes/int64(g.Replaced), g.OldBytes/int64(g.OldRows())) + decodedMetaBytes
	blockRows := int(max(1, blockBytes/rowBytes))
	for rows := range slices.Chunk(stacksOf(placements), blockRows) {
		if err := l.writeBlock(ctx, g, batches, rows); err != nil {
			return err
		}
	}
	return nil
}

func (l *logMerge) writeBlock(
	ctx context.Context, g *plan.RowGroup, batches []arrow.RecordBatch, stacks []stack,
) error {
	encoder, err := l.held.Table.LogSchema()
	if err != nil {
		return err
	}
	origin := l.origin(len(stacks))
	for i, s := range stacks {
		origin.Positions[i] = int32(g.Lo) + s[0].Position
	}
	rows := &wholeRows{log: l, batches: batches, stacks: stacks}
	defer func() { spill.Release(rows.stored) }()
	if err := rows.fetchStored(ctx); err != nil {
		return err
	}
	err = l.lane.Do(ctx, cpu.Urgent, func(w *cpu.Worker) error {
		batch, err := rows.assemble()
		if err != nil {
			return err
		}
		defer batch.Release()
		if err := l.summarize(batch, cpu.Local[encode.Vector](w)); err != nil {
			return err
		}
		l.block, err = encoder.AppendRows(l.block[:0], origin, batch)
		return err
	})
	if err != nil {
		return err
	}
	l.seqno += len(stacks)
	return l.flush()
}

// summarize adds rows to the statistics by which engines skip the log.
func (l *logMerge) summarize(batch arrow.RecordBatch, values *encode.Vector) error {
	rows := encode.SelectAll([]arrow.RecordBatch{batch})
	for i, leaf := range l.held.Table.Parquet.Leaves {
		values.Reset(leaf)
		if err := rows.Column(leaf, leaf.Field).AppendRows(values, 0, int(batch.NumRows())); err != nil {
			return err
		}
		l.summaries[i].Add(leaf, values)
	}
	return nil
}
