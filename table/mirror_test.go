package table_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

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

// mirrored returns a table with a mirror, and a function that upserts a row and returns the MirrorError.
func mirrored(t *testing.T, s store.Store) (*table.Table, func(id string, opts *table.WriteOptions) error) {
	t.Helper()
	rides, err := table.Create(t.Context(), "", rideSchema, table.Config{Key: []string{"id"}, Iceberg: true},
		&table.Options{Store: s, ManualUpkeep: true})
	must(t, err)
	t.Cleanup(func() { must(t, rides.Close()) })
	return rides, func(id string, opts *table.WriteOptions) error {
		rows := ridesOf(`{"id":"` + id + `","ts":1}`)
		defer rows.Release()
		result, err := rides.Upsert(t.Context(), rows, opts)
		if err != nil {
			t.Error(err)
			return nil
		}
		return result.MirrorError
	}
}

func TestACommitStandsWhileTheMirrorIsDown(t *testing.T) {
	ctx, s := t.Context(), &mirrorOutage{Store: store.NewMemory(nil)}
	rides, add := mirrored(t, s)
	if got := mirroredRows(t, s); got != "0" {
		t.Errorf("a new table's mirror has %s rows", got)
	}
	must(t, add("a", nil))

	s.down.Store(true)
	if err := add("b", nil); !errors.Is(err, fs.ErrPermission) || mirroredRows(t, s) != "1" {
		t.Errorf("a write without the mirror reported %v", err)
	}
	if cleaned, err := rides.Clean(ctx, &table.Retention{}); err == nil || cleaned.Files > 0 {
		t.Errorf("a clean took the mirror's files: %+v, %v", cleaned, err)
	}

	s.down.Store(false)
	must(t, add("c", nil))
	if got := mirroredRows(t, s); got != "3" {
		t.Errorf("the mirror has %s rows after it caught up", got)
	}

	must(t, rides.Alter(ctx, table.Alteration{Iceberg: new(false)}))
	must(t, add("d", nil))
	if left, err := s.Walk(ctx, mirrorFolder); err != nil || len(left) > 0 {
		t.Errorf("a mirror that was switched off left %v, %v", left, err)
	}
}

func TestAReplayCatchesTheMirrorUp(t *testing.T) {
	s := &mirrorOutage{Store: store.NewMemory(nil)}
	_, add := mirrored(t, s)
	once := &table.WriteOptions{Checkpoint: &table.Checkpoint{Name: "feed", To: "1"}}
	s.down.Store(true)
	for range 2 {
		if err := add("a", once); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("a write without the mirror reported %v", err)
		}
	}
	s.down.Store(false)
	must(t, add("a", once))
	if got := mirroredRows(t, s); got != "1" {
		t.Errorf("the mirror has %s rows after the replay", got)
	}
}

func TestTheMirrorFollowsARestore(t *testing.T) {
	s := store.NewMemory(nil)
	rides, add := mirrored(t, s)
	must(t, add("a", nil))
	saved, err := rides.Savepoint(t.Context(), "", "")
	must(t, err)
	must(t, add("b", nil))
	_, err = rides.Restore(t.Context(), saved)
	must(t, err)
	if got := mirroredRows(t, s); got != "1" {
		t.Errorf("the mirror has %s rows after the restore", got)
	}
}

// That lets a clean make room on a full disk.
func TestACleanWritesNothingToAMirrorThatIsUpToDate(t *testing.T) {
	s := &mirrorOutage{Store: store.NewMemory(nil)}
	rides, add := mirrored(t, s)
	for range 3 {
		must(t, add("a", nil))
	}
	s.down.Store(true)
	cleaned, err := rides.Clean(t.Context(), &table.Retention{})
	if err != nil || cleaned.Files == 0 {
		t.Errorf("the clean gave %+v, %v", cleaned, err)
	}
}

// manifestReads counts the reads of manifests and their lists.
type manifestReads struct {
	store.Store
	count atomic.Int64
}

func (s *manifestReads) Get(ctx context.Context, name string) ([]byte, error) {
	if strings.HasPrefix(name, mirrorFolder+"/manifests") {
		s.count.Add(1)
	}
	return s.Store.Get(ctx, name)
}

// A commit that compared the mirror with the table would read its manifests twice.
func TestACommitEditsTheMirrorWhateverUpkeepCameBefore(t *testing.T) {
	s := &manifestReads{Store: store.NewMemory(nil)}
	rides, add := mirrored(t, s)
	must(t, add("a", nil))
	for n := range 45 {
		if n%5 == 0 {
			_, err := rides.Clean(t.Context(), &table.Retention{Commits: 1})
			must(t, err)
			_, err = rides.Archive(t.Context())
			must(t, err)
		}
		s.count.Store(0)
		must(t, add("a", nil))
		if reads := s.count.Load(); reads != 2 {
			t.Errorf("commit %d made %d reads, for one list and one manifest", n, reads)
		}
	}
	versions, err := s.List(t.Context(), mirrorFolder+"/metadata")
	if err != nil || len(versions) > 20 {
		t.Errorf("%d metadata files are left to list, %v", len(versions), err)
	}
}

// hintWatch fails the test if the version hint ever falls.
type hintWatch struct {
	store.Store
	t      *testing.T
	mu     sync.Mutex
	newest int
}

func (s *hintWatch) Put(ctx context.Context, name string, data []byte) error {
	if strings.HasSuffix(name, "version-hint.text") {
		time.Sleep(rand.N(4 * time.Millisecond)) // lets a rival overtake, if it can
		s.mu.Lock()
		defer s.mu.Unlock()
		version, _ := strconv.Atoi(string(data))
		if version < s.newest {
			s.t.Errorf("the hint fell from %d to %d", s.newest, version)
		}
		s.newest = version
	}
	return s.Store.Put(ctx, name, data)
}

func TestUpkeepBesideAWriterNeverMovesTheMirrorBack(t *testing.T) {
	s := &hintWatch{Store: store.NewMemory(nil), t: t}
	rides, add := mirrored(t, s)
	var upkeep sync.WaitGroup
	for range 3 {
		upkeep.Go(func() {
			for range 30 {
				_, syncErr := rides.SyncMirror(t.Context())
				_, cleanErr := rides.Clean(t.Context(), nil)
				if err := errors.Join(syncErr, cleanErr); err != nil {
					t.Error(err)
				}
			}
		})
	}
	defer upkeep.Wait()
	for n := 1; n <= 30; n++ {
		must(t, add(strconv.Itoa(n), nil))
		if got := mirroredRows(t, s); got != strconv.Itoa(n) {
			t.Errorf("the mirror has %s rows after write %d", got, n)
		}
	}
}

func TestMergeOnReadAndTheMirrorExcludeEachOther(t *testing.T) {
	ctx := t.Context()
	refused := func(what string, err error) {
		if !errors.Is(err, table.ErrUnsupported) {
			t.Errorf("%s gave %v", what, err)
		}
	}
	withMirror, _ := mirrored(t, store.NewMemory(nil))
	refused("converting", withMirror.Alter(ctx, table.Alteration{Type: table.MergeOnRead}))

	options := &table.Options{Store: store.NewMemory(nil)}
	cfg := table.Config{Key: []string{"id"}, Type: table.MergeOnRead, Iceberg: true}
	_, err := table.Create(ctx, "", rideSchema, cfg, options)
	refused("creating", err)

	cfg.Iceberg = false
	withLogs, err := table.Create(ctx, "", rideSchema, cfg, options)
	must(t, err)
	refused("switching on", withLogs.Alter(ctx, table.Alteration{Iceberg: new(true)}))
	must(t, withLogs.Close())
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
