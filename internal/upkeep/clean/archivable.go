package clean

import (
	"context"
	"maps"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// FirstUncleanReplace returns the time of the first replacecommit before bound
// whose replaced groups still have files, or else bound. Archiving it would
// bring those groups back.
func FirstUncleanReplace(ctx context.Context, log *timeline.Journal, t *timeline.Timeline, bound string) (string, error) {
	replaced, err := fileview.Replaced(ctx, log, t)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(replaced, func(_ fileview.Group, by string) bool { return by >= bound })
	where := []string{}
	for g := range replaced {
		where = append(where, g.Partition)
	}
	files, err := fileview.List(ctx, log.Store(), where)
	for _, f := range slices.DeleteFunc(files, func(f fileview.File) bool { return replaced[f.Group()] == "" }) {
		bound = min(bound, replaced[f.Group()])
	}
	return bound, err
}
