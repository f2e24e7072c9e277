package rollback

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/upkeep/upkeeptest"
)

func TestAWriteWithoutMarkersIsSearchedForEverywhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := upkeeptest.New(t, "1.commit 2.commit.requested 2.inflight", "p/a@1 p/a@2 q/b@2")
		time.Sleep(time.Hour)
		dead, err := Run(t.Context(), table.Table)
		storetest.Must(t, err)
		table.WantFiles("p/a@1")
		delta := table.Deltas[0]
		if !slices.Equal(dead, []string{upkeeptest.Time("2")}) || !slices.Equal(delta.Undone, dead) ||
			len(delta.Deleted) != 2 {
			t.Errorf("the rollback of %v completed as %+v", dead, delta)
		}
	})
}

func TestACompletedWriteIsNeverRolledBack(t *testing.T) {
	table := upkeeptest.New(t, "1.commit 2.inflight 2.commit", "p/a@1 p/a@2")
	storetest.Must(t, Write(t.Context(), table.Table, upkeeptest.Time("2")))
	table.WantFiles("p/a@1 p/a@2")
}
