package table_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"os"
	"testing"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// The statistics of a job's files come from its workers. Verify compares every index with the files.
func TestAJobKeepsTheMetadataTable(t *testing.T) {
	for _, kind := range []table.Type{table.CopyOnWrite, table.MergeOnRead} {
		archive, err := zip.OpenReader("../internal/metatable/testdata/record_index.zip")
		must(t, err)
		dir := t.TempDir()
		must(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
		disk, err := store.Open(t.Context(), dir)
		must(t, err)
		f := (&fixture{t: t, arrow: arrowmemory.NewCheckedAllocator(arrowmemory.DefaultAllocator)}).rival(disk)
		must(t, f.Alter(t.Context(), table.Alteration{Type: kind}))
		for ts := range 2 {
			var rows []row
			for n := range 20 {
				rows = append(rows, row{fmt.Sprint("key", n), int64(ts), fmt.Sprint("zone", n*(1+ts)%3), "v"})
			}
			_, err := f.engine(1, f.Schema(), rows[:7], rows[7:]).distribute(&table.JobOptions{Buckets: 3}, nil)
			must(t, errors.Join(err, f.Verify(t.Context())))
		}
		p, err := props.Load(t.Context(), disk)
		must(t, err)
		if indexes := p.MetadataPartitions(); len(indexes) != 4 {
			t.Errorf("only %v are left", indexes)
		}
	}
}
