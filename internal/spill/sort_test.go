package spill

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortedAgreesWithAComparingSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	row := func(r Record) int32 { return r[0] }
	compare := func(a, b Record) int { return slices.Compare(a[:], b[:]) }
	for _, span := range []int64{1, 7, 1000, 1 << 20, math.MaxUint32} {
		for _, n := range []int{0, 1, 2, 3, 64, 1000} {
			items := make([]Record, n)
			for i := range items {
				items[i] = Record{int32(random.Int64N(span) - span/2), random.Int32()}
			}
			want := slices.SortedFunc(slices.Values(items), compare)
			if got := Sorted(items, row, compare); !slices.Equal(got, want) {
				t.Errorf("%d items among %d rows are out of order", n, span)
			}
		}
	}
}
