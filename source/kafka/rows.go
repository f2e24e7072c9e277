package kafka

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/textual"
)

// rowParser gathers JSON rows into batches. A bad row leaves the builder useless,
// so the text of the good ones is kept, and read again at most once.
type rowParser struct {
	schema   *arrow.Schema
	required []int
	rows     *textual.Rows
	spoiled  bool // rows lacks some of the good ones
	good     []byte
	ends     []int

	// A new field has no type while it is null. Once one is seen, nulls are left out.
	stripping bool
	stripper
}

func newRowParser(l layout) (*rowParser, error) {
	p := &rowParser{schema: l.input()}
	names := l.config.OrderBy
	if len(l.config.Key) == 1 { // part of a composite key may be null
		names = slices.Concat(names, l.config.Key)
	}
	for _, name := range names {
		p.required = append(p.required, p.schema.FieldIndices(name)...)
	}
	return p, p.reset()
}

func (p *rowParser) reset() (err error) {
	p.rows, err = textual.NewRows(arrowmemory.DefaultAllocator, p.schema, textual.RowOptions{})
	return err
}

func (p *rowParser) append(row []byte) error {
	if p.stripping {
		row = p.withoutNulls(row)
	}
	err := p.rows.AppendJSON(textual.View(row))
	for i := 0; err == nil && i < len(p.required); i++ {
		err = p.rows.Require(p.required[i])
	}
	if err == nil {
		p.good = append(p.good, row...)
		p.ends = append(p.ends, len(p.good))
		return nil
	}
	p.spoiled = true
	if err := p.reset(); err != nil {
		return err
	}
	if errors.Is(err, textual.ErrUnknownColumn) && !p.stripping && len(p.withoutNulls(row)) < len(row) {
		p.stripping = true
		return p.append(row)
	}
	return err
}

// take returns the good rows since the last call.
func (p *rowParser) take() (_ arrow.RecordBatch, err error) {
	if p.spoiled {
		err = p.reset()
		for i, start := 0, 0; err == nil && i < len(p.ends); i, start = i+1, p.ends[i] {
			err = p.rows.AppendJSON(textual.View(p.good[start:p.ends[i]]))
		}
	}
	if p.good, p.ends, p.spoiled = p.good[:0], p.ends[:0], false; err != nil {
		return nil, err
	}
	return p.rows.Batch(), nil
}

type stripper struct {
	members object
	text    []byte
}

// withoutNulls leaves out a row's null members. What is not a JSON object stays as it is.
func (s *stripper) withoutNulls(row []byte) []byte {
	s.members = s.members[:0]
	if row = bytes.TrimSpace(row); !json.Valid(row) || row[0] != '{' {
		return row
	}
	s.members.split(textual.View(row))
	s.text = append(s.text[:0], '{')
	for _, m := range s.members {
		if m.value != null {
			s.text = append(appendName(s.text, m.name), m.value...)
		}
	}
	s.text = append(s.text, '}')
	return s.text
}
