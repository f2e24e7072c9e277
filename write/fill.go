package write

import (
	"cmp"
	"context"
	"slices"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/spill"
)

const (
	// fileRows and fileExpansion limit a file that compresses very well, and so
	// its bloom filter and page index.
	fileRows      = 4 << 20
	fileExpansion = 16
	// metaRowBytes is about what the bloom filter and meta columns store a row.
	metaRowBytes = 3
	// unsampledPerByte bounds what a decoded byte takes in a file, with the key
	// written twice.
	unsampledPerByte = 2
	sampleBytes      = 512 << 10
)

// filler places the inserts of one partition: first in its small files, then
// in new file groups.
type filler struct {
	path  string
	small []*oldFile // still to fill
	task  *task
}

// isSmall reports whether a file has room worth a rewrite.
func (w *Writer) isSmall(f *oldFile) bool {
	return f.Size < w.smallBytes() && f.rows < fileRows*3/4 && f.plainBytes() < fileExpansion*w.FileBytes*3/4
}

func (w *Writer) smallBytes() int64 { return w.FileBytes * 3 / 4 }

func (f *oldFile) plainBytes() (bytes int64) {
	for _, g := range f.groups {
		bytes += g.PlainBytes
	}
	return bytes
}

func (p *Plan) newFillers() []filler {
	fillers := make([]filler, len(p.partitions))
	for id, path := range p.partitions {
		fillers[id].path = path
	}
	// A file that is rewritten anyway takes inserts at no cost.
	files := slices.SortedStableFunc(slices.Values(p.files), func(a, b *oldFile) int {
		if a.edited.Load() == b.edited.Load() {
			return cmp.Compare(a.Size, b.Size)
		}
		if a.edited.Load() {
			return -1
		}
		return 1
	})
	for _, f := range files {
		if f.partition != noPartition && p.isSmall(f) && !p.Frozen(f.File) {
			fillers[f.partition].small = append(fillers[f.partition].small, f)
		}
	}
	return fillers
}

// place finds room for some of n rows of a size, and returns their cell, their
// first position in it and their number.
func (r *router) place(f *filler, n int, rowBytes int64) (c *cell, position, placed int) {
	for f.task == nil || r.fileRoom(f.task, rowBytes) <= 0 {
		if len(f.small) > 0 {
			f.task, f.small = r.taskOf(f.small[0]), f.small[1:]
		} else {
			f.task = r.newGroup(f.path)
		}
	}
	t := f.task
	if len(t.cells) > 0 {
		c = t.cells[len(t.cells)-1]
	}
	if c == nil || r.cellRoom(c, rowBytes) <= 0 {
		c = r.addCell(t, &cell{lo: t.rows, hi: t.rows})
	}
	position, placed = c.oldRows()+c.appended, min(n, r.fileRoom(t, rowBytes), r.cellRoom(c, rowBytes))
	bytes := int64(placed) * rowBytes
	c.appended, c.appendedBytes, c.newBytes = c.appended+placed, c.appendedBytes+bytes, c.newBytes+bytes
	t.rows, t.bytes = t.rows+placed, t.bytes+bytes
	return c, position, placed
}

// fileRoom is the number of rows that a file still takes; 1 or more if it is empty.
func (p *Plan) fileRoom(t *task, rowBytes int64) int {
	room := min(int((float64(p.FileBytes)-p.storedBytes(t))/(float64(rowBytes)*p.storedPerByte+metaRowBytes)), fileRows-t.rows)
	if t.bytes == 0 {
		return max(room, 1)
	}
	return room
}

// storedBytes estimates the size of a task's file.
func (p *Plan) storedBytes(t *task) float64 {
	old, appended := int64(0), t.rows
	if t.old != nil {
		old, appended = t.old.Size, t.rows-t.old.rows
	}
	return float64(old) + float64(t.bytes)*p.storedPerByte + float64(appended*metaRowBytes)
}

// cellRoom is the number of rows that a cell still takes; 1 or more if it is empty.
func (p *Plan) cellRoom(c *cell, rowBytes int64) int {
	rows := c.oldRows() + c.appended
	room := min(int((p.RowGroupBytes-c.oldBytes-c.appendedBytes)/rowBytes), rowGroupRows-rows)
	if rows == 0 {
		return max(room, 1)
	}
	return room
}

// measureCompression encodes a few rows from across the input, unless it is
// too small for its size on storage to matter.
func (p *Plan) measureCompression(ctx context.Context) error {
	p.storedPerByte = unsampledPerByte
	var total int64
	for _, seg := range p.ordered {
		total += seg.bytes
	}
	if total*unsampledPerByte <= p.FileBytes/8 {
		return nil
	}
	var parcels []*spill.Parcel
	var spans []arrowutil.Span
	var rows int
	var bytes int64
	for _, rank := range slices.Compact([]int{0, len(p.ordered) / 2, len(p.ordered) - 1}) {
		seg := p.ordered[rank]
		n := 0
		for end := bytes + sampleBytes/2; n < seg.rows && bytes < end; n++ {
			bytes += seg.rowBytes(int32(n))
		}
		spans = append(spans, arrowutil.Span{Batch: int32(len(parcels)), Hi: int32(n)})
		parcels, rows = append(parcels, seg.parcel), rows+n
	}
	batches, err := spill.Load(parcels)
	if err != nil {
		return err
	}
	defer spill.Release(batches)

	columns := p.columns(encode.NewSelection(batches, spans), metaValues{})
	group := encode.StartRowGroup(ctx, p.lane, p.layout.parquet, p.Encoding, encode.Change{Appended: rows}, columns)
	defer group.Release()
	var stored int64
	for i := range columns {
		chunk, err := group.Chunk(i)
		if err != nil {
			return err
		}
		if i == recordKeyColumn || i >= metaColumns {
			stored += chunk.Size()
		}
	}
	p.storedPerByte = max(float64(stored)/float64(bytes), 1.0/fileExpansion)
	return nil
}
