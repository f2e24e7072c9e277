package keys

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/errs"
)

const nullMark, emptyMark = "__null__", "__empty__"

// reservedKeyBytes limits what one long key says about the others.
const reservedKeyBytes = 64

var errNoKey = errors.New("the key is null or empty")

// RecordKeys returns each row's _hoodie_record_key; the caller releases it. A key
// that is null, empty or spelled like another is an error, with rows counted from firstRow.
func (g *Generator) RecordKeys(mem memory.Allocator, b arrow.RecordBatch, firstRow int64) (*array.String, error) {
	s, err := g.newSpeller(b)
	if err != nil {
		return nil, err
	}
	if name, ok := g.BareKeyColumn(); ok {
		return bareKeys(name, s.columns[0], firstRow)
	}
	keys := array.NewStringBuilder(mem)
	defer keys.Release()
	rows := int(b.NumRows())
	keys.Reserve(rows)
	var text []byte
	for row := range rows {
		text, err = s.appendKey(text[:0], row)
		if err != nil {
			return nil, rowError(strings.Join(g.key, ","), firstRow+int64(row), err)
		}
		if keys.DataLen()+len(text) > math.MaxInt32 {
			return nil, errs.BadInput("the keys of one batch take over 2 GiB; use smaller batches")
		}
		if row == 0 { // growing by doubling would copy and clear every key again
			keys.ReserveData(rows * min(len(text)+len(text)/4, reservedKeyBytes))
		}
		keys.BinaryBuilder.Append(text)
	}
	return keys.NewStringArray(), nil
}

func bareKeys(name string, c arrowutil.Column, firstRow int64) (*array.String, error) {
	keys := c.Values.(*array.String)
	if keys.Len() > 0 {
		offsets := keys.ValueOffsets()
		for row, end := range offsets[1:] {
			if offsets[row] == end || c.IsNull(row) {
				return nil, rowError(name, firstRow+int64(row), errNoKey)
			}
		}
	}
	keys.Retain()
	return keys, nil
}

// speller writes the keys of one batch.
type speller struct {
	named   bool
	columns []arrowutil.Column
	labels  [][]byte // ",field:"
}

func (g *Generator) newSpeller(b arrow.RecordBatch) (*speller, error) {
	s := &speller{named: g.named}
	for _, path := range g.key {
		c, err := arrowutil.Leaf(b, path)
		if err != nil {
			return nil, err
		}
		s.columns, s.labels = append(s.columns, c), append(s.labels, []byte(","+path+":"))
	}
	return s, nil
}

// appendKey spells the whole key even when it refuses it.
func (s *speller) appendKey(dst []byte, row int) (_ []byte, refusal error) {
	hasValue := false
	for i, c := range s.columns {
		if s.named {
			dst = append(dst, s.labels[i][max(1-i, 0):]...)
		}
		if c.IsNull(row) {
			dst = append(dst, nullMark...)
			continue
		}
		start := len(dst)
		dst = appendText(dst, c.Values, row)
		if len(dst) == start {
			dst = append(dst, emptyMark...)
			continue
		}
		hasValue = true
		if len(s.columns) > 1 && refusal == nil {
			refusal = s.checkValue(i, dst[start:])
		}
	}
	if !hasValue {
		return dst, errNoKey
	}
	return dst, refusal
}

// checkValue refuses a part of a composite key that would make two keys read
// alike, since Hudi escapes nothing.
func (s *speller) checkValue(field int, value []byte) error {
	if string(value) == nullMark || string(value) == emptyMark {
		return fmt.Errorf("the key is ambiguous: Hudi spells a missing part as %s too", value)
	}
	if bytes.IndexByte(value, ',') < 0 {
		return nil
	}
	for i, label := range s.labels {
		if i != field && bytes.Contains(value, label) {
			return fmt.Errorf("the key is ambiguous: a value holds %q, which Hudi puts between the parts", label)
		}
	}
	return nil
}
