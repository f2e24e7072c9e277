package verify

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/schema"
)

const (
	// keysPerPass makes 64 MiB of fingerprints. More keys take more passes over the key column.
	keysPerPass = 8 << 20
	// suspectsPerPass bounds the keys that are held whole.
	suspectsPerPass = 1024
)

// checkUnique finds equal fingerprints, then compares the keys behind them.
func (a auditor) checkUnique(ctx context.Context, files []fileview.File, rows, perPass int64) error {
	seed, passes := maphash.MakeSeed(), uint64((rows+perPass-1)/perPass)
	prints := make([]uint64, 0, min(rows, perPass+perPass/64))
	for pass := range passes {
		prints = prints[:0]
		err := a.eachKey(ctx, files, func(key string, _ *fileview.File) error {
			if fingerprint := maphash.String(seed, key); fingerprint%passes == pass {
				prints = append(prints, fingerprint)
			}
			return nil
		})
		if err != nil {
			return err
		}
		for suspects := range slices.Chunk(repeated(prints), suspectsPerPass) {
			if err := a.confirm(ctx, files, seed, suspects); err != nil {
				return err
			}
		}
	}
	return nil
}

// repeated returns, sorted and in place, the values that occur more than once.
func repeated(values []uint64) []uint64 {
	slices.Sort(values)
	twice := values[:0]
	for i := 1; i < len(values); i++ {
		if values[i] == values[i-1] {
			twice = append(twice, values[i])
		}
	}
	return slices.Compact(twice)
}

func (a auditor) confirm(ctx context.Context, files []fileview.File, seed maphash.Seed, suspects []uint64) error {
	seen := map[string]*fileview.File{}
	return a.eachKey(ctx, files, func(key string, f *fileview.File) error {
		if _, suspect := slices.BinarySearch(suspects, maphash.String(seed, key)); !suspect {
			return nil
		}
		if first := seen[key]; first != nil {
			return fmt.Errorf("duplicate key %q, first seen in %s", key, first.Path())
		}
		seen[strings.Clone(key)] = f
		return nil
	})
}

func (a auditor) eachKey(ctx context.Context, files []fileview.File, visit func(key string, f *fileview.File) error) error {
	want, err := schema.Project(a.schema.WithMeta(), []string{schema.RecordKey})
	for i := 0; i < len(files) && err == nil; i++ {
		err = a.withFile(ctx, files[i], func(b baseFile) error {
			return b.eachBatch(ctx, want, func(batch arrow.RecordBatch, _ int64) (err error) {
				column := textColumn(batch, schema.RecordKey)
				for row := 0; row < column.Len() && err == nil; row++ {
					err = visit(column.Value(row), &files[i])
				}
				return err
			})
		})
	}
	return err
}
