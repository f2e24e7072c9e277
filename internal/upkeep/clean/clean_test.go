package clean

import (
	"context"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/upkeep/upkeeptest"
	"github.com/weirlake/weir/timeline"
)

func TestWhatACleanKeeps(t *testing.T) {
	const files = "p/a@1 p/a@2 p/a@4 p/a@5 p/b@1"
	const commits = "1.commit 2.commit 4.commit 5.commit"
	for name, c := range map[string]struct {
		instants string
		commits  int
		pin      string
		want     string
	}{
		"the newest of each group":          {commits, 0, "", "p/a@5 p/b@1"},
		"what the last commit replaced":     {commits, 1, "", "p/a@4 p/a@5 p/b@1"},
		"what a pending write began from":   {commits + " 3.inflight", 0, "", files},
		"what is pinned, and one before it": {commits, 0, upkeeptest.Time("4"), "p/a@2 p/a@4 p/a@5 p/b@1"},
	} {
		t.Run(name, func(t *testing.T) {
			table := upkeeptest.New(t, c.instants, files)
			deleted, err := Run(t.Context(), table.Table, Policy{
				Commits:   c.commits,
				Completed: func(timeline.Instant) time.Time { return time.Time{} },
				Pin:       func(context.Context, *timeline.Timeline, string) (string, error) { return c.pin, nil },
			})
			storetest.Must(t, err)
			table.WantFiles(c.want)
			if len(deleted) > 0 && len(table.Deltas[0].Deleted) != len(deleted) {
				t.Errorf("the clean deleted %v, and completed as %+v", deleted, table.Deltas)
			}
		})
	}
}
