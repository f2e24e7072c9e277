package write

import (
	"context"

	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write/internal/merge"
	"github.com/weirlake/weir/write/internal/plan"
)

// PlanOptions are what a plan takes from outside the input and the files.
type PlanOptions struct {
	// Seed makes the ids of new file groups.
	Seed uuid.UUID
	// Logs lets the changes of a file group go to a log, where that costs less than
	// a new base file.
	Logs bool

	// These report file groups, and may be nil. A Frozen one takes no inserts. One that
	// is Compacting gets a log whatever the cost, unless a log would be read wrongly.
	// A Shadowed one has another writer's uncommitted base file, and gets no log.
	Frozen, Compacting, Shadowed func(fileview.Group) bool
}

func (o PlanOptions) frozen(s fileview.Slice) bool {
	return orNone(o.Frozen)(s.Group) || orNone(o.Compacting)(s.Group)
}

func (o PlanOptions) logging() *plan.Logging {
	if !o.Logs {
		return nil
	}
	return &plan.Logging{Preferred: orNone(o.Compacting), Barred: orNone(o.Shadowed)}
}

func orNone(reports func(fileview.Group) bool) func(fileview.Group) bool {
	if reports == nil {
		return func(fileview.Group) bool { return false }
	}
	return reports
}

// Plan is the files that a write makes, and the rows that go into each.
type Plan struct {
	input     *Input
	planned   *plan.Plan
	sink      *merge.BaseFiles
	unchanged int64
}

// Plan sends the rows to files. It can be called once. The caller closes the result.
func (l *Located) Plan(ctx context.Context, o PlanOptions) (*Plan, error) {
	in := l.input
	if in.request.DeleteMissing {
		// Only a base file shows that nothing changed, or drops all copies of a missing key.
		o.Logs = false
	}
	planned, err := plan.Make(ctx, in.env, plan.Request{
		Rows: in.prepared.Rows, Verdicts: l.verdicts, Sizes: in.writer.sizes(),
		Seed: o.Seed, Frozen: o.frozen, Logging: o.logging(), Scratch: l.scratch,
	})
	if err != nil {
		return nil, err
	}
	// The merge gets the memory of what it has no use for.
	l.verdicts.FreeVerdicts()
	rewritten := map[fileview.Group]bool{}
	for _, t := range planned.Tasks {
		rewritten[t.Slice.Group] = !t.Log
	}
	l.opener.ReleaseExcept(rewritten)

	sink := &merge.BaseFiles{
		Env: in.env, Plan: planned, Sizes: in.writer.sizes(), Opener: l.opener,
		SkipUnchanged: in.request.DeleteMissing,
		Progress:      in.env.Meter.Advance,
	}
	return &Plan{input: in, planned: planned, sink: sink}, nil
}

// Planned is a file that Merge would write.
type Planned struct {
	Partition string `json:"partition"`
	// Replaces is the path of the file's last version, if it has one.
	Replaces string `json:"replaces,omitempty"`
	// Log says that it is a log file, which replaces nothing.
	Log bool `json:"log,omitempty"`
	// Bytes is an estimate of its size.
	Bytes int64 `json:"bytes"`
}

// Files describes the files to write.
func (p *Plan) Files() (files []Planned) {
	for _, t := range p.planned.Tasks {
		f := Planned{Partition: t.Slice.Partition, Log: t.Log, Bytes: int64(p.planned.StoredBytes(t))}
		if t.Slice.Base != nil && !t.Log {
			f.Replaces = t.Slice.Base.Path()
		}
		files = append(files, f)
	}
	return files
}

// Marker announces files before they are written, and names them.
type Marker = merge.Marker

// Merge writes the plan's files.
func (p *Plan) Merge(ctx context.Context, marker Marker) ([]fileview.Written, error) {
	if len(p.planned.Tasks) == 0 {
		return nil, nil
	}
	var rows int64
	for _, t := range p.planned.Tasks {
		counts := t.Counts()
		rows += counts.Rows
		p.unchanged += counts.Updated
	}
	env := p.input.env
	env.Meter.Begin("merge", rows)
	sink := merge.WithLogs{BaseFiles: p.sink}
	request := merge.Request{Tasks: p.planned.Tasks, Marker: marker, Sink: sink, Pool: p.input.writer.pool}
	written, err := merge.Run(ctx, env, request)
	for _, w := range written {
		p.unchanged -= w.Updated
	}
	return written, err
}

// Unchanged is the number of updates in the files that Merge left as they were.
func (p *Plan) Unchanged() int64 { return p.unchanged }

// Committed says that the merged files are the table's.
func (p *Plan) Committed() { p.sink.Committed() }

// Close frees the plan. What Locate found stays.
func (p *Plan) Close() {
	p.sink.Close()
	p.planned.Close()
}
