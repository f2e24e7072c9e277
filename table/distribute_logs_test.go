package table_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weirlake/weir/table"
)

func TestAJobLooksThroughLogsAndFoldsThemIn(t *testing.T) {
	config := byID
	config.Type = table.MergeOnRead
	f := create(t, events, config, table.Options{ManualUpkeep: true})
	var rest []row
	for i := range 100 {
		rest = append(rest, event(fmt.Sprint("k", i), 10, "base"))
	}
	f.upsert(append(slices.Clone(rest),
		event("logged", 10, "base"), event("late", 10, "base"), event("gone", 10, "base"),
		event("back", 10, "base"), event("back older", 10, "base"))...)
	f.upsert(event("logged", 20, "log"), event("late", 20, "log"))
	f.delete(schemaOf(field("id", text)), row{"gone"}, row{"back"}, row{"back older"})

	input := []row{event("late", 15, "job"), event("back", 11, "job"), event("back older", 1, "job")}
	result, err := f.engine(1, events, input).distribute(&table.JobOptions{Buckets: 3}, nil)
	must(t, err)
	wantCounts(t, result, counts{inserted: 2, late: 1})
	f.want(append(rest, event("logged", 20, "log"), event("late", 20, "log"), input[1], input[2])...)
}
