package engine

import (
	"context"
	"slices"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// A proposal is a commit whose files are all stored. What is left happens under the lock.
type proposal struct {
	txn        *Txn
	change     Change
	body       *timeline.CommitBody
	list       *fileview.Update
	completion completion
}

// propose lets the list of live files and the participants store their parts.
func (x *Txn) propose(ctx context.Context, c Change, delta fileview.Delta) (*proposal, error) {
	p := &proposal{txn: x, change: c, body: commitBody(delta)}
	base := x.snapshot.timeline
	newRun := func() fileview.StateFile { return x.newState(fileview.RunKind) }
	return p, fanout.All(
		func() (err error) {
			p.list, err = x.table.view.Prepare(ctx, base, delta, c.Described, newRun)
			return err
		},
		func() (err error) {
			p.completion, err = x.table.prepare(ctx, base, delta)
			return err
		})
}

// decide checks that the commit may follow now, and makes d the decision to commit it.
func (p *proposal) decide(ctx context.Context, now *timeline.Timeline, d *timeline.Decision) error {
	table := p.txn.table
	facts, err := table.journal.Facts(ctx, now)
	if err != nil {
		return err
	}
	if err := table.refuseHistory(ctx, now, facts); err != nil {
		return err
	}
	moved := map[string]string{}
	if checkpoint := p.change.Checkpoint; checkpoint != nil {
		if err := checkpoint.movedIn(facts); err != nil {
			return err
		}
		moved[checkpoint.Name] = checkpoint.To
	}
	// Spark and Weir take the schema from the last commit, which a compaction may become.
	if p.body.Compacted && facts.Schema != p.txn.snapshot.Schema() && facts.Schema == facts.OwnSchema {
		p.body.Extra[timeline.SchemaKey] = facts.Schema
	}
	if err := p.checkRivals(ctx, now, facts); err != nil {
		return err
	}
	if err := p.txn.checkShadows(ctx, now, facts); err != nil {
		return err
	}

	list, runs, err := p.list.Apply(ctx, now, facts.State())
	if err != nil {
		return err
	}
	d.LiveFiles = list
	facts.Carry(d, p.body, moved, StateChange{
		Added:   slices.Concat(p.change.State.Added, runs.Added),
		Retired: slices.Concat(p.change.State.Retired, runs.Retired),
	})
	requireFeatures(&d.Ledger)
	return p.completion.complete(ctx, now, d, p.body)
}

// checkRivals returns ErrConflict if the commits since the snapshot would have changed the write.
func (p *proposal) checkRivals(ctx context.Context, now *timeline.Timeline, facts *timeline.Facts) error {
	x := p.txn
	ours := timeline.Proposal{Time: x.write.Time, Body: p.body, Base: x.snapshot.timeline, Facts: x.snapshot.facts}
	for _, f := range p.change.Read {
		ours.Read = append(ours.Read, f.Group())
	}
	rivals, err := x.table.journal.Check(ctx, ours, now, facts)
	if err != nil {
		return err
	}
	if err := p.checkRivalKeys(ctx, now, rivals); err != nil {
		return err
	}
	if state := x.rivalState(facts); len(state) > 0 && p.change.RivalState != nil {
		if err := p.change.RivalState(ctx, state); err != nil {
			return err
		}
	}
	return p.keepPartitions(ctx, rivals)
}

// checkRivalKeys shows the change the slices that rivals have written to.
func (p *proposal) checkRivalKeys(ctx context.Context, now *timeline.Timeline, rivals []*timeline.CommitBody) error {
	files := fileview.WrittenBy(rivals)
	if len(files) == 0 || p.change.Rivals == nil {
		return nil
	}
	if !now.Properties().MergeOnRead() {
		return p.change.Rivals(ctx, fileview.Slices(files))
	}
	// A log means nothing without the files before it.
	written := map[fileview.Group]bool{}
	var partitions []string
	for _, f := range files {
		written[f.Group()] = true
		partitions = append(partitions, f.Partition)
	}
	live, err := p.txn.table.view.Slices(ctx, now, partitions)
	live = slices.DeleteFunc(live, func(slice fileview.Slice) bool { return !written[slice.Group] })
	if err != nil || len(live) == 0 {
		return err
	}
	return p.change.Rivals(ctx, live)
}

// keepPartitions makes sure of the written partitions in which a rival replaced
// groups. They had files in the snapshot, but the cleaner may have removed them since.
func (p *proposal) keepPartitions(ctx context.Context, rivals []*timeline.CommitBody) error {
	var atRisk []string
	for _, rival := range rivals {
		for partition := range rival.Replaced {
			if len(p.body.Written[partition]) > 0 {
				atRisk = append(atRisk, partition)
			}
		}
	}
	return p.txn.createPartitions(ctx, atRisk)
}
