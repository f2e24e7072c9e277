package fileview

import (
	"slices"
	"testing"

	"github.com/weirlake/weir/store"
)

func TestOnlyADirectoryWithItsFileIsAPartition(t *testing.T) {
	s := store.NewMemory(nil)
	for _, name := range []string{
		"y=1/m=2/f_0-0-0_2.parquet", "y=1/m=2/f_0-0-0_1.parquet", "y=1/m=2/notes.txt",
		"copy/f_0-0-0_1.parquet", ".hoodie/timeline/history/1_2_0.parquet",
	} {
		must(t, s.Put(t.Context(), name, nil))
	}
	must(t, CreatePartition(t.Context(), s, "y=1/m=2", "1"))
	for _, partitions := range [][]string{nil, {"y=1/m=2", "copy", "absent", "copy"}} {
		got, err := StorageLister{Store: s}.List(t.Context(), partitions)
		must(t, err)
		if !slices.Equal(Paths(got.Files), []string{"y=1/m=2/f_0-0-0_1.parquet", "y=1/m=2/f_0-0-0_2.parquet"}) ||
			!slices.Equal(Paths(got.Outside), []string{"copy/f_0-0-0_1.parquet"}) {
			t.Errorf("%v lists as %+v", partitions, got)
		}
	}
}
