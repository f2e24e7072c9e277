package fileview

// Target is a file group that a write is about to store a new version of.
type Target struct {
	Partition, ID string
	// Replaces is the group's live base file. It is nil for a new group.
	Replaces *File
	// Log asks for a log in the place of a base file.
	Log bool
}

// Group is the group that the target names.
func (t Target) Group() Group { return Group{Partition: t.Partition, ID: t.ID} }

// Written is a base file or a log that has been stored. It is plain data, so that a
// distributed job can send it from a worker to the process that commits.
type Written struct {
	// File has its Size and Keys filled in.
	File     File
	Replaces *File
	// Rows counts all rows in the file. The others count what this write changed.
	Rows, Inserted, Updated, Deleted int64
	// Columns describes each leaf column, meta columns included, in the file's order.
	Columns []ColumnStats
}

// ColumnStats describes one leaf column over all row groups of a file.
type ColumnStats struct {
	// Path is the leaf's path in the Parquet schema.
	Path []string
	// Bounded is false if Min and Max say nothing: the column holds only nulls
	// and NaNs, or some row group has no bounds.
	Bounded bool
	// Min and Max are spelled as in Parquet's statistics: the physical value in
	// plain encoding, without a length. They leave out NaN.
	Min, Max []byte
	// A bound that is not exact was shortened. It still bounds every value.
	MinExact, MaxExact bool
	// Values includes the nulls and the NaNs. NaNs is -1 if it is not known.
	Values, Nulls, NaNs int64
	// CompressedBytes and UncompressedBytes are the sizes of the column's chunks.
	CompressedBytes, UncompressedBytes int64
}
