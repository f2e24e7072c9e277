// Package verify audits a table's base files and logs. It reads Parquet through
// arrow-go alone, so that it shares no code with the encoder that it judges.
package verify

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	weirmemory "github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
)

const (
	// fileBytes is about what checking a file holds: a chunk, its filter and a batch.
	fileBytes = 48 << 20
	// remoteBuffer is shared by the columns being read from a remote file.
	remoteBuffer = 8 << 20
)

// Options bound the memory of a check.
type Options struct {
	Budget  *weirmemory.Budget
	TempDir string
}

// Table checks a table's live slices and returns the first fault it finds. All
// that a file claims must be true; a file that Weir wrote must also have tight
// statistics, page indexes, a key range and a bloom filter.
func Table(
	ctx context.Context, st store.Store, live []fileview.Slice, p *props.Properties, s *schema.Schema, o Options,
) error {
	live = slices.Clone(live)
	slices.SortFunc(live, func(a, b fileview.Slice) int { return fileview.Compare(a.Files()[0], b.Files()[0]) })
	a := auditor{st, s, fold.NewRule(p, s), o}
	for _, partition := range fileview.ByPartition(fileview.AllFiles(live)) {
		if err := a.checkSizes(ctx, partition); err != nil {
			return err
		}
	}
	rows := make([]int64, len(live))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, slice := range live {
		group.Go(func() error {
			release, err := o.Budget.Reserve(groupCtx, fileBytes)
			if err != nil {
				return err
			}
			defer release()
			rows[i], err = a.checkSlice(groupCtx, slice, p)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	// Keys are unique within a run of slices: a partition, or the whole table.
	var start int
	var scopeRows int64
	for i, slice := range live {
		scopeRows += rows[i]
		if i+1 < len(live) && (p.GlobalKeys || live[i+1].Partition == slice.Partition) {
			continue
		}
		if err := a.checkUnique(ctx, live[start:i+1], 1+int(scopeRows/bucketKeys)); err != nil {
			return err
		}
		start, scopeRows = i+1, 0
	}
	return nil
}

// checkSlice returns the number of rows in the slice's files.
func (a auditor) checkSlice(ctx context.Context, slice fileview.Slice, p *props.Properties) (rows int64, err error) {
	if slice.Base == nil {
		return a.checkLogs(ctx, slice, nil, p)
	}
	var logsErr error
	err = a.withFile(ctx, *slice.Base, func(b baseFile) error {
		if err := b.checkChunks(ctx); err != nil {
			return err
		}
		if err := b.checkRows(ctx, p, a.schema.WithMeta()); err != nil {
			return err
		}
		rows, logsErr = a.checkLogs(ctx, slice, b.Reader, p)
		rows += b.Footer().NumRows
		return nil
	})
	return rows, cmp.Or(err, logsErr)
}

type auditor struct {
	store  store.Store
	schema *schema.Schema
	rule   *fold.Rule
	Options
}

func (a auditor) checkSizes(ctx context.Context, partition []fileview.File) error {
	entries, err := a.store.List(ctx, partition[0].Partition)
	if err != nil {
		return err
	}
	sizes := make(map[string]int64, len(entries))
	for _, e := range entries {
		sizes[e.Name] = e.Size
	}
	for _, f := range partition {
		if size, ok := sizes[f.Name]; !ok {
			return fmt.Errorf("%s: the file is missing", f.Path())
		} else if size != f.Size {
			return fmt.Errorf("%s: the file has %d bytes, but its commit says %d", f.Path(), size, f.Size)
		}
	}
	return nil
}

// baseFile is an open file under audit.
type baseFile struct {
	*basefile.Reader
	file   fileview.File
	source store.File
	buffer int64
	ours   bool
}

func (a auditor) withFile(ctx context.Context, f fileview.File, check func(baseFile) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", f.Path(), err)
		}
	}()
	defer basefile.Recover(&err)
	b := baseFile{file: f}
	b.source, err = a.store.Open(ctx, f.Path(), f.Size)
	if err != nil {
		return err
	}
	defer func() { _ = b.source.Close() }() // nothing was written
	b.Reader, err = basefile.Open(b.source, f.Size)
	if err != nil {
		return err
	}
	if a.store.Traits().Remote {
		b.buffer = remoteBuffer
	}
	b.ours = b.ByWeir()
	return check(b)
}

func (b baseFile) eachBatch(
	ctx context.Context, want *arrow.Schema, visit func(batch arrow.RecordBatch, firstRow int64) error,
) error {
	rows, err := b.Independent().Tuned(1, b.buffer, want).Rows(ctx, memory.DefaultAllocator, want, nil)
	if err != nil {
		return err
	}
	defer rows.Release()
	for row := int64(0); rows.Next(); row += rows.RecordBatch().NumRows() {
		if err := visit(rows.RecordBatch(), row); err != nil {
			return err
		}
	}
	return rows.Err()
}
