package timeline

import (
	"context"
	"fmt"
	"iter"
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

// Check returns ErrConflict unless the proposal would have come out the same
// on t, as far as file groups and schemas tell. It returns the bodies of the
// commits that came in between, by time.
func (j *Journal) Check(ctx context.Context, p Proposal, t *Timeline, facts *Facts) ([]*CommitBody, error) {
	commits, whole := t.commitsSince(p.Base)
	switch {
	case !whole:
		return nil, fmt.Errorf("%w: the table was restored or archived past this write's snapshot", ErrConflict)
	case !t.props.SameLayout(p.Base.props):
		return nil, fmt.Errorf("%w: the table's properties changed", ErrConflict)
	case facts.Schema != p.Facts.Schema:
		return nil, fmt.Errorf("%w: the table's schema changed", ErrConflict)
	case p.Body.Schema() != facts.Schema && t.Latest() > p.Time:
		return nil, fmt.Errorf("%w: the later commit %s would hide the new schema", ErrConflict, t.Latest())
	}
	groups := map[Group]bool{}
	overwritten := map[string]bool{}
	for g := range p.Body.Groups() {
		if err := facts.Unplanned(g); err != nil {
			return nil, err
		}
		groups[g] = true
		overwritten[g.Partition] = Overwrites(p.Body.Operation)
	}
	for _, g := range p.Read {
		groups[g] = true
	}
	rivals, err := j.ReadCommits(ctx, t, commits)
	if err != nil {
		return nil, err
	}
	for i, rival := range rivals {
		for g := range rival.Groups() {
			if groups[g] || overwritten[g.Partition] || p.Body.Operation == OpOverwriteTable {
				return nil, fmt.Errorf("%w: commit %s changed file group %s", ErrConflict, commits[i].Time, g.ID)
			}
		}
	}
	return rivals, nil
}
