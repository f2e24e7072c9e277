package write

const (
	// chunkBytes is what one chunk costs in jobs, indexes and footer entries,
	// and pageBytes one page. Like all that is on the heap, they count double.
	chunkBytes = 4 << 10
	pageBytes  = 1 << 10
	// filterRowBytes is a key's part of the bloom filter in all its forms:
	// decoded, in base64 and within the old and the new footer.
	filterRowBytes = 16
	// maxWindow limits the row groups in flight where they take little memory.
	maxWindow = 16
)

// footprint estimates the most memory that a task holds, from the old footer
// and the plan. window is the part for the row groups in flight: room for two
// neighbours, so that one is built while the other is written, if the budget
// allows.
func (p *Plan) footprint(t *task) (bytes, window int64) {
	leaves := int64(len(p.layout.parquet.Leaves))
	fixed := p.Store.Traits().UploadBytes + filterRowBytes*int64(t.rows) +
		chunkBytes*leaves*int64(len(t.cells)+1) + pageBytes*t.work()/int64(p.Encoding.PageBytes)
	if t.old != nil && t.old.cached == nil {
		fixed += 2*t.old.metadataBytes + tailBytes(t.old.Size)
	}
	var one, two, previous int64
	for _, c := range t.cells {
		c.footprint = p.cellFootprint(t, c)
		one, two, previous = max(one, c.footprint), max(two, previous+c.footprint), c.footprint
	}
	if fixed+two > p.Budget.Total()/2 {
		return fixed + one, one
	}
	return fixed + two, two
}

func (p *Plan) cellFootprint(t *task, c *cell) int64 {
	// The sample that storedPerByte comes from can flatter the rest.
	bytes := moveBytes*int64(max(c.moves, c.replaced)) + int64(float64(c.newBytes)*min(1.25*p.storedPerByte, unsampledPerByte))
	if p.stashed.mask != absent {
		bytes += moveBytes / 2 * int64(p.stashed.mask*(c.replaced+c.appended))
	}
	for _, parcel := range c.parcels {
		bytes += parcel.LoadBytes()
	}
	if c.oldRows() == 0 {
		return bytes
	}
	stored := t.old.rangeOf(c).Length
	if p.Store.Traits().Remote {
		bytes += min(stored, max(c.oldBytes, streamBytes))
	}
	switch {
	case t.old.decoded || !c.whole:
		const metaBytes = 128 // of a decoded row's meta columns
		decoded := c.oldBytes + metaBytes*int64(c.oldRows())
		return bytes + plainReadBytes + decoded + min(decoded, 2*stored)
	case t.old.groups[c.first].Codec != p.Encoding.Codec:
		return bytes + 2*c.oldBytes
	case c.moves == 0:
		return bytes
	default:
		// An edit touches one page of each column, or all of a dictionary's.
		touched := min(stored, stored/4+int64(c.replaced+c.dropped+1)*int64(len(p.layout.parquet.Leaves)*p.Encoding.PageBytes))
		return bytes + touched + touched/8
	}
}
