package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/where"
	"github.com/weirlake/weir/write"
)

// DeleteWhere removes the rows that match a filter.
func DeleteWhere(filter *where.Filter) Operation {
	return Operation{
		name: engine.OpDelete,
		rows: write.Traits{LooksUp: true},
		attempt: func(ctx context.Context, a *attempt) error {
			columns, err := identifyingColumns(a.state)
			if err != nil {
				return err
			}
			if a.state.Properties.MergeOnRead() { // a log names a row by its key
				return a.applyToMatches(ctx, filter, columns, nil)
			}
			return a.dropMatches(ctx, filter, columns)
		},
	}
}

// identifyingColumns returns the paths of what finds a stored row again.
func identifyingColumns(state State) ([]string, error) {
	generator, err := keys.NewGenerator(state.Properties, state.Schema.Arrow())
	if err != nil {
		return nil, err
	}
	columns := slices.Clone(state.Properties.KeyColumns())
	if !state.Properties.GlobalKeys || generator.PartitionInKey() {
		columns = append(columns, generator.PartitionColumns()...)
	}
	return columns, nil
}

// applyToMatches scans some columns of the rows that match a filter, adds the
// assigned ones, and applies those rows by key. Each attempt scans its own snapshot.
func (a *attempt) applyToMatches(ctx context.Context, filter *where.Filter, paths []string, set []assignment) error {
	matching, err := predicate.Bind(filter, a.state.Schema.WithMeta())
	if err != nil {
		return err
	}
	live, err := a.state.slices(ctx, nil)
	if err != nil {
		return err
	}
	live = a.inScope(live, matching)
	stored, err := a.scanMatches(ctx, live, matching, wholeColumns(a.state.Schema.WithMeta(), paths, set))
	if err != nil {
		return err
	}
	defer stored.Release()
	rows := withAssignments(a.writer.Allocator, stored, set)
	defer rows.Release()
	if err := a.prepare(ctx, rows); err != nil {
		return err
	}
	matched := a.input.prepared.Rows()
	if matched == 0 {
		live = nil
	}
	a.checkCounts = func(counts write.Counts) error { return checkOnlyMatches(counts, matched, set != nil) }
	// A rival that changed a matching row conflicts by its file. One that made a row
	// match is found here.
	a.change.Rivals = func(ctx context.Context, written []fileview.Slice) error {
		return a.checkNoMatch(ctx, a.inScope(written, matching), matching)
	}
	return a.mergeInto(ctx, live)
}

// inScope drops the slices of the partitions that cannot hold a match.
func (a *attempt) inScope(live []fileview.Slice, matching *predicate.Predicate) []fileview.Slice {
	mayMatch := scan.PartitionMayMatch(a.state.Properties, matching)
	return slices.DeleteFunc(slices.Clone(live), func(s fileview.Slice) bool { return !mayMatch(s.Partition) })
}

// wholeColumns returns the top-level columns that hold some paths, without those that are assigned.
func wholeColumns(columns *arrow.Schema, paths []string, set []assignment) *arrow.Schema {
	unwanted := func(f arrow.Field) bool {
		holds := func(path string) bool { return topLevel(path) == f.Name }
		isAssigned := func(s assignment) bool { return s.column == f.Name }
		return !slices.ContainsFunc(paths, holds) || slices.ContainsFunc(set, isAssigned)
	}
	return arrow.NewSchema(slices.DeleteFunc(columns.Fields(), unwanted), nil)
}

func topLevel(path string) string {
	name, _, _ := strings.Cut(path, ".")
	return name
}

func (a *attempt) scanMatches(
	ctx context.Context, live []fileview.Slice, matching *predicate.Predicate, columns *arrow.Schema,
) (array.RecordReader, error) {
	return scan.New(ctx, a.writer.Store, live, columns, scan.Options{
		Allocator: a.writer.Allocator,
		Budget:    a.writer.Budget,
		Workers:   a.writer.Workers,
		Where:     matching,
		Rule:      fold.NewRule(a.state.Properties, a.state.Schema),
	})
}

func (a *attempt) checkNoMatch(ctx context.Context, live []fileview.Slice, matching *predicate.Predicate) error {
	anyColumn := wholeColumns(a.state.Schema.WithMeta(), []string{schema.CommitTime}, nil)
	rows, err := a.scanMatches(ctx, live, matching, anyColumn)
	if err != nil {
		return err
	}
	defer rows.Release()
	if rows.Next() {
		return fmt.Errorf("%w: another writer stored a row that matches the filter", engine.ErrConflict)
	}
	return rows.Err()
}

// checkOnlyMatches makes sure that going by key reaches the matching rows, and no others.
func checkOnlyMatches(counts write.Counts, matched int64, updates bool) error {
	exact := counts.Deleted == matched
	if updates {
		exact = counts.Updated == matched && counts.Deleted == 0
	}
	switch {
	case counts.Late > 0:
		return errs.BadInput("the update would lower the ordering value of %d rows, "+
			"or their keys have newer rows: leave the ordering field out, or the rows", counts.Late)
	case !exact:
		return errs.BadInput("%d rows match, but their keys do not find exactly those: plain inserts may have "+
			"repeated a key. Upsert the rows that should stay, which leaves one for each key, and try again", matched)
	}
	return nil
}
