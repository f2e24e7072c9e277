package files

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/textual"
)

// decodeText parses a file's chunks side by side. If the plan rests on a sample,
// it fails at the end unless the other rows bear the plan out.
func (l *layout) decodeText(ctx context.Context, r io.ReaderAt, consume func(decoded) error) error {
	parsers := parserPool{layout: l}
	split := func(_ context.Context, start startFunc) error {
		return l.eachChunk(r, func(c chunk) error {
			return start(func(emit func(decoded) error) error {
				rows, err := parsers.parse(c)
				c.release()
				if err != nil {
					return err
				}
				return emit(rows)
			})
		})
	}
	if err := inOrder(ctx, l.workers, split, consume); err != nil || !l.sampled {
		return err
	}
	var unusual textual.Survey
	for _, p := range parsers.idle {
		unusual.Merge(&p.unusual)
	}
	return l.confirm(&unusual)
}

// parserPool lets a chunk use the buffers that an earlier one has grown.
type parserPool struct {
	layout *layout
	mu     sync.Mutex
	idle   []*parser
}

func (pool *parserPool) parse(c chunk) (decoded, error) {
	p, err := pool.take()
	if err != nil {
		return decoded{}, err
	}
	rows, err := p.parse(c)
	if err == nil {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		pool.idle = append(pool.idle, p)
	}
	return rows, err
}

func (pool *parserPool) take() (*parser, error) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if len(pool.idle) == 0 {
		return newParser(pool.layout)
	}
	p := pool.idle[len(pool.idle)-1]
	pool.idle = pool.idle[:len(pool.idle)-1]
	return p, nil
}

// parser turns chunks of one file into batches.
type parser struct {
	layout *layout
	rows   *textual.Rows
	// unusual has the values that could overturn a plan made from a sample.
	unusual textual.Survey
	fields  []textual.Field

	// The rest is about the current chunk. nextLine follows that of the last good row.
	result   decoded
	nextLine int
}

func newParser(l *layout) (_ *parser, err error) {
	p := &parser{layout: l, fields: make([]textual.Field, len(l.read))}
	columnOf := map[string]string{}
	watched := map[string]*textual.Survey{}
	for _, s := range l.read {
		for _, member := range s.members {
			columnOf[member] = s.name
		}
		if l.mayOverturn(s) {
			watched[s.name] = p.unusual.Member(s.members[0])
		}
	}
	p.rows, err = l.newRows(l.read, textual.RowOptions{
		Watch: func(name string) *textual.Survey { return watched[name] },
		Column: func(member string) string {
			name, found := columnOf[member]
			if !found && !l.ignoresMember(member) {
				return noColumn
			}
			return name
		},
	})
	if err != nil {
		return nil, err
	}
	p.rows.Place.Separator = l.header.separator
	return p, nil
}

// noColumn is a name that no column can have.
const noColumn = "?"

// ignoresMember is true in a file of keys. After a sample, a member that it lacked
// may yet be a key, so only the names that the options do not mention are passed over.
func (l *layout) ignoresMember(member string) bool {
	_, mentioned := l.givenNames.Find(member)
	return l.KeysOnly && (!l.sampled || !mentioned)
}

// mayOverturn reports whether rows after the sample can change how a column is read.
func (l *layout) mayOverturn(s source) bool {
	style := l.styles[s.name]
	id := s.dataType.ID()
	switch {
	case !l.sampled:
		return false
	case s.isInferred(), arrow.IsNested(id):
		return true
	case id == arrow.DATE32, id == arrow.TIMESTAMP:
		return style.DateOrder == textual.AnyOrder
	}
	return id != arrow.STRING && id != arrow.BINARY && style.Decimal == 0
}

func (p *parser) parse(c chunk) (decoded, error) {
	p.result = decoded{}
	p.nextLine = 0
	onBad := failOnBadRow
	if p.layout.DeadLetter != nil {
		onBad = p.setAside
	}
	var err error
	if p.layout.format == jsonLines {
		err = p.layout.eachLine(c, p.appendObject, onBad)
	} else {
		err = p.layout.eachRecord(c, p.appendRecord, onBad)
	}
	if err != nil {
		return decoded{}, err
	}
	p.result.batch = p.rows.Batch()
	return p.result, nil
}

func (p *parser) setAside(line int, text string, cause error) error {
	p.result.bad = append(p.result.bad, BadRow{File: p.layout.name, Line: line, Err: cause, Text: strings.Clone(text)})
	return nil
}

func (p *parser) appendObject(line int, text string) error {
	p.rows.Place.Line = line
	if err := p.rows.AppendJSON(text); err != nil {
		return err
	}
	p.markLine(line)
	return nil
}

func (p *parser) appendRecord(r *records) error {
	l := p.layout
	for _, position := range l.unread {
		if cell := r.fields[position]; !cell.isBlank() && !l.isNull(cell) {
			return fmt.Errorf("field %d has a value, but no name in the header", position+1)
		}
	}
	for i := range l.read {
		cell := r.fields[l.read[i].position]
		if cell.quoted && l.Guarded {
			cell.text = textual.Unguard(cell.text)
		}
		p.fields[i] = textual.Field{Text: cell.text, Null: l.isNull(cell)}
	}
	p.rows.Place.Line = r.line
	if err := p.rows.AppendFields(p.fields); err != nil {
		return err
	}
	p.markLine(r.line)
	return nil
}

// markLine records the line of the last row, unless it follows from the row before.
func (p *parser) markLine(line int) {
	if line != p.nextLine {
		p.result.lines = append(p.result.lines, lineMark{int64(p.rows.Len() - 1), line})
	}
	p.nextLine = line + 1
}
