package merge

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/write/internal/index"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/plan"
)

// This file folds a slice's logs into its new base file. Their rows become edits of
// the old one, beneath those of the input, and keep their commit times.

// openLogs finds what the logs do to the old file. The caller closes their fold.
func (m *fileMerge) openLogs(ctx context.Context) error {
	sink, t := m.sink, m.task
	dropped, err := sink.Plan.DroppedKeys.Of(t.Group)
	if err != nil {
		return err
	}
	search := index.BaseFiles{Env: sink.Env, Table: m.table, Sizes: sink.Sizes, Opener: sink.Opener}
	m.logs, err = search.Overlay(ctx, t.Slice, m.old, t.Old)
	if err != nil {
		return err
	}
	gone := map[int32]bool{}
	for _, d := range dropped {
		if d.Row >= 0 || len(m.logs.Added) == 0 {
			break
		}
		if survivor, ok := m.logs.Folded.Find(d.Key); ok {
			gone[int32(survivor)] = true
		}
	}
	m.logs.Added = slices.DeleteFunc(m.logs.Added, func(survivor int32) bool { return gone[survivor] })
	m.out.Deleted += int64(len(gone))
	return nil
}

func (m *fileMerge) keyCounts() keyCounts {
	counts := keyCounts{rows: m.out.Rows, inserted: m.out.Inserted, deleted: m.out.Deleted}
	if m.logs == nil {
		return counts
	}
	counts.rows += int64(len(m.logs.Added))
	counts.inserted += int64(len(m.logs.Added))
	for _, edit := range m.logs.Edits {
		if m.logs.Folded.Deleted(int(edit.Survivor)) {
			counts.deleted++
		}
	}
	return counts
}

// rowGroupsOfLogs returns row groups for the keys that only the logs have.
func (m *fileMerge) rowGroupsOfLogs() (groups []*rowGroupMerge) {
	if m.logs == nil || len(m.logs.Added) == 0 {
		return nil
	}
	rowBytes := plan.LogBytes(m.task.Slice)/int64(m.logs.Folded.Len()) + 1
	rows := int(max(1, m.sink.Sizes.RowGroupBytes/rowBytes))
	for added := range slices.Chunk(m.logs.Added, rows) {
		g := &rowGroupMerge{file: m, planned: new(plan.RowGroup), added: added, footprint: m.memory.window}
		groups = append(groups, g)
	}
	return groups
}

// loggedEdit is an edit by a survivor, whose row is at a place among those that were read.
type loggedEdit struct {
	encode.Edit
	survivor, place int32
}

// loggedEdits returns the logs' edits of the row group, and the survivors to read for them.
func (g *rowGroupMerge) loggedEdits() (edits []loggedEdit, survivors []int32) {
	logs := g.file.logs
	byRow := func(e index.LoggedEdit, row int) int { return cmp.Compare(int(e.Row), row) }
	first, _ := slices.BinarySearchFunc(logs.Edits, g.planned.Lo, byRow)
	end, _ := slices.BinarySearchFunc(logs.Edits, g.planned.Hi, byRow)
	edits = make([]loggedEdit, end-first)
	for i, e := range logs.Edits[first:end] {
		edit := encode.Edit{Row: e.Row - int32(g.planned.Lo), Drop: logs.Folded.Deleted(int(e.Survivor))}
		edits[i] = loggedEdit{Edit: edit, survivor: e.Survivor, place: int32(len(survivors))}
		if !edit.Drop {
			survivors = append(survivors, e.Survivor)
		}
	}
	return edits, append(survivors, g.added...)
}

