package savepoint

import (
	"slices"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/upkeep/upkeeptest"
)

func savedAtOne(t *testing.T) (table *upkeeptest.Table, saved string) {
	table = upkeeptest.New(t, "1.commit 2.commit 3.commit", "p/a@1 p/a@2 q/b@3")
	saved, err := Create(t.Context(), table.Table, upkeeptest.Time("1"), "", time.Now())
	storetest.Must(t, err)
	return table, saved
}

func TestARestoreUndoesLaterWritesNewestFirst(t *testing.T) {
	table, saved := savedAtOne(t)
	delta, err := Restore(t.Context(), table.Table, saved)
	storetest.Must(t, err)
	table.WantFiles("p/a@1")
	if !slices.Equal(delta.Undone, []string{upkeeptest.Time("3"), upkeeptest.Time("2")}) || len(delta.Deleted) != 2 {
		t.Errorf("the restore completed as %+v", delta)
	}
}

func TestARestoreNeedsItsSavepointAndEveryFileOfIt(t *testing.T) {
	table, saved := savedAtOne(t)
	_, err := Restore(t.Context(), table.Table, upkeeptest.Time("2"))
	storetest.WantError(t, err, ErrNoSuch)

	lost := fileview.NewFile(fileview.Group{Partition: "p", ID: "a"}, saved, "")
	storetest.Must(t, table.Delete(t.Context(), []fileview.File{lost}))
	_, err = Restore(t.Context(), table.Table, saved)
	storetest.WantError(t, err, fileview.ErrGone)
	table.WantFiles("p/a@2 q/b@3")
}
