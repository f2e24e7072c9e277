package merge

import (
	"cmp"
	"slices"

	"github.com/weirlake/weir/encode"
)

// interleaved is a column whose rows come in turns from the input and from logs.
type interleaved struct {
	stretches     []stretch
	input, logged encode.Source
}

// stretch is some consecutive rows of one source. They end at row end of the column, and
// at row sourceEnd of the source.
type stretch struct {
	logged         bool
	end, sourceEnd int32
}

// appendStretch appends n rows of a source, from its row lo on.
func appendStretch(stretches []stretch, logged bool, lo, n int32) []stretch {
	if n == 0 {
		return stretches
	}
	next := stretch{logged: logged, end: n, sourceEnd: lo + n}
	if len(stretches) > 0 {
		last := stretches[len(stretches)-1]
		next.end += last.end
		if last.logged == logged && last.sourceEnd == lo {
			stretches = stretches[:len(stretches)-1]
		}
	}
	return append(stretches, next)
}

// each visits the parts of the sources that make up rows [lo, hi), until one fails.
func (c *interleaved) each(lo, hi int, visit func(source encode.Source, lo, hi int) error) error {
	byEnd := func(s stretch, end int) int { return cmp.Compare(int(s.end), end) }
	i, _ := slices.BinarySearchFunc(c.stretches, lo+1, byEnd)
	for ; lo < hi; i++ {
		r, source := c.stretches[i], c.input
		if r.logged {
			source = c.logged
		}
		end, shift := min(hi, int(r.end)), int(r.sourceEnd-r.end)
		if err := visit(source, lo+shift, end+shift); err != nil {
			return err
		}
		lo = end
	}
	return nil
}

// AppendRows implements encode.Reader.
func (c *interleaved) AppendRows(dst *encode.Vector, lo, hi int) error {
	return c.each(lo, hi, func(source encode.Source, lo, hi int) error { return source.AppendRows(dst, lo, hi) })
}

// Size implements encode.Source.
func (c *interleaved) Size(lo, hi int) (bytes int64) {
	_ = c.each(lo, hi, func(source encode.Source, lo, hi int) error { // it cannot fail
		bytes += source.Size(lo, hi)
		return nil
	})
	return bytes
}
