package plan

import (
	"cmp"
	"slices"

	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/segment"
)

// filler places the inserts of one partition: first in its small files, then in
// new file groups.
type filler struct {
	path  string
	small []int32 // the groups still to fill
	task  *Task
}

// newFillers returns a filler for each partition, by id.
func (b *builder) newFillers() []filler {
	partitions := &b.request.Rows.Partitions
	fillers := make([]filler, len(partitions.Paths()))
	for id, path := range partitions.Paths() {
		fillers[id].path = path
	}
	for number, g := range b.request.Verdicts.Groups {
		id := partitions.ID(g.Slice.Partition)
		if id == segment.NoPartition || g.Shape == nil || !b.worthFilling(int32(number)) {
			continue
		}
		if frozen := b.request.Frozen; frozen == nil || !frozen(g.Slice) {
			fillers[id].small = append(fillers[id].small, int32(number))
		}
	}
	for _, f := range fillers {
		slices.SortStableFunc(f.small, b.byCostToFill)
	}
	return fillers
}

// worthFilling reports whether a group that has a shape should take inserts.
func (b *builder) worthFilling(group int32) bool {
	g, sizes := b.request.Verdicts.Groups[group], b.request.Sizes
	if g.Slice.Base == nil || !g.Shape.IsSmall(sizes) {
		return false
	}
	return b.request.Logging == nil || b.getsBaseFile(group) || g.Shape.File.Size < sizes.FileBytes/cheapFileShare
}

func (b *builder) getsBaseFile(group int32) bool {
	return b.rewrites[group] != nil && !b.rewrites[group].Log
}

// byCostToFill puts the groups that are rewritten anyway first, and then the smallest.
func (b *builder) byCostToFill(i, j int32) int {
	groups := b.request.Verdicts.Groups
	switch {
	case b.getsBaseFile(i) == b.getsBaseFile(j):
		return cmp.Compare(groups[i].Shape.File.Size, groups[j].Shape.File.Size)
	case b.getsBaseFile(i):
		return -1
	default:
		return 1
	}
}

// appendRows finds room for some of n rows of a size. It returns their row group,
// their first position in it and their number.
func (b *builder) appendRows(f *filler, n int, rowBytes int64) (g *RowGroup, position, placed int) {
	for f.task == nil || b.fileRoom(f.task, rowBytes) <= 0 {
		if len(f.small) > 0 {
			f.task = b.rewrite(f.small[0])
			f.task.Log = false // new keys go to base files, where Spark's indexes look
			f.small = f.small[1:]
		} else {
			f.task = b.newGroup(f.path)
		}
	}
	t := f.task
	if len(t.RowGroups) > 0 {
		g = t.RowGroups[len(t.RowGroups)-1]
	}
	if g == nil || b.rowGroupRoom(g, rowBytes) <= 0 {
		g = b.addRowGroup(t, &RowGroup{Lo: t.Rows, Hi: t.Rows})
	}
	position = g.OldRows() + g.Appended
	placed = min(n, b.fileRoom(t, rowBytes), b.rowGroupRoom(g, rowBytes))

	bytes := int64(placed) * rowBytes
	g.Appended += placed
	g.appendedBytes += bytes
	g.NewBytes += bytes
	t.Rows += placed
	t.appendedBytes += bytes
	return g, position, placed
}

// fileRoom is the number of rows that a file still takes: 1 or more if it has taken none.
func (b *builder) fileRoom(t *Task, rowBytes int64) int {
	free := float64(b.request.Sizes.FileBytes) - b.plan.StoredBytes(t)
	storedRowBytes := float64(rowBytes)*b.plan.StoredPerByte + metaRowBytes
	room := min(int(free/storedRowBytes), oldfile.MaxRows-t.Rows)
	if t.appendedBytes == 0 {
		return max(room, 1)
	}
	return room
}

// rowGroupRoom is the number of rows that a row group still takes: 1 or more if it is empty.
func (b *builder) rowGroupRoom(g *RowGroup, rowBytes int64) int {
	rows := g.OldRows() + g.Appended
	free := b.request.Sizes.RowGroupBytes - g.OldBytes - g.appendedBytes
	room := min(int(free/rowBytes), maxRowGroupRows-rows)
	if rows == 0 {
		return max(room, 1)
	}
	return room
}
