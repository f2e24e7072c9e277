package table_test

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/table"
)

var deleteMissing = &table.WriteOptions{DeleteMissing: true}

func TestDeleteMissingAgainstAModel(t *testing.T) {
	keysOnly := schemaOf(field("id", text))
	f := create(t, events, byIDInV, table.Options{})
	rng, model := testrows.Rand(1), map[string]row{}
	for range 25 {
		var rows, unchanged, want []row
		for i := range 40 {
			id := fmt.Sprint(i)
			stored, isStored := model[id]
			switch fresh := event(id, rng.IntN(10), fmt.Sprint("p", rng.IntN(3))); rng.IntN(4) {
			case 0:
				delete(model, id)
			case 1:
				unchanged = append(unchanged, row{id})
			default:
				rows = append(rows, fresh)
				if !isStored || fresh[1].(int64) >= stored[1].(int64) {
					model[id] = fresh
				}
			}
		}
		options := &table.WriteOptions{DeleteMissing: true}
		options.Unchanged = []array.RecordReader{f.reader(keysOnly, unchanged...)}
		_, err := f.Upsert(t.Context(), f.reader(events, rows...), options)
		must(t, err)
		for _, r := range model {
			want = append(want, r)
		}
		f.want(want...)
	}
}

func TestDeleteMissingRewritesOnlyTheFilesThatChange(t *testing.T) {
	f := create(t, events, byIDInV, table.Options{})
	same, kept, changed := event("a", 1, "same"), event("b", 1, "loses a row"), event("d", 2, "changes")
	f.upsert(same, kept, event("c", 1, "loses a row"), event("d", 1, "changes"), event("e", 1, "goes"))

	result, err := f.Upsert(t.Context(), f.reader(events, same, kept, changed), deleteMissing)
	must(t, err)
	f.want(same, kept, changed)
	if result.Deleted != 2 || result.Files+result.Replaced != 3 {
		t.Errorf("deleted %d rows, in %d files", result.Deleted, result.Files+result.Replaced)
	}

	result, err = f.Upsert(t.Context(), f.reader(events, same, kept, changed), deleteMissing)
	must(t, err)
	if result.Instant != "" {
		t.Errorf("the same rows again made a commit of %d files", result.Files)
	}
}

func TestDeleteMissingRefusesWhatWouldDeleteByAccident(t *testing.T) {
	f := create(t, events, byID, table.Options{})
	a, b := event("a", 1, "x"), event("b", 1, "y")
	f.upsert(a, b)

	_, err := f.Upsert(t.Context(), f.reader(events), deleteMissing)
	storetest.WantError(t, err, table.ErrBadInput)
	_, err = f.Delete(t.Context(), f.reader(events, a), deleteMissing)
	wantErrorNaming(t, err, "upserts only")
	skipping := &table.WriteOptions{DeleteMissing: true, OnBadRow: func(*table.RowError) error { return nil }}
	_, err = f.Upsert(t.Context(), f.reader(events, a, row{"b", nil, "y"}), skipping)
	wantErrorNaming(t, err, "bad rows")
	f.want(a, b)
}

func TestDeleteMissingAfterARivalsCommit(t *testing.T) {
	f := create(t, events, byIDInV, table.Options{})
	a := event("a", 1, "p")
	f.upsert(a, event("b", 1, "q"))
	// The input's row equals the one that was stored when the write began, and wins the tie.
	_, err := f.overtaken(func() { f.upsert(event("a", 1, "r")) }, deleteMissing, a)
	must(t, err)
	f.want(a)
}
