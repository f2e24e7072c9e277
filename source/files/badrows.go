package files

import (
	"errors"
	"sort"
	"sync"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/textual"
)

// BadRow is a row that is left out.
type BadRow struct {
	File string
	// Line is where the row starts in a text file, or else 0.
	Line int
	// Row counts from 0, as in table.RowError. It is set if Line is not.
	Row int64
	Err error
	// Text is the row as the file has it, if it could not be parsed.
	Text string
}

// lineMark says that a row is on a line, and the rows after it on the next lines.
type lineMark struct {
	row  int64
	line int
}

// mostLineMarks bounds the memory for a file in which most rows span several lines.
const mostLineMarks = 1 << 18

// tally follows the rows of the streams that are being read.
type tally struct {
	mu         sync.Mutex
	streams    []streamTally
	unfinished int
	good, bad  int64
	firstBad   error
}

type streamTally struct {
	rows  int64
	marks []lineMark
	// markedRows are those whose lines the marks give.
	markedRows int64
}

func (t *tally) start(streams int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams = make([]streamTally, streams)
	t.unfinished = streams
	t.good, t.bad = 0, 0
	t.firstBad = nil
}

// count takes note of a stream's next rows, and reports the bad ones.
func (in *Input) count(stream int, rows decoded) error {
	t := &in.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	s := &t.streams[stream]
	if len(s.marks) < mostLineMarks {
		for _, mark := range rows.lines {
			s.marks = append(s.marks, lineMark{s.rows + mark.row, mark.line})
		}
		s.markedRows += rows.batch.NumRows()
	}
	s.rows += rows.batch.NumRows()
	t.good += rows.batch.NumRows()
	for _, row := range rows.bad {
		if err := in.report(row); err != nil {
			return err
		}
	}
	return nil
}

// report needs the tally's lock.
func (in *Input) report(row BadRow) error {
	in.tally.bad++
	if in.tally.firstBad == nil {
		in.tally.firstBad = &Error{File: row.File, Line: row.Line, Err: row.Err}
	}
	return in.DeadLetter(row)
}

func (t *tally) endStream() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unfinished--
	return t.checkSomeGood()
}

// checkSomeGood keeps a mistaken option from turning a whole input into dead letters.
func (t *tally) checkSomeGood() error {
	if t.unfinished == 0 && t.good == 0 && t.bad > 0 {
		return errs.BadInput("every row is bad, starting with %w", t.firstBad)
	}
	return nil
}

// lineOf returns the line of a stream's row, or 0. It needs the tally's lock.
func (t *tally) lineOf(stream int, row int64) int {
	s := &t.streams[stream]
	after := sort.Search(len(s.marks), func(i int) bool { return s.marks[i].row > row })
	if after == 0 || row >= s.markedRows {
		return 0
	}
	mark := s.marks[after-1]
	return mark.line + int(row-mark.row)
}

// describe needs the tally's lock.
func (in *Input) describe(refused *errs.RowError) BadRow {
	row := BadRow{File: in.files[refused.Stream].name, Line: in.tally.lineOf(refused.Stream, refused.Row)}
	row.Err = refusal{refused, row.Line == 0}
	if row.Line == 0 {
		row.Row = refused.Row
	}
	return row
}

// refusal words a table's error without the number of the stream, and without
// that of the row if a line stands for it.
type refusal struct {
	cause    *errs.RowError
	namesRow bool
}

func (r refusal) Error() string {
	switch {
	case r.namesRow:
		return (&errs.RowError{Row: r.cause.Row, Column: r.cause.Column, Err: r.cause.Err}).Error()
	case r.cause.Column != "":
		return "column " + textual.Excerpt(r.cause.Column) + ": " + r.cause.Err.Error()
	}
	return r.cause.Err.Error()
}

func (r refusal) Unwrap() error { return r.cause }

// Reject passes a row that the table refuses to Options.DeadLetter, which must be
// set. It is meant as the OnBadRow option of the write that reads the streams.
func (in *Input) Reject(refused *errs.RowError) error {
	in.tally.mu.Lock()
	defer in.tally.mu.Unlock()
	in.tally.good--
	if err := in.report(in.describe(refused)); err != nil {
		return err
	}
	return in.tally.checkSomeGood()
}

// Explain makes the error of a write that read the streams name the file and the
// line that it is about, if it is about one.
func (in *Input) Explain(err error) error {
	if own, ok := errors.AsType[*Error](err); ok && in.tally.bad == 0 {
		return own
	}
	refused, ok := errors.AsType[*errs.RowError](err)
	if !ok || in.tally.bad > 0 || refused.Stream >= len(in.tally.streams) {
		return err
	}
	in.tally.mu.Lock()
	defer in.tally.mu.Unlock()
	row := in.describe(refused)
	return &Error{File: row.File, Line: row.Line, Err: row.Err}
}
