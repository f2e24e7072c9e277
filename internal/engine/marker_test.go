package engine

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

var manyFiles = rows{"a1": "x", "b1": "x", "c1": "x", "d1": "x", "e1": "x", "f1": "x"}

func TestAWriteOfManyFilesListsItsMarkers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory(nil)
		table := create(t, s, 9, eager)
		abandon(t, s, manyFiles)
		if markers := objects(t, s, ".temp/"); len(markers) != 2 {
			t.Fatalf("the markers are %v, not a list and its type", markers)
		}
		traces, err := table.journal.Traces(ctx)
		must(t, err)
		for _, trace := range traces {
			got := slices.Sorted(slices.Values(trace.Partitions()))
			if !slices.Equal(got, []string{"a", "b", "c", "d", "e", "f"}) {
				t.Errorf("the list names %v", got)
			}
		}

		time.Sleep(2 * time.Hour)
		_, err = table.Rollback(ctx)
		must(t, err)
		if left := append(objects(t, s, ".parquet"), objects(t, s, ".temp/")...); len(left) > 0 {
			t.Errorf("the rollback left %v", left)
		}
	})
}

func TestEveryCallOfAWriteOfManyFilesFails(t *testing.T) {
	inTurn(t, func(t *testing.T, hook storetest.Hook) bool {
		s := store.NewMemory(nil)
		healer := create(t, s, 9, eager)
		process := storetest.Wrap(s, storetest.Options{})
		table := open(t, process, eager)
		process.Reset()
		process.SetHook(hook)
		_, writeErr := write(table, manyFiles, false, nil)

		time.Sleep(2 * time.Hour)
		_, err := healer.Rollback(ctx)
		must(t, err)
		want, files := rows{}, len(objects(t, s, ".parquet"))
		if writeErr == nil || files > 0 {
			want = manyFiles
		}
		wantRows(t, s, want)
		return process.Stats().Faults > 0
	})
}
