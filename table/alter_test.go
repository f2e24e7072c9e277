package table_test

import (
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

var eventsInZones = schemaOf(field("id", text), field("ts", int64s), field("zone", text))

func keysPerZone() table.Config {
	return table.Config{Key: byID.Key, OrderBy: byID.OrderBy, PartitionBy: []string{"zone"}, KeysPerPartition: true}
}

func TestAlteredRetentionReachesAnOpenTable(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	other := f.rival(f.options.Store)
	for ts := range 4 {
		f.upsert(event("a", ts, "v"))
	}
	change := table.Alteration{Retention: &table.Retention{Commits: 1}, TombstoneExpiry: time.Hour}
	must(t, other.Alter(t.Context(), change))
	cleaned, err := f.Clean(t.Context(), nil)
	must(t, err)
	if cleaned.Files == 0 || f.Config().TombstoneExpiry != time.Hour {
		t.Fatalf("cleaned %+v under %+v", cleaned, f.Config())
	}
}

func TestKeysBecomeTableWideOnlyWhenUnique(t *testing.T) {
	f := create(t, eventsInZones, keysPerZone(), table.Options{})
	f.upsert(event("a", 1, "north"), event("a", 1, "south"))
	widen := table.Alteration{KeysPerPartition: new(false)}
	wantErrorNaming(t, f.Alter(t.Context(), widen), `duplicate key "a"`)

	f.delete(eventsInZones, event("a", 1, "south"))
	must(t, f.Alter(t.Context(), widen))
	f.upsert(event("a", 2, "east"))
	f.want(event("a", 2, "east"))
	if got := f.Config().SparkIndex; got != "GLOBAL_SIMPLE" {
		t.Errorf("Spark is told to use %q", got)
	}

	must(t, f.Alter(t.Context(), table.Alteration{KeysPerPartition: new(true)}))
	f.upsert(event("a", 3, "west"))
	f.want(event("a", 2, "east"), event("a", 3, "west"))
}

func TestAlteredMergeRule(t *testing.T) {
	for _, version := range []int{6, 8, 9} {
		f := create(t, events, table.Config{Key: byID.Key, OrderBy: byID.OrderBy, Version: version}, table.Options{})
		f.upsert(event("a", 5, "m"))
		must(t, f.Alter(t.Context(), table.Alteration{OrderBy: []string{}}))
		f.upsert(event("a", 1, "m"))
		f.want(event("a", 1, "m"))

		must(t, f.Alter(t.Context(), table.Alteration{OrderBy: []string{"v"}}))
		wantCounts(t, f.upsert(event("a", 9, "a")), counts{late: 1})
		wantCounts(t, f.upsert(event("a", 0, "z")), counts{updated: 1})
	}
}

func TestABadAlterationChangesNothing(t *testing.T) {
	f := create(t, eventsInZones, keysPerZone(), table.Options{})
	before := f.Config()
	for want, change := range map[string]table.Alteration{
		"missing":      {OrderBy: []string{"missing"}},
		"negative":     {Retention: &table.Retention{Commits: -1}},
		"GLOBAL_BLOOM": {SparkIndex: "GLOBAL_BLOOM"},
	} {
		change.TombstoneExpiry = time.Hour
		wantErrorNaming(t, f.Alter(t.Context(), change), want)
	}
	if after := f.rival(f.options.Store).Config(); !reflect.DeepEqual(after, before) {
		t.Fatalf("the settings became %+v", after)
	}
}

// alterDuringWrite makes a change when the write has stored its first file, and returns the write's error.
func alterDuringWrite(t *testing.T, change table.Alteration, incoming row) (*fixture, error) {
	disk := store.NewMemory(nil)
	watched := storetest.Wrap(disk, storetest.Options{})
	f := create(t, eventsInZones, keysPerZone(), table.Options{Store: watched})
	f.upsert(event("a", 1, "north"))
	other := f.rival(disk)
	alter := sync.OnceValue(func() error { return other.Alter(t.Context(), change) })
	watched.SetHook(func(c storetest.Call) storetest.Fault {
		if c.Op == storetest.Commit {
			_ = alter() // checked below
		}
		return storetest.None
	})
	_, err := f.Upsert(t.Context(), f.reader(eventsInZones, incoming), nil)
	must(t, alter())
	return f, err
}

func TestAWriteOutlivesAnAlteredRetention(t *testing.T) {
	f, err := alterDuringWrite(t, table.Alteration{Retention: &table.Retention{Commits: 5}}, event("a", 2, "north"))
	must(t, err)
	f.want(event("a", 2, "north"))
}

func TestAWriteNeverCommitsUnderAnOldKeyScope(t *testing.T) {
	f, err := alterDuringWrite(t, table.Alteration{KeysPerPartition: new(false)}, event("a", 2, "south"))
	if err == nil {
		f.want(event("a", 2, "south"))
	} else {
		f.want(event("a", 1, "north"))
	}
}
