package clean

import (
	"context"
	"path"
	"strings"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/timeline"
)

// A plan names the partitions that it empties under a key of Weir's. Hudi's own
// field would make Spark, if it resumed the plan, delete whatever they hold by then.
const (
	emptiedKey = "weir.emptied"
	// emptiedSeparator cannot be part of a partition's path.
	emptiedSeparator = "//"
)

// removeEmptied removes the partitions that a plan has left without files.
//
// A writer goes: marker, partition file, base file. This goes: delete the partition
// file, look for markers, look for base files. So either the writer finds the
// partition file gone and creates it, or it is seen here and the file is put back.
// If the cleaner dies in between, its plan is still pending and is run again.
func removeEmptied(ctx context.Context, table upkeep.Table, requested string, plan *timeline.CleanPlan) error {
	if plan.Extra[emptiedKey] == "" {
		return nil
	}
	s := table.Journal.Store()
	candidates := strings.Split(plan.Extra[emptiedKey], emptiedSeparator)
	// Looking first too spares other engines a moment without the partition file.
	usedBefore, err := inUse(ctx, table, candidates)
	if err != nil {
		return err
	}
	var doomed []string
	for _, partition := range candidates {
		if !usedBefore[partition] {
			doomed = append(doomed, fileview.PartitionFile(partition))
		}
	}
	if err := s.Delete(ctx, doomed...); err != nil {
		return err
	}
	used, err := inUse(ctx, table, candidates)
	if err != nil {
		return err
	}
	return fanout.Each(candidates, func(_ int, partition string) error {
		if used[partition] {
			return fileview.CreatePartition(ctx, s, partition, requested)
		}
		// On disk this removes the directories that are empty. Elsewhere there are none.
		for dir := partition; dir != "." && dir != "/"; dir = path.Dir(dir) {
			if err := s.Delete(ctx, dir); err != nil {
				return err
			}
		}
		return nil
	})
}

// inUse reports which of some partitions have files, or may be about to.
func inUse(ctx context.Context, table upkeep.Table, partitions []string) (map[string]bool, error) {
	traces, err := table.Journal.Traces(ctx)
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, trace := range traces {
		named := trace.Partitions()
		if trace.Unread {
			named = partitions
		}
		for _, partition := range named {
			used[partition] = true
		}
	}
	files, err := table.Stored(ctx, partitions)
	for _, f := range files {
		used[f.Partition] = true
	}
	return used, err
}
