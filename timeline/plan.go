package timeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// OwnPlanKey marks a clustering or compaction plan that its Weir writer is running.
// If that dies, the plan is rolled back like any write.
const OwnPlanKey = "weir.plan"

// Claim is what the plan of a pending write has reserved.
type Claim struct {
	Groups []Group
	// Foreign says that the plan is another engine's. It may wait to be run for any
	// time, and is never rolled back.
	Foreign bool
}

// Claim reads the plan of a pending write. One that has none, or is dead, claims nothing.
func (j *Journal) Claim(ctx context.Context, t *Timeline, in Instant) (claim Claim, err error) {
	switch {
	case in.Action.Plain() || t.Dead(in.Time):
	case in.Action.Compacts():
		claim, err = j.compactionClaim(ctx, t, in)
	default:
		claim, err = j.clusteringClaim(ctx, t, in)
	}
	if errors.Is(err, fs.ErrNotExist) { // it has just been withdrawn
		return Claim{}, nil
	}
	return claim, err
}

func (j *Journal) compactionClaim(ctx context.Context, t *Timeline, in Instant) (claim Claim, err error) {
	plan, err := ReadPlan[CompactionPlan](ctx, j, t, in)
	if err != nil {
		return claim, err
	}
	for _, op := range plan.Operations {
		claim.Groups = append(claim.Groups, Group{op.Partition, op.FileID})
	}
	claim.Foreign = len(claim.Groups) > 0 && plan.Extra[OwnPlanKey] == ""
	return claim, nil
}

func (j *Journal) clusteringClaim(ctx context.Context, t *Timeline, in Instant) (claim Claim, err error) {
	plan, err := ReadPlan[ReplacePlan](ctx, j, t, in)
	// Weir's own clustering is a rival like any other, and reserves nothing.
	if err != nil || plan.Clustering == nil || plan.Extra[OwnPlanKey] != "" {
		return claim, err
	}
	for _, group := range plan.Clustering.Groups {
		for _, s := range group.Slices {
			claim.Groups = append(claim.Groups, Group{s.Partition, s.FileID})
		}
	}
	claim.Foreign = len(plan.Clustering.Groups) > 0
	return claim, nil
}

func (j *Journal) readPlans(ctx context.Context, t *Timeline, f *Facts) error {
	f.Clustering = map[Group]bool{}
	f.Compacting = map[Group]string{}
	for _, in := range t.Pending(Commit) {
		claim, err := j.Claim(ctx, t, in)
		if err != nil {
			return err
		}
		if in.Action.Compacts() && !claim.Foreign && len(claim.Groups) > 0 {
			f.OwnCompactions = append(f.OwnCompactions, in.Time)
		}
		for _, g := range claim.Groups {
			if in.Action.Compacts() {
				f.Compacting[g] = in.Time
			} else {
				f.Clustering[g] = true
			}
		}
	}
	return nil
}

// Unplanned returns ErrConflict for a group in another engine's pending clustering plan.
func (f *Facts) Unplanned(g Group) error {
	if f.Clustering[g] {
		return fmt.Errorf("%w: file group %s is in a pending clustering plan; run or remove the plan",
			ErrConflict, g.ID)
	}
	return nil
}
