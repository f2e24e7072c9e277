package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/hudi/props"
)

const (
	checkpointPrefix = "weir.checkpoint."
	// OwnPlanKey marks a clustering plan that only its Weir writer will run.
	OwnPlanKey = "weir.plan"
)

var streamerKeys = []string{
	"streamer.checkpoint.key.v2", "streamer.checkpoint.reset.key.v2", "streamer.checkpoint.ignore.key.v2",
	"deltastreamer.checkpoint.key", "deltastreamer.checkpoint.reset_key", "deltastreamer.checkpoint.ignore_key",
}

// Group identifies a file group.
type Group struct{ Partition, ID string }

// Facts are what a timeline's bodies say about the table as a whole.
type Facts struct {
	// Schema is the table's Avro schema, or "" if it has none yet.
	Schema      string
	Checkpoints map[string]string
	// Clustering holds the groups in other engines' pending clustering plans.
	Clustering map[Group]bool
	// Foreign says that the last commit is another engine's.
	Foreign bool

	streamer map[string]string
}

// Facts reads the facts of t. After a commit of Weir's they are in one body.
func (j *Journal) Facts(ctx context.Context, t *Timeline) (*Facts, error) {
	f := &Facts{Schema: t.props.Get(props.CreateSchemaKey), Checkpoints: t.last.Checkpoints, Clustering: map[Group]bool{}}
	return f, fanout.All(
		func() error { return j.readCommitFacts(ctx, t, f) },
		func() error {
			for _, in := range t.Pending(Commit) {
				plan, err := j.ForeignClustering(ctx, t, in)
				if err != nil {
					return err
				}
				for _, group := range plan {
					for _, s := range group.Slices {
						f.Clustering[Group{s.Partition, s.FileID}] = true
					}
				}
			}
			return nil
		})
}

func (j *Journal) readCommitFacts(ctx context.Context, t *Timeline, f *Facts) error {
	if len(t.commits) == 0 {
		return nil
	}
	byCompletion := func(a, b Instant) int {
		return cmp.Or(cmp.Compare(a.Completion, b.Completion), cmp.Compare(a.Time, b.Time))
	}
	// The schema goes by time, and checkpoints by completion.
	commits := []Instant{slices.MaxFunc(t.commits, byCompletion)}
	if commits[0].Time != t.Latest() {
		commits = append(commits, t.commits[len(t.commits)-1])
	}
	bodies, err := j.ReadCommits(ctx, t, commits)
	if err != nil {
		return err
	}
	f.Foreign = !bodies[0].ByWeir()
	inLedger, err := j.stands(ctx, t, t.last.LastCommit)
	if err != nil {
		return err
	}
	if f.Foreign || !inLedger || !bodies[len(bodies)-1].ByWeir() {
		commits = t.commits
		if bodies, err = j.ReadCommits(ctx, t, commits); err != nil {
			return err
		}
	}
	if !inLedger {
		f.Checkpoints = lastCheckpoints(bodies)
	}
	var streamed Instant
	for i, body := range bodies {
		f.Schema = cmp.Or(body.Schema(), f.Schema)
		if found := body.streamerCheckpoint(); len(found) > 0 && byCompletion(commits[i], streamed) > 0 {
			f.streamer, streamed = found, commits[i]
		}
	}
	return nil
}

// stands reports whether a commit is part of the table. Once the timeline
// starts after it, only the plan of another engine's restore shows that it is not.
func (j *Journal) stands(ctx context.Context, t *Timeline, commit string) (bool, error) {
	if commit == "" || !t.Committed(commit) {
		return false, nil
	}
	undone, err := j.Undone(ctx, t, commit)
	return !undone, err
}

// Undone reports whether a restore, by any engine, took back a write that the table had at a time.
func (j *Journal) Undone(ctx context.Context, t *Timeline, time string) (bool, error) {
	// A restore that is only decided has no plan on the timeline yet.
	if !t.finished && t.last.Dead.around(time).Through != "" {
		return true, nil
	}
	for _, in := range t.Select(func(in Instant) bool { return in.Action == Restore && in.Time > time }) {
		plan, err := ReadPlan[RestorePlan](ctx, j, t, in)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(plan.Targets, func(undone InstantInfo) bool { return undone.Action.Writes() && undone.Time <= time }) {
			return true, nil
		}
	}
	return false, nil
}

