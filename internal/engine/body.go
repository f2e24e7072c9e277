package engine

import (
	"cmp"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// delta describes the change as the commit at an instant that began from s.
func (c Change) delta(instant string, s *Snapshot) fileview.Delta {
	delta := fileview.Delta{
		Action:    timeline.WriteAction(s.Properties()),
		Instant:   instant,
		Operation: cmp.Or(c.Operation, OpUpsert),
		Schema:    cmp.Or(c.Schema, s.Schema()),
		Written:   c.Written,
		Replaced:  c.Replaced,
	}
	if len(c.Replaced) > 0 || timeline.Overwrites(c.Operation) {
		delta.Action = timeline.Replace
	}
	if c.Operation == OpCompact {
		delta.Action = timeline.Commit
	}
	return delta
}

// commitBody spells a commit as Hudi does.
func commitBody(delta fileview.Delta) *timeline.CommitBody {
	body := &timeline.CommitBody{
		Written:   map[string][]timeline.WriteStat{},
		Extra:     map[string]string{timeline.SchemaKey: delta.Schema},
		Operation: delta.Operation,
		Compacted: delta.Operation == OpCompact,
	}
	for _, w := range delta.Written {
		f := w.File
		stat := timeline.WriteStat{
			FileID: f.ID, Path: f.Path(), Partition: f.Partition, PrevCommit: "null",
			Size: f.Size, BytesWritten: f.Size,
			Rows: w.Rows, Inserted: w.Inserted, Updated: w.Updated, Deleted: w.Deleted,
		}
		if f.IsLog() {
			stat.PrevCommit = f.Instant
			stat.BaseFile = new("")
			stat.LogFiles = []string{f.Name}
			stat.LogVersion = 1
			stat.LogOffset = new(int64(0))
		} else if w.Replaces != nil {
			stat.PrevCommit = w.Replaces.Instant
			stat.PrevBaseFile = w.Replaces.Name
		}
		body.Written[f.Partition] = append(body.Written[f.Partition], stat)
	}
	if delta.Action == timeline.Replace {
		body.Replaced = map[string][]string{}
	}
	for _, f := range delta.Replaced {
		body.Replaced[f.Partition] = append(body.Replaced[f.Partition], f.ID)
	}
	for partition, ids := range body.Replaced { // a group with logs has several files
		slices.Sort(ids)
		body.Replaced[partition] = slices.Compact(ids)
	}
	return body
}

func (x *Txn) replacePlan(c Change) *timeline.ReplacePlan {
	if c.Operation != OpCluster {
		return &timeline.ReplacePlan{}
	}
	group := timeline.ClusteringGroup{Metrics: map[string]float64{}, Outputs: len(c.Written)}
	for _, f := range c.Replaced { // a slice's files follow each other
		if n := len(group.Slices); n == 0 || group.Slices[n-1].FileID != f.ID {
			group.Slices = append(group.Slices, timeline.PlannedSlice{
				FileID: f.ID, Partition: f.Partition, Logs: []string{},
			})
		}
		planned := &group.Slices[len(group.Slices)-1]
		if f.IsLog() {
			planned.Logs = append(planned.Logs, f.Absolute(x.table.store))
		} else {
			planned.Path = f.Absolute(x.table.store)
		}
	}
	plan := &timeline.ClusteringPlan{
		Groups:       []timeline.ClusteringGroup{group},
		Extra:        map[string]string{},
		KeepMetadata: true,
	}
	// What Spark would run, should it find the plan after a crash.
	plan.Strategy.Class = "org.apache.hudi.client.clustering.run.strategy.SparkSortAndSizeExecutionStrategy"
	plan.Strategy.Params = map[string]string{}
	own := map[string]string{timeline.OwnPlanKey: "true"}
	return &timeline.ReplacePlan{Operation: OpCluster, Clustering: plan, Extra: own}
}
