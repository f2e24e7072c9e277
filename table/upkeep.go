package table

import (
	"context"
	"time"

	"github.com/weirlake/weir/internal/engine"
)

// Retention says how long a replaced file stays, for running queries and for
// ScanOptions.AsOf: until both limits have passed. Zero switches a limit off.
type Retention struct {
	Commits int           `json:"commits"`
	Age     time.Duration `json:"age_ns"`
}

// Cleaned is what Clean deleted.
type Cleaned struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Clean deletes the replaced files that have passed out of a retention, nil
// being that of the table's Options. A savepoint's files stay.
func (t *Table) Clean(ctx context.Context, keep *Retention) (Cleaned, error) {
	files, err := t.engine.Clean(ctx, (*engine.Retention)(keep))
	cleaned := Cleaned{Files: len(files)}
	for _, f := range files {
		cleaned.Bytes += f.Size
	}
	return cleaned, err
}

// Archive moves old instants off the active timeline, and returns how many.
func (t *Table) Archive(ctx context.Context) (int, error) { return t.engine.Archive(ctx) }

// Rollback removes the unfinished writes that have been silent for two minutes, or
// for ten if they are another engine's, and returns their instants.
func (t *Table) Rollback(ctx context.Context) ([]string, error) { return t.engine.Rollback(ctx) }

// Savepoint keeps the table as a commit left it, "" being the latest, for
// Restore and for ScanOptions.AsOf. It returns the commit's instant. The
// timeline is not archived past a savepoint, so delete one that has served.
func (t *Table) Savepoint(ctx context.Context, instant, comment string) (string, error) {
	return t.engine.Savepoint(ctx, instant, comment)
}

// DeleteSavepoint leaves the files of a savepoint to the cleaner.
func (t *Table) DeleteSavepoint(ctx context.Context, instant string) error {
	return t.engine.DeleteSavepoint(ctx, instant)
}

// Restore takes rows, schema and checkpoints back to a savepoint. It deletes
// the later commits for good, and returns their instants.
func (t *Table) Restore(ctx context.Context, instant string) ([]string, error) {
	undone, err := t.engine.Restore(ctx, instant)
	if err == nil {
		_, _, err = t.current(ctx)
	}
	return undone, err
}

// MetadataTable describes Hudi's metadata table, which holds indexes and none
// of the table's rows. Weir keeps it true, and creates none.
type MetadataTable struct {
	// Indexes are its partitions, such as files, column_stats and record_index.
	Indexes []string `json:"indexes"`
	Files   int      `json:"files"`
	Bytes   int64    `json:"bytes"`
}

// MetadataTable returns what Adopt would delete, or nil if there is nothing. It
// changes nothing, and fails if adoption would not make the table writable.
func (t *Table) MetadataTable(ctx context.Context) (*MetadataTable, error) {
	return describeMetadata(t.engine.MetadataTable(ctx))
}

// Adopt deletes a metadata table that Weir cannot keep true, and returns what
// went, or nil. Spark's next write builds it anew, without secondary and
// expression indexes. After a failure it can be called again.
func (t *Table) Adopt(ctx context.Context) (*MetadataTable, error) {
	return describeMetadata(t.engine.Adopt(ctx))
}

func describeMetadata(m engine.MetadataTable, err error) (*MetadataTable, error) {
	if err != nil || !m.Exists() {
		return nil, err
	}
	return &MetadataTable{Indexes: m.Indexes, Files: m.Files, Bytes: m.Bytes}, nil
}

// Retention returns what this table's upkeep keeps.
func (t *Table) Retention() Retention { return Retention(t.engine.Retention()) }
