package ops

import (
	"errors"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/testrows"
)

func TestCheckpointSteps(t *testing.T) {
	offsets := Checkpoint{Name: "c", From: "a", To: "b"}
	stay := Checkpoint{Name: "c", From: "a", To: "a"}
	batch := Checkpoint{Name: "c", To: "7", Numbered: true}
	for _, c := range []struct {
		checkpoint Checkpoint
		stored     string
		want       error
	}{
		{offsets, "a", nil},
		{offsets, "b", errReplayed},
		{offsets, "", ErrCheckpointMoved},
		{offsets, "z", ErrCheckpointMoved},
		{stay, "a", nil},
		{stay, "b", ErrCheckpointMoved},
		{batch, "", nil},
		{batch, "3", nil},
		{batch, "7", errReplayed},
		{batch, "10", errReplayed},
		{batch, "not a number", ErrCheckpointMoved},
	} {
		step, err := c.checkpoint.stepFrom(c.stored)
		if !errors.Is(err, c.want) {
			t.Errorf("%+v at %q: got %v, want %v", c.checkpoint, c.stored, err, c.want)
		}
		if err == nil && (step.From != c.stored || step.To != c.checkpoint.To) {
			t.Errorf("%+v at %q: the step is %+v", c.checkpoint, c.stored, step)
		}
	}
}

func TestAPathTakesItsPartitionAndThoseBelow(t *testing.T) {
	file := fileview.File{Partition: "year=2024/month=1"}
	for path, want := range map[string]bool{
		"year=2024": true, "year=2024/": true, "year=2024/month=1": true,
		"": false, "/": false, "year=20": false, "year=2024/month=11": false, "month=1": false,
	} {
		if liesUnder(file, path) != want {
			t.Errorf("%q: want %t", path, want)
		}
	}
}

func TestFindBadRowsFindsAllInLinearWork(t *testing.T) {
	const rows = 20_000
	numbers := arrow.NewSchema([]arrow.Field{testrows.Field("n", arrow.PrimitiveTypes.Int64)}, nil)
	values := make([]testrows.Row, rows)
	for i := range values {
		values[i] = testrows.Row{int64(i)}
	}
	batch := testrows.Batch(arrowmemory.DefaultAllocator, numbers, values)
	defer batch.Release()

	for _, oneIn := range []int{1, 2, 30, 1000, 10 * rows} {
		rng := testrows.Rand(uint64(oneIn))
		faultyColumn := map[int64]int{}
		var want []int64
		for row := range int64(rows) {
			if rng.IntN(oneIn) == 0 {
				faultyColumn[row] = 1 + rng.IntN(3)
				want = append(want, row)
			}
		}
		// Like the real check, this one takes three columns in turn.
		var work int64
		check := func(part arrow.RecordBatch) error {
			work += part.NumRows()
			for column := 1; column <= 3; column++ {
				for i, row := range part.Column(0).(*array.Int64).Int64Values() {
					if faultyColumn[row] == column {
						return &errs.RowError{Row: int64(i), Err: errors.New("bad")}
					}
				}
			}
			return nil
		}
		found, err := findBadRows(batch, 0, rows, check)
		if err != nil {
			t.Fatal(err)
		}
		var got []int64
		for _, bad := range found {
			got = append(got, bad.Row)
		}
		if !slices.Equal(got, want) || work > 2*minWindow*rows {
			t.Errorf("with one in %d bad, found %d of %d by checking %d rows", oneIn, len(got), len(want), work)
		}
	}
}
