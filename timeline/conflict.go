package timeline

import (
	"context"
	"fmt"
	"iter"
	"slices"
)

// Groups yields the file groups that a commit wrote or replaced.
func (b *CommitBody) Groups() iter.Seq[Group] {
	return func(yield func(Group) bool) {
		for partition, stats := range b.Written {
			for _, stat := range stats {
				if !yield(Group{partition, stat.FileID}) {
					return
				}
			}
		}
		b.ReplacedGroups()(yield)
	}
}

// ReplacedGroups yields the file groups that a commit took out of the table.
func (b *CommitBody) ReplacedGroups() iter.Seq[Group] {
	return func(yield func(Group) bool) {
		for partition, ids := range b.Replaced {
			for _, id := range ids {
				if !yield(Group{partition, id}) {
					return
				}
			}
		}
	}
}

// Overwrites reports whether an operation replaces all that its partitions hold.
func Overwrites(operation string) bool {
	return operation == OpOverwrite || operation == OpOverwriteTable || operation == OpDropPartition
}

// Proposal is a commit, and what it was worked out from.
type Proposal struct {
	Time  string
	Body  *CommitBody
	Base  *Timeline
	Facts *Facts
	// Read are groups that decided the outcome without being rewritten.
	Read []Group
}

// use is how a proposal depends on a file group.
type use int

const (
	reads use = iota + 1
	// appends is a log that changes only rows which the group has.
	appends
	// rewrites is all else: a base file, a removal, or a log that brings a deleted key
	// back. After a compaction that key would be in no base file, where Spark looks for it.
	rewrites
)

func (p Proposal) uses() map[Group]use {
	uses := map[Group]use{}
	for _, g := range p.Read {
		uses[g] = reads
	}
	for partition, stats := range p.Body.Written {
		for _, stat := range stats {
			g := Group{partition, stat.FileID}
			if stat.IsLog() && stat.Inserted == 0 {
				uses[g] = max(uses[g], appends)
			} else {
				uses[g] = rewrites
			}
		}
	}
	for g := range p.Body.ReplacedGroups() {
		uses[g] = rewrites
	}
	return uses
}

// bears reports whether a write at one time can use a group that is compacted at another.
//
// Hudi would also carry a log over a compaction that began after it, but readers
// then need its completion time, and hudi-rs loses the log once that is archived.
func (u use) bears(compaction, write string) bool {
	return u <= reads || (u == appends && compaction < write)
}

// CheckPlans returns ErrConflict if a pending plan stands in the proposal's way.
// If that is a compaction, it returns its time too.
func (p Proposal) CheckPlans(facts *Facts) (compaction string, err error) {
	for g, u := range p.uses() {
		if u == reads {
			continue
		}
		if err := facts.Unplanned(g); err != nil {
			return "", err
		}
		plan, planned := facts.Compacting[g]
		if planned && plan != p.Time && !u.bears(plan, p.Time) {
			return plan, CompactionConflict(plan, g)
		}
	}
	return "", nil
}

// CompactionConflict is the ErrConflict of a write that a pending compaction of a group stands in the way of.
func CompactionConflict(plan string, g Group) error {
	return fmt.Errorf("%w: file group %s is in the pending compaction plan %s", ErrConflict, g.ID, plan)
}

// Check returns ErrConflict unless the proposal would have come out the same
// on t, as far as file groups and schemas tell. It returns the bodies of the
// commits that came in between, by time, without compactions, which change no row.
func (j *Journal) Check(ctx context.Context, p Proposal, t *Timeline, facts *Facts) ([]*CommitBody, error) {
	commits, whole := t.commitsSince(p.Base)
	switch {
	case !whole:
		return nil, fmt.Errorf("%w: the table was restored or archived past this write's snapshot", ErrConflict)
	case !t.props.SameLayout(p.Base.props) || t.props.MergeOnRead() != p.Base.props.MergeOnRead():
		return nil, fmt.Errorf("%w: the table's properties changed", ErrConflict)
	case p.Body.Compacted && p.Body.Extra[SchemaKey] == facts.Schema:
		// A change of columns that old files cannot bear rewrites them, and so conflicts below.
	case facts.Schema != p.Facts.Schema:
		return nil, fmt.Errorf("%w: the table's schema changed", ErrConflict)
	case p.Body.Extra[SchemaKey] != facts.Schema && t.Latest() > p.Time:
		return nil, fmt.Errorf("%w: the later commit %s would hide the new schema", ErrConflict, t.Latest())
	}
	if _, err := p.CheckPlans(facts); err != nil {
		return nil, err
	}
	rivals, err := j.ReadCommits(ctx, t, commits)
	if err != nil {
		return nil, err
	}
	uses := p.uses()
	for i, rival := range rivals {
		if g, found := p.overlap(uses, rival, commits[i].Time); found {
			return nil, fmt.Errorf("%w: commit %s changed file group %s", ErrConflict, commits[i].Time, g.ID)
		}
	}
	return slices.DeleteFunc(rivals, func(rival *CommitBody) bool { return rival.Operation == OpCompact }), nil
}

// overlap finds a group that the proposal needs unchanged, and the commit at a time has changed.
func (p Proposal) overlap(uses map[Group]use, rival *CommitBody, time string) (Group, bool) {
	overwritten := map[string]bool{}
	if Overwrites(p.Body.Operation) {
		for g := range p.Body.Groups() {
			overwritten[g.Partition] = true
		}
	}
	for g, theirs := range (Proposal{Body: rival}).uses() {
		var clash bool
		switch {
		case rival.Operation == OpCompact:
			clash = !uses[g].bears(time, p.Time)
		case p.Body.Compacted:
			clash = uses[g] != 0 && !theirs.bears(p.Time, time)
		default:
			clash = uses[g] != 0 || overwritten[g.Partition] || p.Body.Operation == OpOverwriteTable
		}
		if clash {
			return g, true
		}
	}
	return Group{}, false
}
