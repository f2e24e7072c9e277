package table_test

import (
	"testing"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

func TestALostFileFailsWhatNeedsItUntilRepair(t *testing.T) {
	cfg := table.Config{Key: []string{"id"}, OrderBy: []string{"ts"}, PartitionBy: []string{"v"}}
	f := create(t, events, cfg, table.Options{})
	f.upsert(event("a", 1, "lost"), event("b", 1, "lost"), event("z", 1, "kept"))
	f.delete(schemaOf(field("id", text)), row{"b"})
	info, err := f.Info(t.Context())
	must(t, err)
	partition := info.Partitions[1]
	lost := partition.Path + "/" + partition.Files[0].Name
	must(t, f.options.Store.Delete(t.Context(), lost))

	next := f.rival(f.options.Store)
	reader, err := next.Scan(t.Context(), nil)
	must(t, err)
	_, scanErr := testrows.ReadAll(reader)
	_, upsertErr := next.Upsert(t.Context(), f.reader(events, event("a", 2, "lost")), nil)
	for _, err := range []error{scanErr, upsertErr, next.Verify(t.Context())} {
		storetest.WantError(t, err, table.ErrMissingFile)
		wantErrorNaming(t, err, lost, "weir repair")
	}

	damage, err := next.Repair(t.Context())
	must(t, err)
	if len(damage.Files) != 1 || damage.Files[0].Path != lost || damage.Files[0].Rows != 1 {
		t.Errorf("the repair reports %+v", damage)
	}
	f.want(event("z", 1, "kept"))
	damage, err = f.Damage(t.Context())
	if damage != nil || err != nil {
		t.Errorf("after the repair there is still %+v, %v", damage, err)
	}
}
