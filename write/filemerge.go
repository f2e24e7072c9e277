package write

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/store"
)

// fileMerge writes one file.
type fileMerge struct {
	*task
	plan  *Plan
	lane  *cpu.Lane
	out   *engine.Written
	syncs *errgroup.Group
	fail  context.CancelCauseFunc // ends the whole merge

	open    *openFile // nil in a new file group
	decoder oldRows
	keys    keySummary
	prints  fingerprints // of the row groups written so far
	// seqno counts the rows that the cells so far have written.
	seqno int
}

// report ends the merge on an error, in the name of this file.
func (m *fileMerge) report(err error) error {
	switch {
	case err == nil:
	case m.old != nil:
		m.fail(fmt.Errorf("rewriting %w", inFile(m.old.File, err)))
	default:
		m.fail(inFile(m.out.File, err))
	}
	return err
}

func (m *fileMerge) run(ctx context.Context, window int64) error {
	closeOld, err := m.openOld(ctx)
	if err != nil {
		return err
	}
	defer closeOld()
	defer m.decoder.close()
	m.count()
	m.keys.begin(m.open, m.out)

	upload, err := m.plan.Store.Create(ctx, m.out.File.Path())
	if err != nil {
		return err
	}
	if err := m.writeFile(ctx, upload, window); err != nil {
		upload.Abort()
		return err
	}
	commit := func() error {
		defer upload.Abort()
		return upload.Commit()
	}
	if m.plan.Store.Traits().Remote {
		return commit()
	}
	// Waiting for a disk takes no memory and no core, so the next task may start.
	m.syncs.Go(func() error { return m.report(commit()) })
	return nil
}

func (m *fileMerge) writeFile(ctx context.Context, upload store.Upload, window int64) error {
	file, err := encode.NewWriter(sink{upload, m.open}, m.plan.layout.parquet)
	if err != nil {
		return err
	}
	if err := m.writeCells(ctx, file, window); err != nil {
		return err
	}
	footer, err := file.Close(m.keys.footer())
	if err != nil {
		return err
	}
	if m.out.File.Size = file.Size(); m.old != nil && m.plan.Known.has(m.old.File) {
		m.successor = m.plan.Known.displace(m.out.File, footer, m.prints)
	}
	m.plan.meter.Add(file.Copied, file.Encoded)
	return nil
}

func (m *fileMerge) openOld(ctx context.Context) (closeOld func(), err error) {
	switch {
	case m.old == nil:
		return func() {}, nil
	case m.old.cached != nil:
		m.open = m.old.cached
		return func() { m.plan.uncache(m.old) }, nil
	}
	if m.open, err = m.plan.open(ctx, m.old.File); err != nil {
		return nil, err
	}
	return m.open.close, nil
}

func (m *fileMerge) count() {
	for _, c := range m.cells {
		m.out.Inserted += int64(c.appended)
		m.out.Updated += int64(c.replaced)
		m.out.Deleted += int64(c.dropped)
	}
	m.out.Rows = int64(m.rows) - m.out.Deleted
}

// writeCells builds as many row groups at once as fit the window, and writes them in order.
func (m *fileMerge) writeCells(ctx context.Context, file *encode.Writer, window int64) (err error) {
	var building []*cellMerge
	defer func() {
		_ = m.report(err) // at once, to call off the jobs that release waits for
		for _, c := range building {
			c.release()
		}
	}()
	for cells := m.cells; len(cells) > 0 || len(building) > 0; {
		if len(cells) > 0 && len(building) < maxWindow && cells[0].footprint <= window {
			c := &cellMerge{fileMerge: m, cell: cells[0]}
			building, cells, window = append(building, c), cells[1:], window-c.cell.footprint
			if err := c.start(ctx); err != nil {
				return err
			}
			continue
		}
		if err := building[0].write(ctx, file); err != nil {
			return err
		}
		if m.plan.traits.LooksUp {
			m.plan.meter.Advance(int64(building[0].change.Rows()))
		}
		building[0].release()
		window += building[0].cell.footprint
		building = slices.Delete(building, 0, 1)
	}
	return nil
}

// sink lets a Parquet writer copy from the old file.
type sink struct {
	store.Upload
	old *openFile
}

func (s sink) Copy(r encode.Range) error { return s.Upload.Copy(s.old.bytes, store.Range(r)) }
