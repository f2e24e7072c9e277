package encode

// ColumnSummary describes one leaf over all row groups of a file.
type ColumnSummary struct {
	// Bounds are empty if the column has only nulls and NaNs.
	Bounds             Bounds
	MinExact, MaxExact bool
	// Values includes the nulls and the NaNs. NaNs is -1 if it is not known.
	Values, Nulls, NaNs                int64
	CompressedBytes, UncompressedBytes int64
}

// Summary adds up the statistics of a leaf that the file has.
func (f *File) Summary(l *Leaf) ColumnSummary {
	var s ColumnSummary
	var uncounted bool
	column := f.columns[l.identity]
	for group := range f.footer.RowGroups {
		m := &f.footer.RowGroups[group].Columns[column].Meta
		s.Bounds = l.union(s.Bounds, f.Bounds(group, column))
		s.Values += m.NumValues
		s.Nulls += m.Statistics.NullCount
		s.CompressedBytes += m.CompressedSize
		s.UncompressedBytes += m.UncompressedSize
		s.NaNs += m.Statistics.NaNCount.V
		uncounted = uncounted || (l.isFloat() && !m.Statistics.NaNCount.Valid)
	}
	if uncounted {
		s.NaNs = unknownNaNs
	}
	s.MinExact = !s.Bounds.empty() && len(s.Bounds.Min) <= exactBytes
	s.MaxExact = !s.Bounds.empty() && len(s.Bounds.Max) <= exactBytes
	return s
}
