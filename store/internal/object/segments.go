package object

import (
	"cmp"
	"slices"
	"sort"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
)

const (
	// segmentBytes is the most that one request fetches.
	segmentBytes = 4 << 20
	// gapBytes is the widest gap that is cheaper to fetch than to skip.
	gapBytes = 128 << 10
)

// segment is the result of one request, kept while a load or a read holds it.
type segment struct {
	start, end int64
	holders    int
	done       chan struct{} // closed once data and err are set
	data       []byte
	err        error
}

func (s *segment) wait() error {
	<-s.done
	return s.err
}

// segments are in order and do not overlap.
type segments []*segment

// after returns the index of the first segment that ends after offset.
func (all segments) after(offset int64) int {
	return sort.Search(len(all), func(i int) bool { return all[i].end > offset })
}

// hold appends the segments that overlap [start, end) to held.
func (all segments) hold(held []*segment, start, end int64) []*segment {
	for i := all.after(start); i < len(all) && all[i].start < end; i++ {
		all[i].holders++
		held = append(held, all[i])
	}
	return held
}

// cover holds segments for every byte of the ranges. The fresh ones among them
// are for the caller to fetch.
func (all *segments) cover(ranges []store.Range) (held, fresh []*segment) {
	for _, r := range ranges {
		at, end := r.Offset, r.Offset+r.Length
		for i := all.after(at); at < end; i++ {
			if i == len(*all) || (*all)[i].start > at {
				seg := &segment{start: at, end: min(end, at+segmentBytes), done: make(chan struct{})}
				if i < len(*all) {
					seg.end = min(seg.end, (*all)[i].start)
				}
				*all, fresh = slices.Insert(*all, i, seg), append(fresh, seg)
			}
			at = (*all)[i].end
		}
		held = all.hold(held, r.Offset, end)
	}
	return held, fresh
}

func (all *segments) drop(held []*segment) {
	for _, seg := range slices.Backward(held) {
		seg.holders--
		if seg.holders == 0 {
			all.forget(seg)
			memory.Free(seg.data)
		}
	}
}

func (all *segments) forget(seg *segment) {
	if i := all.after(seg.start); i < len(*all) && (*all)[i] == seg {
		*all = slices.Delete(*all, i, i+1)
	}
}

// coalesce sorts ranges and joins near ones. Callers budget only for what they
// ask, so the gaps add at most gapBytes and an eighth of that.
func coalesce(ranges []store.Range) []store.Range {
	ranges = slices.DeleteFunc(slices.Clone(ranges), func(r store.Range) bool { return r.Length == 0 })
	slices.SortFunc(ranges, func(a, b store.Range) int { return cmp.Compare(a.Offset, b.Offset) })
	spare := int64(gapBytes)
	for _, r := range ranges {
		spare += r.Length / 8
	}
	joined := ranges[:0]
	for _, r := range ranges {
		if len(joined) > 0 {
			last := &joined[len(joined)-1]
			if gap := r.Offset - last.Offset - last.Length; gap <= min(gapBytes, spare) {
				spare -= max(0, gap)
				last.Length = max(last.Length, r.Offset+r.Length-last.Offset)
				continue
			}
		}
		joined = append(joined, r)
	}
	return joined
}
