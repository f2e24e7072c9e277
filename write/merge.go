package write

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hoodie"
	"github.com/weirlake/weir/store"
)

// Marker announces files before they are written, and names them.
type Marker interface {
	Mark(context.Context, []hoodie.Target) ([]fileview.File, error)
}

// Merge writes the plan's files, the largest first.
func (p *Plan) Merge(ctx context.Context, marker Marker) ([]hoodie.Written, error) {
	if len(p.tasks) == 0 {
		return nil, nil
	}
	tasks := slices.SortedStableFunc(slices.Values(p.tasks), func(a, b *task) int { return cmp.Compare(b.work(), a.work()) })
	targets := make([]hoodie.Target, len(tasks))
	for i, t := range tasks {
		if targets[i] = (hoodie.Target{Partition: t.partition, ID: t.id}); t.old != nil {
			targets[i].Replaces = &t.old.File
		}
	}
	files, err := marker.Mark(ctx, targets)
	if err != nil {
		return nil, err
	}

	p.beginProgress()
	written := make([]hoodie.Written, len(tasks))
	rounds, err := p.Pool.run(ctx, p.Queue, len(tasks), func(ctx context.Context, lane *cpu.Lane, i int) (int64, error) {
		m := &fileMerge{plan: p, task: tasks[i], lane: lane, out: &written[i]}
		*m.out = hoodie.Written{File: files[i], Replaces: targets[i].Replaces}
		footprint, window := p.footprint(m.task)
		err := p.reserved(ctx, p.meter, footprint, func() error { return m.run(ctx, window) })
		if err != nil && m.old != nil {
			return 0, fmt.Errorf("rewriting %w", inFile(m.old.File, err))
		}
		return m.work(), inFile(files[i], err)
	})
	p.meter.record(func(c *Costs) { c.Rounds = append(c.Rounds, rounds...) })
	return written, err
}

// beginProgress counts the rows to write. Where reading and writing overlap,
// progress goes on counting the rows read.
func (p *Plan) beginProgress() {
	var rows int64
	for _, t := range p.tasks {
		for _, c := range t.cells {
			rows += int64(c.oldRows() + c.appended - c.dropped)
		}
	}
	if p.operation.looksUp() {
		p.meter.Begin("merge", rows)
	}
}

// work is about the decoded size of the task's file.
func (t *task) work() (bytes int64) {
	for _, c := range t.cells {
		bytes += c.oldBytes + c.appendedBytes
	}
	return bytes
}

// fileMerge writes one file.
type fileMerge struct {
	*task
	plan *Plan
	lane *cpu.Lane
	out  *hoodie.Written

	open    *openFile // nil in a new file group
	decoder oldRows
	keys    keySummary
	// seqno counts the rows that the cells so far have written.
	seqno int
}

// run builds as many row groups at once as fit the window, and writes them in order.
func (m *fileMerge) run(ctx context.Context, window int64) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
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
	defer upload.Abort()
	file, err := encode.NewWriter(sink{upload, m.open}, m.plan.layout.parquet)
	if err != nil {
		return err
	}
	if err := m.writeCells(ctx, cancel, file, window); err != nil {
		return err
	}
	if m.out.File.Size, err = file.Close(m.keys.footer()); err != nil {
		return err
	}
	m.plan.meter.Add(file.Copied, file.Encoded)
	return upload.Commit()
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

func (m *fileMerge) writeCells(ctx context.Context, cancel context.CancelFunc, file *encode.Writer, window int64) (err error) {
	var building []*cellMerge
	defer func() {
		if err != nil {
			cancel()
		}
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
		if m.plan.operation.looksUp() {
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
