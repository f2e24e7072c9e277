package plan

import (
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write/internal/verdict"
)

const (
	// A slice is due for compaction once its logs have an entry for one in logShare
	// of its base file's rows, or twice its bytes, or number maxLogs. Up to fewEntries
	// and fewBytes cost a reader next to nothing.
	logShare   = 10
	maxLogs    = 16
	fewEntries = 1000
	fewBytes   = 1 << 20
	// A log below FileBytes/cheapLogShare costs about as little as any file can.
	cheapLogShare = 256
	// A base file below FileBytes/cheapFileShare is copied to take a few inserts.
	cheapFileShare = 16
	// Reading one stored row back, for a partial update in a log, costs as much as
	// editing some columns of fetchRows rows in a base file.
	fetchRows = 1 << 15
	// logRowBytes is about what the meta columns of a row take in a log.
	logRowBytes = 128
)

// Logging lets tasks write logs. Its functions report file groups.
type Logging struct {
	// Preferred groups get a log whatever the cost, and Barred ones never.
	Preferred, Barred func(fileview.Group) bool
}

// addEditedGroups adds a task for each group that the verdicts change, and chooses its kind of file.
func (b *builder) addEditedGroups() error {
	changes, err := b.countChanges()
	if err != nil {
		return err
	}
	for number, g := range b.request.Verdicts.Groups {
		if g.Edited() {
			t := b.rewrite(int32(number))
			t.Log = b.request.Logging != nil && b.prefersLog(g, changes[number])
		}
	}
	return nil
}

// countChanges returns the number of replaced and dropped rows of each group, if that matters.
func (b *builder) countChanges() ([]int64, error) {
	verdicts := b.request.Verdicts
	if b.request.Logging == nil || verdicts.AllInserts {
		return nil, nil
	}
	changes := make([]int64, len(verdicts.Groups))
	count := func(v verdict.Verdict) {
		if v.Kind != verdict.Insert && v.Layer == 0 {
			changes[v.Group]++
		}
	}
	for _, seg := range b.request.Rows.ByID {
		if err := verdicts.Each(seg, count); err != nil {
			return nil, err
		}
	}
	return changes, verdicts.EachRowlessDrop(count)
}

func (b *builder) prefersLog(g *verdict.Group, changes int64) bool {
	logging, rows := b.request.Logging, int64(g.Shape.Rows)
	sizes, incoming := b.request.Sizes, g.IncomingBytes(0, g.Shape.Rows)
	cheapBytes := sizes.FileBytes / cheapLogShare
	switch {
	case g.NeedsBase() || b.plan.DroppedKeys == nil || logging.Barred(g.Slice.Group):
		return false
	case logging.Preferred(g.Slice.Group):
		return true
	case Overgrown(g.Slice, 2): // upkeep is off, or behind
		return false
	case g.Partial.Load()*fetchRows > rows && g.Shape.File.Size > cheapBytes:
		return false
	case incoming+changes*logRowBytes < cheapBytes:
		return true
	case incoming > sizes.RowGroupBytes/2 || LogBytes(g.Slice)+incoming > sizes.FileBytes:
		return false // a compaction holds all logged rows of a row group, and cannot split it by them
	case b.overfillsRowGroups(g, incoming/max(changes, 1)):
		return false
	}
	// A larger log would be compacted at once.
	return changes*logShare < rows
}

// overfillsRowGroups reports whether rows of a size are far too wide for the stored row
// groups, as when a large column is filled in a little at a time.
func (b *builder) overfillsRowGroups(g *verdict.Group, rowBytes int64) bool {
	for _, stored := range g.Shape.RowGroups {
		if rowBytes*int64(stored.Rows) > 2*max(b.request.Sizes.RowGroupBytes, stored.PlainBytes) {
			return true
		}
	}
	return false
}

func (t *Task) incomingBytes() (bytes int64) {
	for _, g := range t.RowGroups {
		bytes += g.NewBytes + logRowBytes*int64(g.Replaced)
	}
	return bytes
}

// logBytes estimates the size of a task's log.
func (p *Plan) logBytes(t *Task) int64 { return t.incomingBytes() + p.DroppedKeys.Size(t.Group) }

// Overgrown reports whether a slice's logs are some times as large, or as many, as
// makes it due for compaction.
func Overgrown(slice fileview.Slice, times int) bool {
	if len(slice.Logs) == 0 {
		return false
	}
	if slice.Base == nil || len(slice.Logs) >= times*maxLogs {
		return true
	}
	entries, bytes := int64(0), LogBytes(slice)
	for _, log := range slice.Logs {
		entries += log.Rows
	}
	if entries == 0 || slice.Base.Rows == 0 { // a list made from storage knows only sizes
		return bytes >= int64(times)*max(slice.Base.Size/2, fewBytes)
	}
	many := entries >= int64(times)*max(slice.Base.Rows/logShare, fewEntries)
	return many || bytes >= int64(times)*max(2*slice.Base.Size, fewBytes)
}

// LogBytes is the size of a slice's logs.
func LogBytes(slice fileview.Slice) (bytes int64) {
	for _, log := range slice.Logs {
		bytes += log.Size
	}
	return bytes
}
