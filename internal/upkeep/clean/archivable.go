package clean

import (
	"context"
	"maps"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep"
	"github.com/weirlake/weir/timeline"
)

// FirstUncleanReplace returns the time of the first replacecommit before bound
// whose replaced groups still have files, or else bound. Archiving it would
// bring those groups back.
func FirstUncleanReplace(ctx context.Context, table upkeep.Table, t *timeline.Timeline, bound string) (string, error) {
	replaced, err := fileview.Replaced(ctx, table.Journal, t)
	if err != nil {
		return "", err
	}
	maps.DeleteFunc(replaced, func(_ fileview.Group, by string) bool { return by >= bound })
	where := []string{}
	for g := range replaced {
		where = append(where, g.Partition)
	}
	files, err := table.Stored(ctx, where)
	for _, f := range files {
		if replacedAt, isReplaced := replaced[f.Group()]; isReplaced {
			bound = min(bound, replacedAt)
		}
	}
	return bound, err
}
