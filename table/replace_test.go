package table_test

import (
	"reflect"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

var byIDInV = table.Config{Key: []string{"id"}, OrderBy: []string{"ts"}, PartitionBy: []string{"v"}}

func (f *fixture) streams(rows ...row) []array.RecordReader {
	return []array.RecordReader{f.reader(f.Schema(), rows...)}
}

func TestOverwritesAndDrops(t *testing.T) {
	f := create(t, events, byIDInV, table.Options{})
	f.upsert(event("a", 5, "p"), event("b", 5, "p"), event("c", 5, "q"), event("d", 5, "q"), event("e", 5, "qq"))

	_, err := f.OverwritePartitions(t.Context(), f.streams(event("a", 1, "p"), event("c", 6, "p")), nil)
	must(t, err)
	f.want(event("a", 1, "p"), event("c", 6, "p"), event("d", 5, "q"), event("e", 5, "qq"))

	_, err = f.DropPartitions(t.Context(), []string{"v=q", "v=missing"}, nil)
	wantErrorNaming(t, err, `"v=missing"`)
	_, err = f.DropPartitions(t.Context(), []string{"v=q"}, nil)
	must(t, err)
	f.want(event("a", 1, "p"), event("c", 6, "p"), event("e", 5, "qq"))

	_, err = f.Overwrite(t.Context(), f.streams(event("z", 1, "r"), event("z", 2, "r")), nil)
	must(t, err)
	f.want(event("z", 2, "r"))
	_, err = f.Overwrite(t.Context(), nil, nil)
	must(t, err)
	f.want()
}

func TestCompactionKeepsRowsAndTheirCommitTimes(t *testing.T) {
	f := create(t, events, byIDInV, table.Options{})
	for _, r := range []row{event("a", 1, "p"), event("b", 1, "p"), event("c", 1, "p"), event("d", 1, "q")} {
		_, err := f.Insert(t.Context(), f.streams(r), nil)
		must(t, err)
	}
	carried := &table.ScanOptions{Columns: []string{"_hoodie_commit_time", "_hoodie_commit_seqno", "id", "v"}}
	before := f.scan(carried)
	for _, want := range [][2]int{{3, 1}, {0, 0}} {
		result, err := f.Compact(t.Context(), nil)
		must(t, err)
		diff := testrows.DiffSets(f.scan(carried), before)
		if diff != "" || [2]int{result.Replaced, result.Files} != want {
			t.Fatalf("replaced %d files by %d; %s", result.Replaced, result.Files, diff)
		}
	}
}

func TestADryRunPlansAndWritesNothing(t *testing.T) {
	f := create(t, events, byIDInV, table.Options{})
	f.upsert(event("a", 1, "p"), event("b", 1, "untouched"))
	before := f.baseFiles()
	rows := f.reader(events, event("a", 2, "p"), event("n", 1, "q"))
	result, err := f.Upsert(t.Context(), rows, &table.WriteOptions{DryRun: true})
	must(t, err)
	wantCounts(t, result, counts{inserted: 1, updated: 1})
	if p := result.Plan; len(p) != 2 || p[0].Bytes != int64(len(before[p[0].Replaces])) || p[1].Partition != "v=q" {
		t.Fatalf("the plan is %+v", p)
	}
	if !reflect.DeepEqual(before, f.baseFiles()) || result.Instant != "" {
		t.Fatal("the dry run wrote")
	}
}
