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

// split divides some rows at the quantiles of a column.
func (s *Source) split(ctx context.Context, rows condition, column string) error {
	if _, err := s.field(column); err != nil && (column != s.db.syntax().position || s.options.Table == "") {
		return err
	}
	if err := s.conn.QueryRowContext(ctx, s.selecting("count(*)", rows), rows.args...).Scan(&s.rows); err != nil {
		return fmt.Errorf("counting the rows: %w", err)
	}
	var bounds []any
	if n := cmp.Or(s.options.Ranges, defaultRanges(s.rows, runtime.GOMAXPROCS(0))); n > 1 && s.rows > 1 {
		var err error
		if bounds, err = s.quantiles(ctx, rows, column, n); err != nil {
			return fmt.Errorf("splitting by %q: %w", column, err)
		}
	}
	s.ranges = s.between(rows, column, bounds)
	return nil
}

// quantiles returns the last value of each range but the final one, with NULL
// lowest. The database sorts them, so that they rise in the column's collation.
func (s *Source) quantiles(ctx context.Context, rows condition, column string, n int) ([]any, error) {
	sample := s.db.sample(s.from, min(1, float64(n)*samplesPerRange/float64(s.rows)))
	query := fmt.Sprintf(`SELECT %[1]s FROM (
		SELECT %[2]s AS v, row_number() OVER (ORDER BY %[2]s NULLS FIRST) AS i, count(*) OVER () AS total FROM %[3]s AND %[4]s
		) AS ranked WHERE i < total AND i * %[5]d / total > (i - 1) * %[5]d / total ORDER BY i`,
		fmt.Sprintf(s.db.syntax().portable, "v"), quote(column), sample, rows.text, n)
	bounds, err := list[any](ctx, s.conn, query, rows.args...)
	return slices.CompactFunc(bounds, reflect.DeepEqual), err
}

// between makes the ranges that end at each bound, and the one after them.
func (s *Source) between(rows condition, column string, bounds []any) (ranges []condition) {
	rest := rows
	for i, bound := range bounds {
		isNull := quote(column) + " IS NULL"
		if bound == nil {
			ranges, rest = append(ranges, rows.and(isNull)), rows.and("NOT "+isNull)
			continue
		}
		upTo := s.compare(&rest, column, "<=", bound)
		if i == 0 && s.schema.HasField(column) { // a position is never null, and OR would cost a full scan
			upTo += " OR " + isNull
		}
		ranges, rest = append(ranges, rest.and(upTo)), s.bounded(rows, column, ">", bound)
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
	tally := s.selecting(fmt.Sprintf("%s AS met, %s AS nulls, %s AS k", sum(met), sum(unknown), quote(s.key[0])), rows)
	query := "SELECT met, nulls > 0, count(*), min(CASE WHEN met <> 1 THEN CAST(k AS text) END) FROM (" + tally + ") AS tally GROUP BY 1, 2 ORDER BY 1, 2"
	var (
		matches, count int64
		hasNull        bool
		example        *string
		faults         []string
	)
	err := eachRow(ctx, s.conn, query, rows.args, []any{&matches, &hasNull, &count, &example}, func() error {
		if s.rows += count; matches != 1 {
			fault := fmt.Sprintf("%d of the rows %s", count, coverageFault(matches, hasNull))
			if example != nil {
				fault += fmt.Sprintf(", such as %s = %q", s.key[0], *example)
			}
			faults = append(faults, fault)
		}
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
