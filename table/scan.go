package table

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/ops"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/internal/verify"
	"github.com/weirlake/weir/timeline"
	"github.com/weirlake/weir/where"
)

// ScanOptions narrow a scan. A nil pointer means all rows and columns. A row
// must pass every filter that is set; an empty one that is not nil passes none.
//
// A value of a key or partition field is a Go value of the column's kind, nil
// for null, or text such as "12.50" or "2024-01-15". Binary text is hex.
type ScanOptions struct {
	// Columns to return, in this order. They may be Hudi's meta columns.
	Columns []string
	// Meta puts Hudi's five meta columns first, when Columns is empty.
	Meta bool

	// Partitions keeps the partitions at or below these paths, URL-encoded or not.
	Partitions []string
	// PartitionValues keeps the partitions that have, for each partition field
	// named, one of its values. The field of "day(at)" is "at_day".
	PartitionValues map[string][]any
	// Keys keeps the rows with these keys, each a value for every field of Config.Key.
	Keys [][]any
	// Where keeps the rows that match. Partitions, row groups and pages whose
	// statistics rule that out are not read.
	Where *where.Filter

	// AsOf reads the rows and the schema that the commits up to a moment left. A
	// moment is an instant, such as Result.Instant, or a time in RFC 3339: see At.
	AsOf string
	// Since keeps the rows written by the commits that completed after a moment
	// or, if it is a commit's instant, after that commit. Deletes do not show.
	Since string
}

// At spells a time for ScanOptions.AsOf and Since.
func At(t time.Time) string { return t.Format(time.RFC3339Nano) }

// Scan streams the table's rows, in no set order. It returns ErrGone for a
// version whose files were cleaned. The caller releases the reader, and must
// check its Err.
func (t *Table) Scan(ctx context.Context, opts *ScanOptions) (array.RecordReader, error) {
	if opts == nil {
		opts = new(ScanOptions)
	}
	snapshot, s, err := t.asOf(ctx, opts.AsOf)
	if err != nil {
		return nil, err
	}
	opts = opts.inStoredNames(s)
	if err := t.scannable(ctx, snapshot, opts); err != nil {
		return nil, err
	}
	want, err := opts.project(s)
	if err != nil {
		return nil, err
	}
	o := scan.Options{
		Allocator: t.options.Allocator,
		Budget:    t.options.Budget,
		Workers:   t.options.Workers,
		AnyOrder:  true,
		Rule:      fold.NewRule(snapshot.Properties(), s),
	}
	o.Keys, err = t.recordKeys(ctx, snapshot, s, opts.Keys)
	if err != nil {
		return nil, fmt.Errorf("look up keys: %w", err)
	}
	if opts.Where != nil {
		o.Where, err = predicate.Bind(opts.Where, s.WithMeta())
		if err != nil {
			return nil, err
		}
	}
	live, err := opts.slices(ctx, snapshot, s, &o)
	if err != nil {
		return nil, err
	}
	return scan.New(ctx, t.store, live, want, o)
}

// scannable refuses the scans whose answer would be wrong without any sign.
func (t *Table) scannable(ctx context.Context, snapshot *engine.Snapshot, opts *ScanOptions) error {
	if err := snapshot.Properties().RequireMetaColumns(); err != nil && (opts.Keys != nil || opts.Since != "") {
		return fmt.Errorf("%w: it cannot be filtered by key or commit time; scan all of it", err)
	}
	// Files are read by column name, so a renamed column would come back null.
	history, err := t.store.Walk(ctx, props.SchemaHistoryDir)
	if err == nil && len(history) > 0 {
		return fmt.Errorf("%w: schema-on-read, under which columns can be renamed "+
			"(there are files in %s); read it with Spark", ErrUnsupported, props.SchemaHistoryDir)
	}
	return err
}

// Position is the instant of the commit that completed last. A reader that polls
// takes it before each scan, and passes it as the next one's Since. It misses no
// row, and sees one twice if its commit falls between Position and Scan.
func (t *Table) Position(ctx context.Context) (string, error) {
	snapshot, _, err := t.current(ctx)
	if err != nil {
		return "", err
	}
	return snapshot.Position(ctx)
}

