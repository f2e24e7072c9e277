package timeline

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/hudi/props"
)

const checkpointPrefix = "weir.checkpoint."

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
	// Compacting holds the groups in any engine's pending compaction plans, with the time of the plan.
	Compacting map[Group]string
	// OwnCompactions are the times of the plans that Weir writers are running, or died running.
	OwnCompactions []string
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
		func() error { return j.readPlans(ctx, t, f) })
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

// Schema is the table's schema from this commit on, or "" if it sets none.
func (b *CommitBody) Schema() string {
	schema := b.Extra[SchemaKey]
	// Another engine's clustering or compaction repeats the schema that it began with, which may be out of date.
	keepsRows := b.Operation == OpCluster || b.Operation == OpCompact
	if !strings.HasPrefix(schema, "{") || (keepsRows && !b.ByWeir()) {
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
	d.Schema = body.Extra[SchemaKey]
	d.State = f.stateAfter(d.base, d.LastCommit, state)
	d.Checkpoints = map[string]string{}
	maps.Copy(d.Checkpoints, f.Checkpoints)
	maps.Copy(d.Checkpoints, moved)
	for name, value := range d.Checkpoints {
		body.Extra[checkpointPrefix+name] = value
	}
	maps.Copy(body.Extra, f.streamer)
}
