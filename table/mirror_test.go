package table_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

const mirrorFolder = ".hoodie/iceberg"

// mirrorOutage is a store that can refuse the mirror's files.
type mirrorOutage struct {
	store.Store
	down atomic.Bool
}

func (s *mirrorOutage) Put(ctx context.Context, name string, data []byte) error {
	if s.down.Load() && strings.HasPrefix(name, mirrorFolder) {
		return fs.ErrPermission
	}
	return s.Store.Put(ctx, name, data)
}

// mirroredRows returns the row count that the mirror's newest version states.
func mirroredRows(t *testing.T, s store.Store) string {
	t.Helper()
	version, err := s.Get(t.Context(), mirrorFolder+"/metadata/version-hint.text")
	must(t, err)
	data, err := s.Get(t.Context(), mirrorFolder+"/metadata/v"+string(version)+".metadata.json")
	must(t, err)
	var metadata struct {
		Snapshots []struct{ Summary map[string]string }
	}
	must(t, json.Unmarshal(data, &metadata))
	return metadata.Snapshots[0].Summary["total-records"]
}

func TestACommitStandsWhileTheMirrorIsDown(t *testing.T) {
	ctx, s := t.Context(), &mirrorOutage{Store: store.NewMemory(nil)}
	rides, err := table.Create(ctx, "", rideSchema, table.Config{Key: []string{"id"}, Iceberg: true},
		&table.Options{Store: s, ManualUpkeep: true})
	must(t, err)
	defer func() { must(t, rides.Close()) }()
	add := func(id string) error {
		rows := ridesOf(`{"id":"` + id + `","ts":1}`)
		defer rows.Release()
		result, err := rides.Upsert(ctx, rows, nil)
		must(t, err)
		return result.MirrorError
	}
	if got := mirroredRows(t, s); got != "0" {
		t.Errorf("a new table's mirror has %s rows", got)
	}
	must(t, add("a"))

	s.down.Store(true)
	if err := add("b"); !errors.Is(err, fs.ErrPermission) || mirroredRows(t, s) != "1" {
		t.Errorf("a write without the mirror reported %v", err)
	}
	if cleaned, err := rides.Clean(ctx, &table.Retention{}); err == nil || cleaned.Files > 0 {
		t.Errorf("a clean took the mirror's files: %+v, %v", cleaned, err)
	}

	s.down.Store(false)
	must(t, add("c"))
	if got := mirroredRows(t, s); got != "3" {
		t.Errorf("the mirror has %s rows after it caught up", got)
	}

	must(t, rides.Alter(ctx, table.Alteration{Iceberg: new(false)}))
	must(t, add("d"))
	if left, err := s.Walk(ctx, mirrorFolder); err != nil || len(left) > 0 {
		t.Errorf("a mirror that was switched off left %v, %v", left, err)
	}
}

func TestACatalogThatCannotBeKeptMakesNoTable(t *testing.T) {
	for _, catalog := range []string{"glue://?table=lake.rides", "https://me:hunter2@127.0.0.1?table=lake.rides"} {
		s := store.NewMemory(nil)
		cfg := table.Config{Key: []string{"id"}, Catalog: catalog}
		_, err := table.Create(t.Context(), "", rideSchema, cfg, &table.Options{Store: s})
		stored, _ := s.Walk(t.Context(), "")
		if err == nil || strings.Contains(err.Error(), "hunter2") || len(stored) > 0 {
			t.Errorf("%s gave %v, and left %v", catalog, err, stored)
		}
	}
}