// applyLogs adds the logs' edits to the row group's change, and their values to its columns.
func (g *rowGroupMerge) applyLogs(ctx context.Context) error {
	m := g.file
	if m.logs == nil {
		return nil
	}
	edits, survivors := g.loggedEdits()
	if len(edits)+len(survivors) == 0 {
		return nil
	}
	rows, err := g.readLogged(ctx, survivors)
	if err != nil {
		return err
	}

	input := g.change
	whole, wholeStretches := combine(input, edits, len(g.added))
	g.change = whole
	for i, leaf := range m.table.Parquet.Leaves {
		col := &g.columns[i]
		if col.Everywhere || col.SameAs != 0 {
			continue
		}
		stretches := wholeStretches
		if ofInput, ofLogs, differs := g.editsOf(i, input, edits); differs {
			col.Change, col.Stable = new(encode.Change), false
			*col.Change, stretches = combine(ofInput, ofLogs, len(g.added))
		}
		col.New = &interleaved{stretches: stretches, input: col.New, logged: rows.Column(leaf, leaf.Field)}
	}
	return nil
}

// readLogged reads the survivors' rows, in the fields of the new file.
func (g *rowGroupMerge) readLogged(ctx context.Context, survivors []int32) (*encode.Selection, error) {
	table := g.file.table
	stored, convertTo := table.ToDecode(table.Schema.WithMeta())
	batch, err := g.file.logs.Folded.Rows(ctx, memory.OffHeap, stored, survivors)
	if err != nil {
		return nil, err
	}
	batches := []arrow.RecordBatch{batch}
	if convertTo != nil {
		err = convert(batches, convertTo, int64(g.planned.Lo))
	}
	g.batches = append(slices.Clip(g.batches), batches...)
	return encode.SelectAll(batches), err
}

// editsOf returns the edits that set leaf i, and whether any of the row group's does not.
func (g *rowGroupMerge) editsOf(
	i int, input encode.Change, logged []loggedEdit,
) (ofInput encode.Change, ofLogs []loggedEdit, differs bool) {
	m, col := g.file, g.columns[i]
	if i == layout.RecordKey || slices.Contains(m.table.KeyLeaves, m.table.Parquet.Leaves[i]) {
		return input, logged, false
	}
	switch {
	case col.Change != nil:
		input, differs = *col.Change, true
	case col.Stable: // the input lacks the column
		input.Edits = slices.DeleteFunc(slices.Clone(input.Edits), func(e encode.Edit) bool { return !e.Drop })
		differs = true
	}
	if m.logs.Folded.Partial() {
		name := m.table.OldLeaves[i].Path[0]
		keeps := func(e loggedEdit) bool { return !e.Drop && m.logs.Folded.Keeps(int(e.survivor), name) }
		logged, differs = slices.DeleteFunc(slices.Clone(logged), keeps), true
	}
	return input, logged, differs
}

// combine lays the input's change over the logs' edits, and appends their added rows.
// It also returns where each new value of the result comes from.
func combine(input encode.Change, logged []loggedEdit, added int) (encode.Change, []stretch) {
	both := encode.Change{OldRows: input.OldRows, Appended: input.Appended + added}
	both.Edits = make([]encode.Edit, 0, len(input.Edits)+len(logged))
	var stretches []stretch
	var next int32 // of the input's values
	for edits := input.Edits; len(edits)+len(logged) > 0; {
		if len(edits) == 0 || (len(logged) > 0 && logged[0].Row < edits[0].Row) {
			both.Edits = append(both.Edits, logged[0].Edit)
			if !logged[0].Drop {
				stretches = appendStretch(stretches, true, logged[0].place, 1)
			}
			logged = logged[1:]
			continue
		}
		if len(logged) > 0 && logged[0].Row == edits[0].Row {
			logged = logged[1:]
		}
		both.Edits = append(both.Edits, edits[0])
		if !edits[0].Drop {
			stretches = appendStretch(stretches, false, next, 1)
			next++
		}
		edits = edits[1:]
	}
	stretches = appendStretch(stretches, false, next, int32(input.Appended))
	return both, appendStretch(stretches, true, 0, int32(added)) // a row group with added rows has no others
}
