package verify

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/internal/spill"
)

const (
	// Fingerprints are spooled in buckets, and sorted one bucket at a time.
	fingerprintBytes = 8
	bucketKeys       = 1 << 17
	// suspectsPerPass bounds the keys that are held whole.
	suspectsPerPass = 1024
)

// checkUnique finds equal fingerprints, then compares the keys behind them.
func (a auditor) checkUnique(ctx context.Context, live []fileview.Slice, buckets int) error {
	file := spill.NewFile(a.TempDir)
	defer file.Close()
	spool := spill.NewSpool(a.Budget, file)
	defer spool.Close()
	seed, staging := maphash.MakeSeed(), new(spill.Staging).Begin(spool)
	err := a.eachKey(ctx, live, func(key string, _ *fileview.File) error {
		fingerprint := maphash.String(seed, key)
		binary.LittleEndian.PutUint64(staging.Add(int(fingerprint%uint64(buckets)), fingerprintBytes), fingerprint)
		return nil
	})
	err = cmp.Or(err, staging.End())

	var fingerprints []uint64
	for bucket := 0; bucket < buckets && err == nil; bucket++ {
		fingerprints = fingerprints[:0]
		err = spool.Each(bucket, bucket+1, func(entries []byte) {
			for entry := range slices.Chunk(entries, fingerprintBytes) {
				fingerprints = append(fingerprints, binary.LittleEndian.Uint64(entry))
			}
		})
		for suspects := range slices.Chunk(repeated(fingerprints), suspectsPerPass) {
			if err == nil {
				err = a.confirm(ctx, live, seed, suspects)
			}
		}
	}
	return err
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

func (a auditor) confirm(ctx context.Context, live []fileview.Slice, seed maphash.Seed, suspects []uint64) error {
	seen := map[string]*fileview.File{}
	return a.eachKey(ctx, live, func(key string, f *fileview.File) error {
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

func (a auditor) eachKey(
	ctx context.Context, live []fileview.Slice, visit func(key string, f *fileview.File) error,
) error {
	want, err := schema.Project(a.schema.WithMeta(), []string{schema.RecordKey})
	for i := 0; i < len(live) && err == nil; i++ {
		err = a.eachKeyOf(ctx, live[i], want, visit)
	}
	return err
}

// eachKeyOf passes visit the slice's first file with each key.
func (a auditor) eachKeyOf(
	ctx context.Context, slice fileview.Slice, want *arrow.Schema, visit func(key string, f *fileview.File) error,
) error {
	rows, err := scan.New(ctx, a.store, []fileview.Slice{slice}, want, scan.Options{Budget: a.Budget, Rule: a.rule})
	if err != nil {
		return err
	}
	defer rows.Release()
	file := &slice.Files()[0]
	for rows.Next() {
		column := textColumn(rows.RecordBatch(), schema.RecordKey)
		for row := range column.Len() {
			if err := visit(column.Value(row), file); err != nil {
				return fmt.Errorf("%s: %w", file.Path(), err)
			}
		}
	}
	return rows.Err()
}
