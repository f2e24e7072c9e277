package merge

import (
	"context"
	"slices"
	"sync"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write/internal/index"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/plan"
	"github.com/weirlake/weir/write/internal/work"
)

// BaseFiles is the Sink that writes a new version of each base file, with the slice's
// logs folded in. It copies the pages that do not change. The caller closes it.
type BaseFiles struct {
	Env    *work.Env
	Plan   *plan.Plan
	Sizes  layout.Sizes
	Opener *oldfile.Opener
	// SkipUnchanged leaves a file as it is if no row comes or goes, and no value changes.
	SkipUnchanged bool
	// Progress, if set, hears of the rows that have been written.
	Progress func(rows int64)

	mu sync.Mutex
	// successors are the new versions of cached files.
	successors []*oldfile.Entry
}

// Committed says that the written files are the table's, so they can be cached.
// Until then, another writer could still give their names to other rows.
func (b *BaseFiles) Committed() { b.handOver(b.Opener.Cache.Keep) }

// Close forgets the written files, unless they were committed.
func (b *BaseFiles) Close() { b.handOver(b.Opener.Cache.Discard) }

func (b *BaseFiles) handOver(take func(*oldfile.Entry)) {
	for _, e := range b.successors {
		take(e)
	}
	b.successors = nil
}

// Write implements Sink.
func (b *BaseFiles) Write(
	ctx context.Context, lane *cpu.Lane, t *plan.Task, file fileview.File,
) (fileview.Written, store.Upload, error) {
	m := &fileMerge{sink: b, table: b.Plan.Layout.Table, task: t, lane: lane, out: t.Counts()}
	m.out.File, m.out.Replaces = file, t.Slice.Base
	m.memory = b.estimate(t)
	closeOld, err := m.openOld(ctx)
	if err != nil {
		return fileview.Written{}, nil, err
	}
	defer closeOld()
	defer m.decoder.close()
	if len(t.Slice.Logs) > 0 {
		if err := m.openLogs(ctx); err != nil {
			return fileview.Written{}, nil, err
		}
		defer m.logs.Folded.Close()
	}

	upload, err := b.Env.Store.Create(ctx, file.Path())
	if err != nil {
		return fileview.Written{}, nil, err
	}
	wanted, err := m.write(ctx, upload)
	if err != nil || !wanted {
		upload.Abort()
		return fileview.Written{}, nil, err
	}
	return m.out, upload, nil
}

// fileMerge writes one base file.
type fileMerge struct {
	sink   *BaseFiles
	table  *layout.Table
	task   *plan.Task
	lane   *cpu.Lane
	memory estimate
	out    fileview.Written

	old     *oldfile.File // nil in a new file group
	decoder oldRows
	logs    *index.Overlay // nil if the slice has none
	keys    keySummary
	indexer keyIndexer
	// These follow the row groups as they are written.
	fingerprints oldfile.Fingerprints
	seqno        int
	changed      bool
}

func (m *fileMerge) openOld(ctx context.Context) (closeOld func(), err error) {
	opener, slice := m.sink.Opener, m.task.Slice
	if slice.Base == nil {
		return func() {}, nil
	}
	m.old = opener.Kept(slice.Group)
	if m.old != nil {
		return func() { opener.Release(slice.Group) }, nil
	}
	m.old, err = opener.Open(ctx, *slice.Base)
	if err != nil {
		return nil, err
	}
	return m.old.Close, nil
}

