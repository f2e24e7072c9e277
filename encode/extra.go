package encode

// WriteExtra appends bytes that belong to no column, after the last row group. Other
// readers pass over them.
func (w *Writer) WriteExtra(data []byte) error { return w.write(data) }

// CopyExtra is WriteExtra for a range of the old file.
func (w *Writer) CopyExtra(r Range) error {
	if err := w.flushCopy(); err != nil {
		return err
	}
	w.offset += r.Length
	return w.sink.Copy(r)
}

// PageRange returns where the file that a chunk was read from keeps one of its data
// pages. A dictionary, if there is one, precedes the first.
func (c *Chunk) PageRange(page int) Range {
	return Range{c.pages[page].offset, int64(c.pages[page].size)}
}