// Unplanned returns ErrConflict for a group in another engine's pending clustering plan.
func (f *Facts) Unplanned(g Group) error {
	if f.Clustering[g] {
		return fmt.Errorf("%w: file group %s is in a pending clustering plan; run or remove the plan", ErrConflict, g.ID)
	}
	return nil
}

// Schema is the table's schema from this commit on, or "" if it sets none.
func (b *CommitBody) Schema() string {
	if schema := b.Extra[SchemaKey]; strings.HasPrefix(schema, "{") && (b.Operation != OpCluster || b.ByWeir()) {
		return schema
	}
	return ""
}

func (b *CommitBody) streamerCheckpoint() map[string]string {
	found := map[string]string{}
	for _, key := range streamerKeys {
		if value := b.Extra[key]; value != "" {
			found[key] = value
		}
	}
	return found
}

// lastCheckpoints returns the checkpoints of the last of Weir's commits to complete.
func lastCheckpoints(bodies []*CommitBody) map[string]string {
	last := slices.MaxFunc(bodies, func(a, b *CommitBody) int { return cmp.Compare(a.Extra[completionKey], b.Extra[completionKey]) })
	checkpoints := map[string]string{}
	for key, value := range last.Extra {
		if name, ok := strings.CutPrefix(key, checkpointPrefix); ok {
			checkpoints[name] = value
		}
	}
	return checkpoints
}

// Carry puts every checkpoint, after the changes in moved, into a new commit
// and the ledger, so that archival never takes the last copy.
func (f *Facts) Carry(body *CommitBody, ledger *Ledger, moved map[string]string) {
	ledger.Checkpoints = map[string]string{}
	maps.Copy(ledger.Checkpoints, f.Checkpoints)
	maps.Copy(ledger.Checkpoints, moved)
	for name, value := range ledger.Checkpoints {
		body.Extra[checkpointPrefix+name] = value
	}
	maps.Copy(body.Extra, f.streamer)
}

// ForeignClustering returns the groups that a pending write plans to cluster,
// if it is another engine's clustering. Such a plan may wait to be run for any
// time, and is never rolled back.
func (j *Journal) ForeignClustering(ctx context.Context, t *Timeline, in Instant) ([]ClusteringGroup, error) {
	if in.Action == Commit || t.Dead(in.Time) {
		return nil, nil
	}
	plan, err := ReadPlan[ReplacePlan](ctx, j, t, in)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || plan.Clustering == nil || plan.Extra[OwnPlanKey] != "" {
		return nil, err
	}
	return plan.Clustering.Groups, nil
}

// CleanedBefore returns the time before which versions may have been cleaned,
// by any engine: of those older, only the newest of each file group is sure to exist.
func (j *Journal) CleanedBefore(ctx context.Context, t *Timeline) (string, error) {
	cleans := t.Of(Clean)
	if len(cleans) == 0 {
		return t.last.Cleaned, nil
	}
	last := cleans[len(cleans)-1]
	plan, err := ReadPlan[CleanPlan](ctx, j, t, last)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err != nil || plan.Retain == nil {
		// It kept a number of versions, or its plan is gone.
		return max(t.last.Cleaned, last.Time), nil
	}
	return max(t.last.Cleaned, plan.Retain.Time), nil
}

// Completions returns when each active commit completed, by time. For another
// engine's commit in table version 6 that is not recorded, and its time stands in.
func (j *Journal) Completions(ctx context.Context, t *Timeline) (map[string]string, error) {
	times, err := fanout.Map(t.commits, func(in Instant) (string, error) {
		if in.Completion != "" {
			return in.Completion, nil
		}
		body, err := ReadBody[CommitBody](ctx, j, t, in)
		if err != nil {
			return "", err
		}
		return cmp.Or(body.Extra[completionKey], in.Time), nil
	})
	completions := make(map[string]string, len(times))
	for i, in := range t.commits {
		completions[in.Time] = times[i]
	}
	return completions, err
}