// write reports whether the file should be kept.
func (m *fileMerge) write(ctx context.Context, upload store.Upload) (wanted bool, err error) {
	m.beginKeys()
	defer m.indexer.close()
	m.out.Rows = 0 // the row groups count them, since the plan does not know the logs
	file, err := encode.NewWriter(copyingUpload{upload, m.old}, m.table.Parquet)
	if err != nil {
		return false, err
	}
	if err := m.writeRowGroups(ctx, file); err != nil {
		return false, err
	}
	if m.sink.SkipUnchanged && !m.changed && m.logs == nil && m.out.Inserted+m.out.Deleted == 0 {
		return false, nil
	}
	indexEntry, err := m.indexer.write(file, m.out.Rows)
	if err != nil {
		return false, err
	}
	footer, err := file.Close(append(m.keys.footer(), indexEntry...))
	if err != nil {
		return false, err
	}
	m.describe(footer, file.Size())
	m.sink.Env.Meter.Add(file.Copied, file.Encoded)

	cache := m.sink.Opener.Cache
	if m.old != nil && cache.Has(*m.task.Slice.Base) {
		successor := cache.Prepare(m.out.File, footer, m.fingerprints)
		m.sink.mu.Lock()
		defer m.sink.mu.Unlock()
		m.sink.successors = append(m.sink.successors, successor)
	}
	return true, nil
}

// describe fills in what the finished file's footer says.
func (m *fileMerge) describe(footer *encode.File, size int64) {
	m.out.File.Size, m.out.File.Rows = size, m.out.Rows
	m.out.File.Keys = fileview.KeyRange{Min: string(m.keys.bounds.Min), Max: string(m.keys.bounds.Max)}
	if m.out.Rows == 0 {
		m.out.File.Keys = oldfile.NoKeys
	}
	m.out.Columns = make([]fileview.ColumnStats, len(m.table.Parquet.Leaves))
	for i, leaf := range m.table.Parquet.Leaves {
		m.out.Columns[i] = columnStats(leaf, footer.Summary(leaf))
	}
}

func columnStats(leaf *encode.Leaf, s encode.ColumnSummary) fileview.ColumnStats {
	return fileview.ColumnStats{
		Path:    leaf.Path,
		Bounded: s.Bounds.Min != nil,
		// The copies let go of the old file's page index, which they may point into.
		Min: slices.Clone(s.Bounds.Min), Max: slices.Clone(s.Bounds.Max),
		MinExact: s.MinExact, MaxExact: s.MaxExact,
		Values: s.Values, Nulls: s.Nulls, NaNs: s.NaNs,
		CompressedBytes: s.CompressedBytes, UncompressedBytes: s.UncompressedBytes,
	}
}

// maxWindow limits the row groups in flight where they take little memory.
const maxWindow = 16

// writeRowGroups builds as many row groups at once as fit the window, and writes
// them in order.
func (m *fileMerge) writeRowGroups(ctx context.Context, file *encode.Writer) error {
	ctx, callOff := context.WithCancel(ctx)
	var building []*rowGroupMerge
	defer func() {
		callOff() // first, because release waits for the jobs
		for _, g := range building {
			g.release()
		}
	}()
	var waiting []*rowGroupMerge
	for i, planned := range m.task.RowGroups {
		waiting = append(waiting, &rowGroupMerge{file: m, planned: planned, footprint: m.memory.rowGroups[i]})
	}
	waiting = append(waiting, m.rowGroupsOfLogs()...)
	room := m.memory.window
	for len(waiting)+len(building) > 0 {
		for len(waiting) > 0 && len(building) < maxWindow && waiting[0].footprint <= room {
			g := waiting[0]
			waiting[0], waiting = nil, waiting[1:]
			building = append(building, g)
			room -= g.footprint
			if err := g.start(ctx); err != nil {
				return err
			}
		}
		if err := building[0].write(ctx, file); err != nil {
			return err
		}
		if m.sink.Progress != nil {
			m.sink.Progress(int64(building[0].change.Rows()))
		}
		room += building[0].footprint
		building[0].release()
		building = slices.Delete(building, 0, 1)
	}
	return nil
}

// copyingUpload lets a Parquet writer copy from the old file.
type copyingUpload struct {
	upload store.Upload
	old    *oldfile.File
}

func (u copyingUpload) Write(data []byte) (int, error) { return u.upload.Write(data) }

func (u copyingUpload) Copy(r encode.Range) error { return u.upload.Copy(u.old.Bytes, store.Range(r)) }
