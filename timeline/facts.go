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
	Schema string
	// OwnSchema is that of Weir's last commit, or else the one the table was created with.
	OwnSchema   string
	Checkpoints map[string]string
	// Clustering holds the groups in other engines' pending clustering plans.
	Clustering map[Group]bool
	// Foreign says that the last commit is another engine's.
	Foreign bool

	// streamer is the Hudi Streamer's last checkpoint.
	streamer map[string]string
	// state includes retired files.
	state []StateFile
}

// Facts reads the facts of t. After a commit of Weir's they are in its decision.
func (j *Journal) Facts(ctx context.Context, t *Timeline) (*Facts, error) {
	created := t.props.Get(props.CreateSchemaKey)
	f := &Facts{Schema: created, OwnSchema: created, Checkpoints: t.last.Checkpoints}
	return f, fanout.All(
		func() error { return j.readCommitFacts(ctx, t, f) },
		func() (err error) {
			f.state, err = j.readState(ctx, t)
			return err
		},
		func() (err error) {
			f.Clustering, err = j.readPlannedGroups(ctx, t)
			return err
		})
}

func (j *Journal) readPlannedGroups(ctx context.Context, t *Timeline) (map[Group]bool, error) {
	planned := map[Group]bool{}
	for _, in := range t.Pending(Commit) {
		plan, err := j.ForeignClustering(ctx, t, in)
		if err != nil {
			return nil, err
		}
		for _, group := range plan {
			for _, s := range group.Slices {
				planned[Group{s.Partition, s.FileID}] = true
			}
		}
	}
	return planned, nil
}

func byCompletion(a, b Instant) int {
	return cmp.Or(cmp.Compare(a.Completion, b.Completion), cmp.Compare(a.Time, b.Time))
}

func (j *Journal) readCommitFacts(ctx context.Context, t *Timeline, f *Facts) error {
	if len(t.commits) == 0 {
		return nil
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
	ledgerHolds, err := j.Stands(ctx, t, t.last.LastCommit)
	if err != nil {
		return err
	}
	// Only Weir's commits repeat all facts. Otherwise any commit may hold one.
	if f.Foreign || !ledgerHolds || !bodies[len(bodies)-1].ByWeir() {
		commits = t.commits
		bodies, err = j.ReadCommits(ctx, t, commits)
		if err != nil {
			return err
		}
	}
	if ledgerHolds {
		f.OwnSchema = cmp.Or(t.last.Schema, f.OwnSchema)
	} else {
		f.Checkpoints = lastCheckpoints(bodies)
	}
	f.learn(commits, bodies)
	return nil
}

// learn takes the schemas and the Streamer's checkpoint from commits, which are in order of time.
func (f *Facts) learn(commits []Instant, bodies []*CommitBody) {
	var streamed Instant
	for i, body := range bodies {
		f.Schema = cmp.Or(body.Schema(), f.Schema)
		if body.ByWeir() {
			f.OwnSchema = cmp.Or(body.Schema(), f.OwnSchema)
		}
		found := body.streamerCheckpoint()
		if len(found) > 0 && byCompletion(commits[i], streamed) > 0 {
			f.streamer = found
			streamed = commits[i]
		}
	}
}

// Unplanned returns ErrConflict for a group in another engine's pending clustering plan.
func (f *Facts) Unplanned(g Group) error {
	if f.Clustering[g] {
		return fmt.Errorf("%w: file group %s is in a pending clustering plan; run or remove the plan",
			ErrConflict, g.ID)
	}
	return nil
}

// Schema is the table's schema from this commit on, or "" if it sets none.
func (b *CommitBody) Schema() string {
	schema := b.Extra[SchemaKey]
	// Another engine's clustering repeats the schema of its plan, which may be out of date.
	if !strings.HasPrefix(schema, "{") || (b.Operation == OpCluster && !b.ByWeir()) {
		return ""
	}
	return schema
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
	last := slices.MaxFunc(bodies, func(a, b *CommitBody) int {
		return cmp.Compare(a.Extra[completionKey], b.Extra[completionKey])
	})
	checkpoints := map[string]string{}
	for key, value := range last.Extra {
		if name, ok := strings.CutPrefix(key, checkpointPrefix); ok {
			checkpoints[name] = value
		}
	}
	return checkpoints
}

// Carry hands the facts on to the commit that d makes, after that commit's own
// changes: the checkpoints in moved, and state. Checkpoints go into both its body
// and the ledger, so that archival never takes the last copy.
func (f *Facts) Carry(d *Decision, body *CommitBody, moved map[string]string, state StateChange) {
	d.Version = ledgerVersion
	d.Schema = body.Schema()
	d.State = f.stateAfter(d.base, d.LastCommit, state)
	d.Checkpoints = map[string]string{}
	maps.Copy(d.Checkpoints, f.Checkpoints)
	maps.Copy(d.Checkpoints, moved)
	for name, value := range d.Checkpoints {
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
