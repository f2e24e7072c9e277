package structs_test

import (
	"errors"
	"maps"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/weirlake/weir/ingest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

// fussy refuses to be stored if it is negative, and panics if it is 13.
type fussy int

func (f fussy) MarshalText() ([]byte, error) {
	if f == 13 {
		panic("unlucky")
	}
	if f < 0 {
		return nil, errors.New("negative")
	}
	return []byte{'0' + byte(f)}, nil
}

func (f *fussy) UnmarshalText(text []byte) error {
	*f = fussy(text[0] - '0')
	return nil
}

type event struct {
	key
	Version int
	Parts   []map[string]*fussy
}

func TestWriterMatchesAModel(t *testing.T) {
	for _, orderBy := range [][]string{nil, {"Version"}} {
		tbl := create[event](t, orderBy...)
		w, err := structs.NewWriter[event](t.Context(), tbl, &ingest.Options{FlushBytes: 4 << 10})
		must(t, err)
		models := make([]map[int]event, 4)
		var callers sync.WaitGroup
		for caller := range models {
			callers.Go(func() { models[caller] = play(t, w, caller, orderBy != nil) })
		}
		callers.Wait()
		must(t, w.Close(t.Context()))

		got, want := map[int]event{}, map[int]event{}
		for row, err := range structs.Scan[event](t.Context(), tbl, nil) {
			must(t, err)
			got[row.ID] = row
		}
		for _, model := range models {
			maps.Copy(want, model)
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("ordered by %v:\ngot  %v\nwant %v", orderBy, got, want)
		}
	}
}

// play sends random calls for one caller's keys, and returns the rows that they should leave.
func play(t *testing.T, w *structs.Writer[event], caller int, ordered bool) map[int]event {
	rng, model := testrows.Rand(uint64(caller)), map[int]event{}
	for range 300 {
		id, part := 100*caller+rng.IntN(20), fussy(rng.IntN(9))
		row := event{key{id}, 1 + rng.IntN(50), []map[string]*fussy{nil, {"a": nil, "b": &part}}}
		var err error
		switch rng.IntN(6) {
		case 0:
			_, err = w.Delete(t.Context(), event{key: key{id}})
			delete(model, id)
		case 1:
			// The second row fails halfway, and must leave no trace of either.
			broken := event{key{id}, 99, []map[string]*fussy{{"a": &part, "b": new([]fussy{-1, 13}[part%2])}}}
			_, refused := w.Upsert(t.Context(), row, broken)
			if bad, ok := errors.AsType[*table.RowError](refused); !ok || bad.Row != 1 {
				t.Errorf("a row that cannot be converted gave %v", refused)
			}
		default:
			_, err = w.Upsert(t.Context(), row)
			if !ordered || row.Version >= model[id].Version {
				model[id] = row
			}
		}
		if err != nil {
			t.Error(err)
		}
	}
	return model
}

func TestWriterReturnsABadRowToItsOwnCall(t *testing.T) {
	type row struct {
		ID string `arrow:"id"`
		N  int
	}
	tbl := create[row](t)
	var refused []row
	w, err := structs.NewWriter[row](t.Context(), tbl, &ingest.Options{
		FlushInterval: time.Hour,
		OnBadRow: func(bad ingest.BadRow) (err error) {
			refused, err = structs.FromBatch[row](bad.Values)
			return err
		},
	})
	must(t, err)
	good, err := w.Upsert(t.Context(), row{"a", 1})
	must(t, err)
	mixed, err := w.Upsert(t.Context(), row{"b", 2}, row{"", 3})
	must(t, err)
	must(t, w.Close(t.Context()))

	must(t, good.Wait(t.Context()))
	wantError(t, mixed.Wait(t.Context()), `1 row was not committed: column "id", row 1`)
	if !reflect.DeepEqual(refused, []row{{"", 3}}) {
		t.Errorf("the handler got %v", refused)
	}
	_, err = structs.NewWriter[struct{ N int }](t.Context(), tbl, nil)
	wantError(t, err, `"id"`)
}

func TestWriterAppendsToATableWithoutAKey(t *testing.T) {
	tbl, err := structs.Open[key](t.Context(), t.TempDir(), table.Config{Keyless: true}, nil)
	must(t, err)
	defer func() { must(t, tbl.Close()) }()
	w, err := structs.NewWriter[key](t.Context(), tbl, nil)
	must(t, err)
	_, err = w.Upsert(t.Context(), key{1}, key{1})
	must(t, err)
	if _, err := w.Delete(t.Context(), key{1}); !errors.Is(err, ingest.ErrNoKey) {
		t.Errorf("a delete gave %v", err)
	}
	must(t, w.Close(t.Context()))
	got, err := collect(structs.Scan[key](t.Context(), tbl, nil))
	if err != nil || !reflect.DeepEqual(got, []key{{1}, {1}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWriterRefusesADeleteThatCannotFindItsPartition(t *testing.T) {
	type visit struct {
		ID int
		At time.Time
	}
	config := table.Config{
		Key: []string{"id"}, OrderBy: []string{"at"}, PartitionBy: []string{"day(at)"}, KeysPerPartition: true,
	}
	tbl, err := structs.Open[visit](t.Context(), t.TempDir(), config, nil)
	must(t, err)
	defer func() { must(t, tbl.Close()) }()
	w, err := structs.NewWriter[visit](t.Context(), tbl, nil)
	must(t, err)
	stored := visit{ID: 1, At: time.Unix(1e9, 0)}
	_, err = w.Write(t.Context(), structs.Change[visit]{Upserts: []visit{stored}, Deletes: []visit{stored}})
	must(t, err)
	_, err = w.Delete(t.Context(), visit{ID: 1})
	must(t, w.Close(t.Context()))
	wantError(t, err, "a delete needs this field")
}
