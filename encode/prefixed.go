package encode

import (
	"bytes"

	"github.com/parquet-go/parquet-go/format"
)

// prefixed is the values of a DELTA_BYTE_ARRAY page as they are stored: each is
// the length of what it shares with the one before, and the rest. Every edit
// changes a sequence number, whose rest is a byte or two, so splicing these is
// several times as fast as rebuilding all values and finding their prefixes again.
type prefixed struct {
	shared []int32
	rests  Vector
	// value is that of row at, the last one that was asked for or added.
	value []byte
	at    int
}

func (p *prefixed) reset() {
	p.shared, p.value, p.at = reuse(p.shared), reuse(p.value), -1
	p.rests.reset(shape{})
}

// decode fails softly on a page that this encoder would have written otherwise:
// the decoder does not tell where the lengths end, so they are encoded again.
func (p *prefixed) decode(src []byte, scratch *[]byte) (ok bool, err error) {
	p.reset()
	p.shared, err = deltaInts.DecodeInt32(p.shared, src)
	if err != nil {
		return false, err
	}
	*scratch, err = deltaInts.EncodeInt32(*scratch, p.shared)
	if err != nil || !bytes.HasPrefix(src, *scratch) {
		return false, err
	}
	rests := src[len(*scratch):]
	return true, decodeValues(&p.rests, rests, len(p.shared), format.ByteArray, format.DeltaLengthByteArray)
}

// valueAt rebuilds a value from the rows before it. Rows must be asked in order.
func (p *prefixed) valueAt(row int) []byte {
	missing := int(p.shared[row]) + len(p.rests.Value(row))
	extend(&p.value, max(0, missing-len(p.value)))
	p.value = p.value[:missing]
	for i := row; i > p.at; i-- {
		if shared := int(p.shared[i]); shared < missing {
			copy(p.value[shared:missing], p.rests.Value(i))
			missing = shared
		}
	}
	p.at = row
	return p.value
}

func (p *prefixed) add(value []byte) {
	shared := 0
	for shared < min(len(value), len(p.value)) && value[shared] == p.value[shared] {
		shared++
	}
	p.shared, p.value = append(p.shared, int32(shared)), append(p.value[:0], value...)
	p.rests.appendValue(value[shared:])
}

// addRows copies rows [lo, hi), of which only the first has a new neighbour.
func (p *prefixed) addRows(from *prefixed, lo, hi int) {
	if lo < hi {
		p.add(from.valueAt(lo))
		p.shared = append(p.shared, from.shared[lo+1:hi]...)
		p.rests.appendByteArrays(from.rests.data, from.rests.offsets[lo+1:hi+1])
		p.value = append(p.value[:0], from.valueAt(hi-1)...)
	}
}

// editPrefixed makes the page of a piece with few edits and no nulls, unless
// that takes away one of its bounds or makes it much larger.
func (e *editor) editPrefixed(p *piece) (done bool, err error) {
	l, coder := e.out.leaf, e.reader.coder
	old, out := &e.oldPrefixed, &e.newPrefixed
	sparse := p.appended.len() == 0 && len(p.edits) <= p.old.len()/16
	if e.out.encoding != format.DeltaByteArray || l.maxRep > 0 || p.page.nulls > 0 || !sparse {
		return false, nil
	}
	if err := e.read(&e.fresh, e.column.New, p.replacements); err != nil {
		return false, err
	}
	if !e.fresh.dense() || e.fresh.size() > e.PageBytes/4 {
		return false, nil
	}
	e.old.Reset(l)
	_, values, replaced, err := coder.readLevels(&e.old, e.column.Old, p.page)
	if err != nil {
		return false, err
	}
	if ok, err := old.decode(values, &coder.values); !ok || err != nil {
		return false, err
	}

	out.reset()
	e.removed.Reset(l)
	kept, fresh := 0, 0
	for _, edit := range p.edits {
		row := int(edit.Row) - p.old.lo
		out.addRows(old, kept, row)
		e.removed.appendValue(old.valueAt(row))
		kept = row + 1
		if !edit.Drop {
			out.add(e.fresh.Value(fresh))
			fresh++
		}
	}
	out.addRows(old, kept, p.old.len())
	e.removed.appendFlatRows(len(p.edits))
	if !e.changes(p) {
		e.out.pages = append(e.out.pages, *p.page)
		return true, nil
	}
	bounds := e.keptBounds(p)
	if bounds.empty() {
		return false, nil
	}

	e.out.add(replaced, -1)
	e.out.byteArrayBytes += int64(len(e.fresh.data) - len(e.removed.data))
	return true, e.addPrefixed(bounds)
}

// addPrefixed makes a page of newPrefixed.
func (e *editor) addPrefixed(bounds Bounds) error {
	p := &e.newPrefixed
	p.rests.shape = e.out.leaf.shape
	p.rests.appendFlatRows(len(p.shared))
	return e.addPage(&p.rests, p.shared, bounds, 0)
}
