package metatable_test

import (
	"archive/zip"
	"errors"
	"os"
	"testing"

	"github.com/weirlake/weir/table"
)

// BenchmarkSmallCommit shows the fixed cost, on disk, of a list of files and statistics for 17 columns.
func BenchmarkSmallCommit(b *testing.B) {
	for _, mode := range []string{"dropped", "kept"} {
		b.Run(mode, func(b *testing.B) {
			archive, err := zip.OpenReader("testdata/v9.zip")
			must(b, err)
			dir := b.TempDir()
			must(b, errors.Join(os.CopyFS(dir, archive), archive.Close()))
			t, err := table.Open(ctx, dir, &table.Options{Now: now})
			must(b, err)
			if mode == "dropped" {
				_, err = t.Adopt(ctx)
				must(b, err)
			}
			for ts := 10; b.Loop(); ts++ {
				_, err := t.Upsert(ctx, reader(eventsOf(3, 4, ts)), nil)
				must(b, err)
			}
			must(b, t.Close())
		})
	}
}
