package spill

import (
	"math/bits"
	"slices"
)

// Sorted returns what was read from a bucket in the order of compare, which must order first
// by row. It counts the items into short runs of rows, which leaves the comparing sort next
// to nothing to do.
func Sorted[T any](items []T, row func(T) int32, compare func(a, b T) int) []T {
	if len(items) < 2 {
		return items
	}
	first, last := row(items[0]), row(items[0])
	for _, item := range items {
		r := row(item)
		first, last = min(first, r), max(last, r)
	}
	span := uint32(last - first)
	shift := max(0, bits.Len32(span)-bits.Len(uint(len(items))))
	next := make([]int32, span>>shift+2)
	for _, item := range items {
		next[uint32(row(item)-first)>>shift+1]++
	}
	for run := range len(next) - 1 {
		next[run+1] += next[run]
	}
	sorted := make([]T, len(items))
	for _, item := range items {
		run := uint32(row(item)-first) >> shift
		sorted[next[run]] = item
		next[run]++
	}
	var start int32
	for _, end := range next {
		if end-start > 1 {
			slices.SortFunc(sorted[start:end], compare)
		}
		start = end
	}
	return sorted
}
