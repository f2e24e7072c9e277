package engine

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

func TestEachEnginesWriteGetsItsOwnTimeToLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory(nil)
		table := create(t, s, 6, eager)
		abandon(t, s, rows{"g1": "ghost"})
		theirs := timeline.FormatTime(time.Now().UTC().Add(time.Second))
		for _, name := range []string{theirs + ".commit.requested", theirs + ".inflight", ".heartbeat/" + theirs} {
			must(t, s.Put(ctx, ".hoodie/"+name, nil))
		}
		for _, step := range []struct {
			wait time.Duration
			want int
		}{{119 * time.Second, 0}, {2 * time.Second, 1}, {478 * time.Second, 0}, {2 * time.Second, 1}} {
			time.Sleep(step.wait)
			dead, err := table.Rollback(ctx)
			must(t, err)
			if len(dead) != step.want {
				t.Errorf("at %s the rollback took %v", time.Now().Format(time.TimeOnly), dead)
			}
		}
	})
}

func onDisk(t *testing.T) (store.Store, string) {
	dir := t.TempDir()
	s, err := store.Open(ctx, dir)
	must(t, err)
	return s, dir
}

func TestARollbackRemovesAFileThatWasBeingWritten(t *testing.T) {
	s, dir := onDisk(t)
	table := create(t, s, 9, eager)
	process := storetest.Wrap(s, storetest.Options{})
	err := open(t, process, eager).Write(ctx, nil, func(ctx context.Context, x *Txn) error {
		files, err := x.Mark(ctx, []fileview.Target{{Partition: "a", ID: "f"}})
		must(t, err)
		upload, err := s.Create(ctx, files[0].Path())
		must(t, err)
		t.Cleanup(upload.Abort)
		_, err = upload.Write(make([]byte, 1<<20))
		must(t, err)
		process.Crash()
		return storetest.ErrCrashed
	})
	storetest.WantError(t, err, storetest.ErrCrashed)
	unfinished := func() []string {
		names, err := filepath.Glob(filepath.Join(dir, "a", "*.tmp"))
		must(t, err)
		return names
	}
	if len(unfinished()) != 1 {
		t.Fatalf("the crash left %v", unfinished())
	}
	silentSince := time.Now().Add(-3 * time.Minute)
	for _, name := range objects(t, s, ".hoodie/") {
		_ = os.Chtimes(filepath.Join(dir, name), silentSince, silentSince) // a heartbeat may be gone by now
	}
	dead, err := table.Rollback(ctx)
	must(t, err)
	if len(dead) != 1 || len(unfinished()) > 0 {
		t.Errorf("the rollback of %v left %v", dead, unfinished())
	}
}

func TestACleanRemovesAnEmptiedPartition(t *testing.T) {
	s, dir := onDisk(t)
	table := create(t, s, 9, eager)
	upsert(t, table, rows{"a1": "1", "b1": "1"})
	dropPartition(t, table, "b")
	must(t, table.Close())
	_, err := table.Clean(ctx, &Retention{})
	must(t, err)
	_, err = os.Stat(filepath.Join(dir, "b"))
	storetest.WantError(t, err, fs.ErrNotExist)
	upsert(t, table, rows{"b2": "back"})
	wantRows(t, s, rows{"a1": "1", "b2": "back"})
}

// A writer fills the partition again before each of the cleaner's calls in turn.
func TestAPartitionThatIsFilledDuringItsRemovalStays(t *testing.T) {
	for n, fired := 0, true; fired; n++ {
		synctest.Test(t, func(t *testing.T) {
			s := store.NewMemory(nil)
			table := create(t, s, 9, eager)
			upsert(t, table, rows{"b1": "1"})
			dropPartition(t, table, "b")
			must(t, table.Close())
			process := storetest.Wrap(s, storetest.Options{})
			cleaner := open(t, process, eager)
			fired = false
			process.Reset()
			process.SetHook(func(c storetest.Call) storetest.Fault {
				if c.N == n {
					fired = true
					process.ExpireLeases()
					upsert(t, table, rows{"b2": "back"})
				}
				return storetest.None
			})
			_, err := cleaner.Clean(ctx, &Retention{})
			must(t, err)
			if fired {
				wantRows(t, s, rows{"b2": "back"})
			}
		})
	}
}

func TestAWriteFromBeforeAPartitionsRemovalPutsItBack(t *testing.T) {
	s := store.NewMemory(nil)
	table := create(t, s, 9, eager)
	upsert(t, table, rows{"b1": "1"})
	stale := snapshot(t, table)
	dropPartition(t, table, "b")
	must(t, table.Close())
	_, err := table.Clean(ctx, &Retention{})
	must(t, err)
	must(t, table.Write(ctx, stale, func(ctx context.Context, x *Txn) error {
		files, err := x.Mark(ctx, []fileview.Target{{Partition: "b", ID: "new"}})
		must(t, err)
		must(t, s.Put(ctx, files[0].Path(), []byte(`{"b2":"2"}`)))
		return x.Commit(ctx, Change{Written: []fileview.Written{{File: files[0]}}})
	}))
	wantRows(t, s, rows{"b2": "2"})
}

// fullDisk takes no object until a base file has been deleted.
type fullDisk struct {
	store.Store
	full atomic.Bool
}

func (d *fullDisk) Put(c context.Context, name string, data []byte) error {
	if d.full.Load() {
		return syscall.ENOSPC
	}
	return d.Store.Put(c, name, data)
}

func (d *fullDisk) PutNew(c context.Context, name string, data []byte) error {
	if d.full.Load() {
		return syscall.ENOSPC
	}
	return d.Store.PutNew(c, name, data)
}

func (d *fullDisk) Delete(c context.Context, names ...string) error {
	if len(names) > 0 && strings.HasSuffix(names[0], ".parquet") {
		d.full.Store(false)
	}
	return d.Store.Delete(c, names...)
}

func TestACleanFreesAFullDisk(t *testing.T) {
	disk := &fullDisk{Store: store.NewMemory(nil)}
	table := create(t, disk, 9, eager)
	first := upsert(t, table, rows{"a1": "first"})
	churn(t, table, 3)
	disk.full.Store(true)
	deleted, err := table.Clean(ctx, &Retention{})
	must(t, err)
	if len(deleted) != 3 || dataFiles(t, disk) != 1 {
		t.Errorf("the clean deleted %d files and left %d", len(deleted), dataFiles(t, disk))
	}
	_, err = snapshot(t, table).AsOf(ctx, first)
	storetest.WantError(t, err, ErrGone)
	wantRows(t, disk, rows{"a1": "3"})
}
