package write

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
)

// Plan is the files that a write makes, and the rows that go into each.
type Plan struct {
	*Located
	PlanOptions
	tasks []*task
	cells int
	// moves has a bucket for each cell.
	moves *spill.Spool
	// storedPerByte is about what one decoded byte of input takes in a file.
	storedPerByte float64
}

// PlanOptions are what a plan takes from outside the input and the files.
type PlanOptions struct {
	// Seed makes the ids of new file groups.
	Seed uuid.UUID
	// Frozen reports files that must take no inserts.
	Frozen func(fileview.File) bool
	// number returns the next task's number, which is unique in the commit.
	number func() int
}

// numbering counts from first in steps, so that plans which make one commit side
// by side need not agree on their tasks' numbers.
func numbering(first, step int) func() int {
	next := first
	return func() int {
		next += step
		return next - step
	}
}

// task is the plan of one file.
type task struct {
	number    int
	partition string
	id        string
	old       *oldFile // nil in a new file group
	cells     []*cell
	rows      int        // old and appended
	bytes     int64      // decoded, of the appended rows
	successor *knownFile // the next version of a known file, from Merge until the commit
}

// Plan routes the rows to files. The caller closes the result.
func (l *Located) Plan(ctx context.Context, o PlanOptions) (*Plan, error) {
	p := &Plan{Located: l, PlanOptions: o, moves: spill.NewSpool(l.Budget, l.scratch)}
	if l.neverSpills {
		p.moves = spill.NewSpool(l.Budget, nil)
	}
	if p.number == nil {
		p.number = numbering(0, 1)
	}
	r := newRouter(p)
	if err := l.reserved(ctx, l.meter, r.footprint(), func() error { return r.route(ctx) }); err != nil {
		p.Close()
		return nil, err
	}
	l.verdicts.Close()
	for _, f := range l.files {
		if r.rewrites[f.index] == nil {
			l.uncache(f)
		}
	}
	return p, nil
}

// Close frees the plan. What Locate found stays.
func (p *Plan) Close() {
	p.moves.Close()
	p.handOver(p.Known.discard)
}

// Committed says that the merged files are the table's. Until then another
// writer could still give their names to other rows.
func (p *Plan) Committed() { p.handOver(p.Known.keep) }

func (p *Plan) handOver(take func(*knownFile)) {
	for _, t := range p.tasks {
		take(t.successor)
		t.successor = nil
	}
}

// Planned is a file that Merge would write.
type Planned struct {
	Partition string `json:"partition"`
	// Replaces is the path of the file's last version, if it has one.
	Replaces string `json:"replaces,omitempty"`
	// Bytes is an estimate of its size.
	Bytes int64 `json:"bytes"`
}

// Files describes the files to write.
func (p *Plan) Files() (files []Planned) {
	for _, t := range p.tasks {
		f := Planned{Partition: t.partition, Bytes: int64(p.storedBytes(t))}
		if t.old != nil {
			f.Replaces = t.old.Path()
		}
		files = append(files, f)
	}
	return files
}

func (p *Plan) rewrite(f *oldFile) *task {
	t := &task{number: p.number(), partition: f.Partition, id: f.ID, old: f, rows: f.rows}
	for _, c := range p.layOut(f) {
		p.addCell(t, c)
	}
	p.tasks = append(p.tasks, t)
	return t
}

func (p *Plan) newGroup(partition string) *task {
	t := &task{number: p.number(), partition: partition}
	id := uuid.NewSHA1(p.Seed, fmt.Append(nil, t.number))
	id[0] = 0xa0 + id[0]%0x60 // a leading letter: eight digits mark a bucket index
	t.id = id.String() + "-0"
	p.tasks = append(p.tasks, t)
	return t
}

func (p *Plan) addCell(t *task, c *cell) *cell {
	c.id = p.cells
	p.cells++
	t.cells = append(t.cells, c)
	return c
}
