package tombstone

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/stagetest"
	"github.com/weirlake/weir/write/internal/work"
)

// graveyard is a table's runs, and the time.
type graveyard struct {
	t     testing.TB
	env   *work.Env
	files []fileview.StateFile
	now   time.Time
	named int
	// probeValue is the ordering value of the rows that are looked up.
	probeValue byte
}

var digester = Digester{salts: []uint64{1}}

// keysOf spools the keys [lo, hi), all with one ordering value.
func (g *graveyard) keysOf(lo, hi int, value byte) *spill.Spool {
	keys := spill.NewSpool(g.env.Budget, nil)
	staging := new(spill.Staging).Begin(keys)
	for i := lo; i < hi; i++ {
		e := keyed.Entry{Hash: uint64(i) << 54, Key: fmt.Append(nil, i), Ordering: []byte{value}}
		e.AddTo(staging)
	}
	storetest.Must(g.t, staging.End())
	g.t.Cleanup(keys.Close)
	return keys
}

func (g *graveyard) bury(lo, hi int, value byte) {
	s, err := Open(g.t.Context(), g.env, g.files, g.now, time.Hour)
	storetest.Must(g.t, err)
	defer s.Close()
	additions := s.NewAdditions(nil)
	defer additions.Spool.Close()
	staging := new(spill.Staging).Begin(additions.Spool)
	add := func(k keyed.Spooled) { additions.Add(staging, digester, k) }
	storetest.Must(g.t, keyed.Each(g.keysOf(lo, hi, value), 0, keyed.Buckets, add))
	storetest.Must(g.t, staging.End())
	change, err := s.Write(g.t.Context(), additions, nil, func(context.Context) (fileview.StateFile, error) {
		g.named++
		return fileview.StateFile{Name: fmt.Sprint(g.named)}, nil
	})
	storetest.Must(g.t, err)
	retired := func(f fileview.StateFile) bool { return slices.Contains(change.Retired, f) }
	g.files = append(slices.DeleteFunc(g.files, retired), change.Added...)
}

// values counts the tombstones of keys [0, n) by their ordering value.
func (g *graveyard) values(n int) (map[byte]int, error) {
	s, err := Open(g.t.Context(), g.env, g.files, g.now, time.Hour)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	found, counts := spill.NewSpool(g.env.Budget, nil), map[byte]int{}
	defer found.Close()
	query := Query{Keys: g.keysOf(0, n, g.probeValue), Digester: digester}
	if err := s.Lookup(g.t.Context(), query, found); err != nil {
		return nil, err
	}
	return counts, keyed.Each(found, 0, keyed.Buckets, func(k keyed.Spooled) { counts[k.Ordering()[0]]++ })
}

func TestTheGreatestLiveTombstoneCountsAcrossRunsAndMerges(t *testing.T) {
	env := stagetest.Env(t, 1<<30)
	env.Store = storetest.Wrap(env.Store, storetest.Options{Remote: true})
	g := &graveyard{t: t, env: env, now: time.Unix(1_900_000_000, 0)}
	want := func(runs int, counts map[byte]int) {
		t.Helper()
		got, err := g.values(400_000)
		if err != nil || len(g.files) != runs || !reflect.DeepEqual(got, counts) {
			t.Fatalf("%d runs have %v, %v", len(g.files), got, err)
		}
	}
	g.bury(0, 150_000, 5)
	g.now = g.now.Add(40 * time.Minute)
	g.bury(0, 10, 7)
	g.bury(5, 20, 3)
	want(2, map[byte]int{7: 10, 5: 149_990})
	g.bury(100_000, 300_000, 4) // too large to merge in one step
	want(1, map[byte]int{7: 10, 5: 149_990, 4: 150_000})
	g.now = g.now.Add(40 * time.Minute)
	want(1, map[byte]int{7: 10, 4: 150_000})
}

// FuzzRun checks that a damaged run is an error, never another answer.
func FuzzRun(f *testing.F) {
	seed := &graveyard{t: f, env: stagetest.Env(f, 1<<30), now: time.Unix(1_900_000_000, 0)}
	seed.bury(0, 3, 5)
	whole, err := seed.env.Store.Get(f.Context(), seed.files[0].Path())
	storetest.Must(f, err)
	f.Add(whole)
	for at := range whole {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 1 << (at % 8)
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file := fileview.StateFile{Name: "run", Size: int64(len(data))}
		g := &graveyard{t: t, env: stagetest.Env(t, 1<<30), now: seed.now, files: []fileview.StateFile{file}}
		storetest.Must(t, g.env.Store.Put(t.Context(), file.Path(), data))
		got, err := g.values(3)
		if (err == nil) != bytes.Equal(data, whole) || (err == nil && got[5] != 3) {
			t.Fatalf("%v, %v", got, err)
		}
	})
}

func TestRowsAboveARunReadNoneOfIt(t *testing.T) {
	g := &graveyard{t: t, env: stagetest.Env(t, 1<<30), now: time.Unix(1_900_000_000, 0)}
	g.bury(0, 20_000, 5)
	g.bury(0, 10, 7)
	large := g.files[0].Path()
	data, err := g.env.Store.Get(t.Context(), large)
	storetest.Must(t, err)
	clear(data[:len(data)-4096]) // so that reading one of its pages is an error
	storetest.Must(t, g.env.Store.Put(t.Context(), large, data))

	for value, want := range map[byte]int{8: 0, 7: 10, 6: 10} {
		g.probeValue = value
		got, err := g.values(20_000)
		if err != nil || got[7] != want {
			t.Errorf("rows at %d find %v, %v", value, got, err)
		}
	}
	g.probeValue = 5
	if _, err := g.values(20_000); !errors.Is(err, errDamaged) {
		t.Errorf("rows at the run's greatest value gave %v", err)
	}
}
