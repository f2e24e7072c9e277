// Package plan is the third stage of a write. It turns verdicts into tasks, one for
// each file to write, and sends each row to its place in a row group.
package plan

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/verdict"
	"github.com/weirlake/weir/write/internal/work"
)

// Request is rows, and the verdicts on them.
type Request struct {
	Rows     *segment.Set
	Verdicts *verdict.Set
	Sizes    layout.Sizes

	// Seed makes the ids of new file groups.
	Seed uuid.UUID
	// Numbers numbers the tasks. If it is nil, they count from 0.
	Numbers *Numbers
	// Frozen reports the groups that must take no inserts. It may be nil.
	Frozen func(fileview.Slice) bool
	// Logging is nil if every task must write a base file.
	Logging *Logging
	// Scratch takes what spills, and must outlive the plan. It may be nil if all
	// rows are in memory, and then nothing spills.
	Scratch *spill.File
}

// Numbers gives out task numbers, which must be unique in a commit. Plans that make
// one commit side by side count in the same steps from different starts.
type Numbers struct{ Next, Step int }

func (n *Numbers) take() int {
	n.Next += n.Step
	return n.Next - n.Step
}

// Plan is the files that a write makes, and the rows that go into each.
type Plan struct {
	Tasks  []*Task
	Layout *layout.Rows
	// StoredPerByte is about what one decoded byte of input takes in a file.
	StoredPerByte float64
	// DroppedKeys are those of the verdicts, by Task.Group.
	DroppedKeys *verdict.DroppedKeys

	// placements has a bucket for each row group.
	placements *spill.Spool
}

// Task is the plan of one file.
type Task struct {
	Number int
	// Slice is the file group as it is now. A new group has only its name, and no Old.
	Slice     fileview.Slice
	Old       *oldfile.Shape
	RowGroups []*RowGroup
	// Rows counts the old rows and the appended ones.
	Rows int
	// Group is the number of a stored group among the verdicts'.
	Group int32
	// Log means that the task writes only its changes, to a log. It appends no rows.
	Log bool
	// KeyIndex means that the file should get a key index, if it has none.
	KeyIndex bool
	// Returning counts the replacements of rows that a log has deleted.
	Returning int64

	appendedBytes int64 // decoded
}

// Make plans the files. The caller closes the result.
func Make(ctx context.Context, env *work.Env, r Request) (*Plan, error) {
	if r.Numbers == nil {
		r.Numbers = &Numbers{Step: 1}
	}
	p := &Plan{Layout: r.Rows.Layout, placements: spill.NewSpool(env.Budget, r.Scratch)}
	p.DroppedKeys = r.Verdicts.DroppedKeys
	b := &builder{env: env, request: r, plan: p, rewrites: make([]*Task, len(r.Verdicts.Groups))}
	router := newRouter(b)
	if err := env.Reserved(ctx, router.footprint(), func() error { return router.route(ctx) }); err != nil {
		p.Close()
		return nil, err
	}
	b.chooseKeyIndexes()
	return p, nil
}

// Close frees the plan.
func (p *Plan) Close() { p.placements.Close() }

// metaRowBytes is about what the bloom filter and the meta columns store for a row.
const metaRowBytes = 3

// StoredBytes estimates the size of a task's file.
func (p *Plan) StoredBytes(t *Task) float64 {
	if t.Log {
		return float64(p.logBytes(t))
	}
	oldBytes, appended := int64(0), t.Rows
	if t.Old != nil {
		oldBytes, appended = t.Old.File.Size, t.Rows-t.Old.Rows
	}
	return float64(oldBytes) + float64(t.appendedBytes)*p.StoredPerByte + float64(appended*metaRowBytes)
}

// DecodedBytes is about the decoded size of the task's file.
func (t *Task) DecodedBytes() (bytes int64) {
	if t.Log {
		return t.incomingBytes()
	}
	for _, g := range t.RowGroups {
		bytes += g.OldBytes + g.appendedBytes
	}
	return bytes
}

// Counts returns what the task does, as the counts of its file.
func (t *Task) Counts() (w fileview.Written) {
	for _, g := range t.RowGroups {
		w.Inserted += int64(g.Appended)
		w.Updated += int64(g.Replaced)
		w.Deleted += int64(g.Dropped)
	}
	w.Rows = int64(t.Rows) - w.Deleted
	if t.Log {
		w.Rows = w.Updated
	}
	w.Inserted += t.Returning
	w.Updated -= t.Returning
	return w
}

// builder adds tasks and row groups to a plan.
type builder struct {
	env       *work.Env
	request   Request
	plan      *Plan
	rewrites  []*Task // by file group
	rowGroups int
}

// chooseKeyIndexes leaves out the small files, which are searched about as fast as they are opened.
func (b *builder) chooseKeyIndexes() {
	const leastFileShare = 8
	for _, t := range b.plan.Tasks {
		t.KeyIndex = b.plan.StoredBytes(t) >= float64(b.request.Sizes.FileBytes/leastFileShare)
	}
}

// rewrite returns the task that changes a stored group, and adds it if need be.
func (b *builder) rewrite(group int32) *Task {
	if b.rewrites[group] != nil {
		return b.rewrites[group]
	}
	g := b.request.Verdicts.Groups[group]
	t := &Task{Number: b.request.Numbers.take(), Slice: g.Slice, Old: g.Shape, Rows: g.Shape.Rows}
	t.Group, t.Returning = group, g.Returning.Load()
	for _, rowGroup := range layOut(g, b.request.Sizes.RowGroupBytes) {
		b.addRowGroup(t, rowGroup)
	}
	b.plan.Tasks = append(b.plan.Tasks, t)
	b.rewrites[group] = t
	return t
}

func (b *builder) newGroup(partition string) *Task {
	t := &Task{Number: b.request.Numbers.take()}
	id := uuid.NewSHA1(b.request.Seed, fmt.Append(nil, t.Number))
	// The id starts with a letter, because Hudi takes eight digits for a bucket number.
	id[0] = 0xa0 + id[0]%0x60
	t.Slice.Group = fileview.Group{Partition: partition, ID: id.String() + "-0"}
	b.plan.Tasks = append(b.plan.Tasks, t)
	return t
}

func (b *builder) addRowGroup(t *Task, g *RowGroup) *RowGroup {
	g.bucket = b.rowGroups
	b.rowGroups++
	t.RowGroups = append(t.RowGroups, g)
	return g
}