// asOf returns the table at a moment, "" being now.
func (t *Table) asOf(ctx context.Context, moment string) (*engine.Snapshot, *schema.Schema, error) {
	snapshot, s, err := t.current(ctx)
	if err != nil || moment == "" {
		return snapshot, s, err
	}
	instant, err := instantOf(snapshot, moment)
	if err != nil {
		return nil, nil, err
	}
	snapshot, err = snapshot.AsOf(ctx, instant)
	if err != nil {
		return nil, nil, err
	}
	s, err = schema.FromCommits(snapshot.Schema(), snapshot.OwnSchema())
	return snapshot, s, err
}

func instantOf(snapshot *engine.Snapshot, moment string) (string, error) {
	if at, err := time.Parse(time.RFC3339, moment); err == nil {
		return snapshot.InstantAt(at)
	}
	if _, err := timeline.ParseTime(moment, time.UTC); err != nil {
		return "", fmt.Errorf("%q is neither an instant, such as 20240115093000000, "+
			"nor a time, such as 2024-01-15T09:30:00Z", moment)
	}
	return moment, nil
}

// recordKeys spells the values of keys as the table's files do.
func (t *Table) recordKeys(
	ctx context.Context, snapshot *engine.Snapshot, s *schema.Schema, keys [][]any,
) ([]string, error) {
	if keys == nil {
		return nil, nil
	}
	generator, err := t.ops.Keys(ctx, ops.State{Snapshot: snapshot, Properties: snapshot.Properties(), Schema: s}, s)
	if err != nil {
		return nil, err
	}
	return scan.RecordKeys(generator, s.WithMeta(), snapshot.Properties().KeyColumns(), keys)
}

// slices returns the slices that can hold wanted rows, and adds Since to the row filter.
func (o *ScanOptions) slices(
	ctx context.Context, snapshot *engine.Snapshot, s *schema.Schema, rows *scan.Options,
) ([]fileview.Slice, error) {
	partitions, err := scan.ChoosePartitions(snapshot.Properties(), s, o.Partitions, o.PartitionValues)
	if err != nil {
		return nil, err
	}
	mayMatch := scan.PartitionMayMatch(snapshot.Properties(), rows.Where)
	unwanted := func(slice fileview.Slice) bool {
		return !partitions.Keeps(slice.Partition) || !mayMatch(slice.Partition)
	}
	if o.Since == "" {
		live, err := snapshot.Slices(ctx, partitions.Candidates)
		return slices.DeleteFunc(live, unwanted), err
	}
	instant, err := instantOf(snapshot, o.Since)
	if err != nil {
		return nil, err
	}
	changes, err := snapshot.Since(ctx, instant, partitions.Candidates)
	if err != nil {
		return nil, err
	}
	// With a digit added, an instant sorts after itself and before every later one.
	earliest := slices.Min(append([]string{changes.After + "0"}, changes.Also...))
	rows.Commits = &scan.Commits{From: earliest, Includes: changes.Includes}
	return slices.DeleteFunc(changes.Slices, unwanted), nil
}

// project returns the columns that the scan gives.
func (o *ScanOptions) project(s *schema.Schema) (*arrow.Schema, error) {
	if len(o.Columns) == 0 {
		if o.Meta {
			return s.WithMeta(), nil
		}
		return s.Arrow(), nil
	}
	var fields []arrow.Field
	for i, name := range o.Columns {
		if slices.Contains(o.Columns[:i], name) {
			return nil, fmt.Errorf("column %q is named twice", name)
		}
		found, ok := s.WithMeta().FieldsByName(name)
		if !ok {
			return nil, fmt.Errorf("the table has no column %q", name)
		}
		fields = append(fields, found...)
	}
	return arrow.NewSchema(fields, nil), nil
}

// Verify reads the whole table and checks that every committed file exists at
// its size, that keys are unique, that statistics, key ranges and bloom filters
// are true, and that no dictionary keeps a deleted value.
func (t *Table) Verify(ctx context.Context) error {
	snapshot, s, err := t.current(ctx)
	if err != nil {
		return err
	}
	live, err := snapshot.Slices(ctx, nil)
	if err != nil {
		return err
	}
	if err := snapshot.CheckFiles(ctx); err != nil {
		return err
	}
	if err := snapshot.CheckMetadataTable(ctx); err != nil {
		return err
	}
	options := verify.Options{Budget: t.options.Budget, TempDir: t.options.TempDir}
	return verify.Table(ctx, t.store, live, snapshot.Properties(), s, options)
}
