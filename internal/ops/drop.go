package ops

import (
	"context"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/fileview"
)

// DropPartitions removes the partitions at the given paths, and those below them.
func DropPartitions(paths []string) Operation {
	return Operation{
		name:    engine.OpDropPartition,
		attempt: func(ctx context.Context, a *attempt) error { return dropPartitions(ctx, a, paths) },
	}
}

func dropPartitions(ctx context.Context, a *attempt, paths []string) error {
	files, err := a.state.files(ctx)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if !slices.ContainsFunc(files, func(f fileview.File) bool { return liesUnder(f, path) }) {
			return errs.BadInput("the table has no partition %q: give a path as Info lists it", path)
		}
	}
	for _, f := range files {
		if slices.ContainsFunc(paths, func(path string) bool { return liesUnder(f, path) }) {
			a.change.Replaced = append(a.change.Replaced, f)
		}
	}
	return a.commit(ctx)
}

// liesUnder reports whether a file is in the partition at path, or below it. An
// empty path matches nothing, so that an unset variable cannot empty a table.
func liesUnder(f fileview.File, path string) bool {
	return path != "" && strings.HasPrefix(f.Partition+"/", strings.TrimSuffix(path, "/")+"/")
}
