package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/weirlake/weir/table"
)

// Receipt stands for the rows of one call. It may be ignored.
type Receipt struct {
	writer      *Writer
	chunk       *chunk
	first, rows int // in the chunk
}

// Wait returns nil when the rows are durable. It does not hasten their commit, as
// Flush does. It returns an *UncommittedError if the table refused some of them,
// or if the writer stopped first. If ctx ends, the rows may still commit.
func (r Receipt) Wait(ctx context.Context) error {
	if r.chunk == nil {
		return &UncommittedError{Err: errNotAccepted}
	}
	outcome := r.chunk.outcome
	if err := outcome.wait(ctx); err != nil {
		return err
	}
	if outcome.err != nil {
		return &UncommittedError{Rows: int64(r.rows), Err: outcome.err}
	}
	if len(r.chunk.refused) == 0 {
		return nil
	}
	var report UncommittedError
	for row := range r.rows {
		if refused := r.chunk.refused[r.first+row]; refused != nil {
			r.writer.unheard.remove(refused)
			report.Rows++
			report.BadRows = append(report.BadRows, refused.at(row))
		}
	}
	if report.Rows == 0 {
		return nil
	}
	return &report
}

var errNotAccepted = errors.New("the receipt is of a call that failed")

// UncommittedError says what was not committed, and why. With errors.Is and
// errors.As it matches its cause and its bad rows.
type UncommittedError struct {
	// Rows is the number of rows that are not in the table. If Err matches
	// table.ErrCommitUnknown, those of one batch may be there all the same.
	Rows int64
	// BadRows are those of them that the table refused. From Receipt.Wait they are
	// complete, and numbered within the call. Flush and Close give the first few.
	BadRows []*table.RowError
	// Err is the failure that stopped the writer, or nil if it goes on.
	Err error
}

func (e *UncommittedError) Error() string {
	rows := fmt.Sprintf("%d rows were", e.Rows)
	if e.Rows == 1 {
		rows = "1 row was"
	}
	causes := e.Unwrap()
	if len(causes) == 0 {
		return rows + " refused"
	}
	return fmt.Sprintf("%s not committed: %v", rows, causes[0])
}

// Unwrap returns the cause and the bad rows.
func (e *UncommittedError) Unwrap() []error {
	var causes []error
	if e.Err != nil {
		causes = append(causes, e.Err)
	}
	for _, row := range e.BadRows {
		causes = append(causes, row)
	}
	return causes
}

// refusal is why the table refused a row of a chunk.
type refusal struct {
	row    int
	column string
	err    error
	// countedIn is the round of unheardRows that counts this row, or 0.
	countedIn int
}

func (r *refusal) at(row int) *table.RowError {
	return &table.RowError{Row: int64(row), Column: r.column, Err: r.err}
}

const maxExamples = 100

// unheardRows counts the bad rows that nobody has been told of, so that none is
// dropped in silence. Each Flush ends a round.
type unheardRows struct {
	mu       sync.Mutex
	rounds   int // that have ended
	count    int64
	examples []*refusal
}

func (u *unheardRows) add(b *batch) {
	u.mu.Lock()
	defer u.mu.Unlock()
	byRow := func(a, b *refusal) int { return cmp.Compare(a.row, b.row) }
	for _, c := range b.chunks {
		for _, refused := range slices.SortedFunc(maps.Values(c.refused), byRow) {
			refused.countedIn = u.rounds + 1
			u.count++
			if len(u.examples) < maxExamples {
				u.examples = append(u.examples, refused)
			}
		}
	}
}

func (u *unheardRows) remove(refused *refusal) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if refused.countedIn == u.rounds+1 {
		refused.countedIn = 0
		u.count--
		u.examples = slices.DeleteFunc(u.examples, func(other *refusal) bool { return other == refused })
	}
}

func (u *unheardRows) take() UncommittedError {
	u.mu.Lock()
	defer u.mu.Unlock()
	report := UncommittedError{Rows: u.count}
	for _, refused := range u.examples {
		report.BadRows = append(report.BadRows, refused.at(refused.row))
	}
	u.rounds++
	u.count, u.examples = 0, nil
	return report
}
