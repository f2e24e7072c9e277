package sqlsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
)

const (
	leastRangeRows = 20_000
	rangeRows      = 40_000
	// samplesPerRange gives a range's size a deviation of 5%.
	samplesPerRange = 400
)

// ErrCoverage means that the ranges do not hold every row exactly once.
var ErrCoverage = errors.New("the ranges do not cover every row exactly once")

func defaultRanges(rows int64, cores int) int {
	if rows < int64(2*cores*leastRangeRows) {
		return cores
	}
	return max(2*cores, int(min((rows+rangeRows-1)/rangeRows, MaxRanges)))
}

// planRanges counts some rows and divides them into ranges.
func (s *Source) planRanges(ctx context.Context, rows condition, primary []*field) error {
	if len(s.options.Conditions) > 0 {
		return s.useConditions(ctx, rows)
	}
	column, err := s.splitColumn(ctx, primary)
	if err != nil {
		return err
	}
	if err := s.conn.QueryRowContext(ctx, s.selecting("count(*)", rows), rows.args...).Scan(&s.rows); err != nil {
		return fmt.Errorf("counting the rows: %w", err)
	}
	var bounds []any
	n := cmp.Or(s.options.Ranges, defaultRanges(s.rows, runtime.GOMAXPROCS(0)))
	if n > 1 && s.rows > 1 {
		bounds, err = s.findBounds(ctx, rows, column, n)
		if err != nil {
			return fmt.Errorf("splitting by %q: %w", column, err)
		}
	}
	s.ranges = s.between(rows, column, bounds)
	return nil
}

// splitColumn returns the name of the column that bounds the ranges.
func (s *Source) splitColumn(ctx context.Context, primary []*field) (string, error) {
	position := s.db.syntax().position
	if s.options.SplitBy == position && s.options.Table != "" {
		return position, nil
	}
	if s.options.SplitBy != "" {
		f, err := s.field(s.options.SplitBy)
		if err != nil {
			return "", err
		}
		return f.name, nil
	}
	first := slices.Concat(primary, s.key)[0].name
	scattered, err := s.db.scatters(ctx, s.from, first)
	if scattered {
		return position, err
	}
	return first, err
}

// findBounds cuts positions by the table's size where it can, since a sample reads every page.
// The last range has no end, so any bounds cover all rows.
func (s *Source) findBounds(ctx context.Context, rows condition, column string, n int) ([]any, error) {
	if column == s.db.syntax().position {
		bounds, err := s.db.cutPages(ctx, s.from, n)
		if bounds != nil || err != nil {
			return bounds, err
		}
	}
	return s.quantiles(ctx, rows, column, n)
}

// quantiles returns the last value of each range but the final one, with NULL
// lowest. The database sorts them, so that they rise in the column's collation.
func (s *Source) quantiles(ctx context.Context, rows condition, column string, n int) ([]any, error) {
	sample := s.db.sample(s.from, min(1, float64(n)*samplesPerRange/float64(s.rows)))
	// Row i of the sorted sample ends a range if i*n/total has just gone up.
	query := fmt.Sprintf(`SELECT %[1]s FROM (
			SELECT %[2]s AS v, row_number() OVER (ORDER BY %[2]s NULLS FIRST) AS i, count(*) OVER () AS total
			FROM %[3]s AND %[4]s
		) AS ranked WHERE i < total AND i * %[5]d / total > (i - 1) * %[5]d / total ORDER BY i`,
		fmt.Sprintf(s.db.syntax().portable, "v"), quote(column), sample, rows.text, n)
	bounds, err := list[any](ctx, s.conn, query, rows.args...)
	return slices.CompactFunc(bounds, reflect.DeepEqual), err
}

// between makes the ranges that end at each bound, and the one after them.
func (s *Source) between(rows condition, column string, bounds []any) (ranges []condition) {
	// A position is never null, and asking would cost a scan of the whole table.
	nullable := slices.ContainsFunc(s.fields, func(f *field) bool { return f.name == column })
	rest := rows
	for i, bound := range bounds {
		if bound == nil {
			ranges = append(ranges, rows.and(isNull(column)))
			rest = rows.and("NOT " + isNull(column))
			continue
		}
		var orNull []string
		if i == 0 && nullable {
			orNull = []string{isNull(column)}
		}
		ranges = append(ranges, s.compare(rest, column, "<=", bound, orNull...))
		rest = s.compare(rows, column, ">", bound)
	}
	return append(ranges, rest)
}

// useConditions checks the user's ranges against the rows, in one pass.
func (s *Source) useConditions(ctx context.Context, rows condition) error {
	var met, unknown []string
	for _, text := range s.options.Conditions {
		s.ranges = append(s.ranges, rows.and(text))
		met = append(met, "CASE WHEN ("+text+"\n) THEN 1 ELSE 0 END")
		unknown = append(unknown, "CASE WHEN ("+text+"\n) IS NULL THEN 1 ELSE 0 END")
	}
	key := s.key[0]
	tally := s.selecting(fmt.Sprintf("%s AS met, %s AS nulls, %s AS k", sum(met), sum(unknown), quote(key.name)), rows)
	query := "SELECT met, nulls > 0, count(*), min(CASE WHEN met <> 1 THEN CAST(k AS text) END) " +
		"FROM (" + tally + ") AS tally GROUP BY 1, 2 ORDER BY 1, 2"
	var (
		matches, count int64
		hasNull        bool
		example        *string
		faults         []string
	)
	err := eachRow(ctx, s.conn, query, rows.args, []any{&matches, &hasNull, &count, &example}, func() error {
		s.rows += count
		if matches == 1 {
			return nil
		}
		fault := fmt.Sprintf("%d of the rows %s", count, coverageFault(matches, hasNull))
		if example != nil {
			fault += fmt.Sprintf(", such as %s = %q", key.header, *example)
		}
		faults = append(faults, fault)
		return nil
	})
	if err != nil {
		return fmt.Errorf("checking the range conditions: %w", err)
	}
	if len(faults) > 0 {
		return fmt.Errorf("%w: %s", ErrCoverage, strings.Join(faults, "; "))
	}
	return nil
}

func coverageFault(matches int64, hasNull bool) string {
	switch {
	case matches > 1:
		return fmt.Sprintf("meet %d conditions, which overlap", matches)
	case hasNull:
		return "meet no condition and make one NULL (add a range with IS NULL)"
	}
	return "fall in a gap"
}

// sum adds terms as a balanced tree, since databases limit an expression's depth.
func sum(terms []string) string {
	if len(terms) == 1 {
		return terms[0]
	}
	half := len(terms) / 2
	return "(" + sum(terms[:half]) + " + " + sum(terms[half:]) + ")"
}
