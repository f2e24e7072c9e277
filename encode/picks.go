package encode

import "github.com/parquet-go/bitpack/unsafecast"

// pickedShare of a flat page's rows are edited when picking every row costs
// less than copying the runs between the edits, whose lengths no processor predicts.
const pickedShare = 12

// picker copies single rows of flat columns, in loops without a branch.
type picker struct{ rows, valueOf []int32 }

func (p *piece) picksRows(v *Vector) bool { return v.maxRep == 0 && len(p.edits) > v.rows/pickedShare }

// pickEdited chooses the rows that a piece replaces or drops.
func (k *picker) pickEdited(p *piece) {
	k.rows = grow(reuse(k.rows), len(p.edits))[:len(p.edits)]
	for i, edit := range p.edits {
		k.rows[i] = edit.Row - int32(p.old.lo)
	}
}

// pickResult chooses a piece's new rows from its old rows followed by its replacements.
func (k *picker) pickResult(p *piece) {
	rows := grow(reuse(k.rows), p.old.len())[:p.old.len()]
	for i := range rows {
		rows[i] = int32(i)
	}
	next := int32(len(rows))
	for _, edit := range p.edits {
		drop := int32(oneIf(edit.Drop))
		rows[int(edit.Row)-p.old.lo], next = next|-drop, next+1-drop
	}
	k.rows = rows
	if p.dropsRows() {
		k.rows = withoutNegatives(rows)
	}
}

// appendTo appends the chosen rows of src.
func (k *picker) appendTo(dst, src *Vector) {
	if src.dense() {
		dst.appendFlatRows(len(k.rows))
		dst.appendValuesAt(src, k.rows)
		return
	}
	k.valueOf = grow(reuse(k.valueOf), src.rows)[:src.rows]
	var values int32
	for row, def := range src.def {
		null := int32(oneIf(def != src.maxDef))
		k.valueOf[row], values = values|-null, values+1-null
	}
	dst.rows += len(k.rows)
	defs := extend(&dst.def, len(k.rows))
	for i, row := range k.rows {
		defs[i], k.rows[i] = src.def[row], k.valueOf[row]
	}
	dst.appendValuesAt(src, withoutNegatives(k.rows))
}

func withoutNegatives(numbers []int32) []int32 {
	kept := 0
	for _, n := range numbers {
		numbers[kept] = n
		kept += oneIf(n >= 0)
	}
	return numbers[:kept]
}

// oneIf compiles to no branch.
func oneIf(b bool) (one int) {
	if b {
		one = 1
	}
	return one
}

// appendValuesAt appends some of the values of src, and no levels.
func (v *Vector) appendValuesAt(src *Vector, indices []int32) {
	switch width := src.width; width {
	case 0:
		ends, start := extend(&v.offsets, len(indices)), uint32(len(v.data))
		end := start
		for i, index := range indices {
			end += src.offsets[index+1] - src.offsets[index]
			ends[i] = end
		}
		out := extend(&v.data, int(end-start))
		for _, index := range indices {
			out = out[copy(out, src.data[src.offsets[index]:src.offsets[index+1]]):]
		}
	case 4:
		gather[uint32](extend(&v.data, width*len(indices)), src.data, indices)
	case 8:
		gather[uint64](extend(&v.data, width*len(indices)), src.data, indices)
	default:
		out := extend(&v.data, width*len(indices))
		for i, index := range indices {
			copy(out[i*width:], src.data[int(index)*width:][:width])
		}
	}
}

func gather[T any](dst, src []byte, indices []int32) {
	out, values := unsafecast.Slice[T](dst), unsafecast.Slice[T](src)
	for i, index := range indices {
		out[i] = values[index]
	}
}
