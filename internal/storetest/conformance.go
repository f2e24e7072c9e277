package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/store"
)

// Connect returns another store on one location, as another process would get.
type Connect func() store.Store

// Conform checks the contract of store.Store. fresh gives an empty location.
func Conform(t *testing.T, fresh func(*testing.T) Connect) {
	for name, test := range map[string]func(*testing.T, Connect){
		"objects": objects, "racing creators": racingCreators, "odd names": oddNames, "bad names": badNames,
		"listings": listings, "long listing": longListing, "cancelled calls": cancelledCalls,
		"lock exclusion": lockExclusion, "lock waiting": lockWaiting,
		"uploads": uploads, "failed uploads": failedUploads, "ranges": ranges, "missing bytes": missingBytes,
		"staged uploads": stagedUploads, "revoked uploads": revokedUploads, "racing revokes": racingRevokes,
	} {
		t.Run(name, func(t *testing.T) { test(t, fresh(t)) })
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError fails the test unless err matches want.
func WantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// WantObject fails the test unless an object has this content.
func WantObject(t testing.TB, s store.Store, name string, want []byte) {
	t.Helper()
	got, err := s.Get(t.Context(), name)
	Must(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes that differ from the %d written", name, len(got), len(want))
	}
}

// Noise returns n bytes that depend only on n.
func Noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data) // never fails
	return data
}

// wantNames compares a listing, in which a directory's name ends in "/".
func wantNames(t *testing.T, list func(context.Context, string) ([]store.Entry, error), dir string, want ...string) {
	t.Helper()
	entries, err := list(t.Context(), dir)
	Must(t, err)
	var got []string
	for _, e := range entries {
		if e.Dir {
			e.Name += "/"
		}
		got = append(got, e.Name)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q lists %q, want %q", dir, got, want)
	}
}

func objects(t *testing.T, connect Connect) {
	s, ctx := connect(), t.Context()
	_, err := s.Get(ctx, "d/a")
	WantError(t, err, fs.ErrNotExist)
	for _, first := range []string{"", "first"} {
		Must(t, s.PutNew(ctx, "d/a", []byte(first)))
		for _, second := range []string{"", "second"} {
			WantError(t, s.PutNew(ctx, "d/a", []byte(second)), fs.ErrExist)
		}
		WantObject(t, connect(), "d/a", []byte(first))
		for _, next := range []string{"longer than before", "short", ""} {
			Must(t, s.Put(ctx, "d/a", []byte(next)))
			WantObject(t, s, "d/a", []byte(next))
		}
		for _, name := range []string{"d", "d/a/b"} {
			_, err = s.Get(ctx, name)
			WantError(t, err, fs.ErrNotExist)
		}
		Must(t, s.Delete(ctx, "d/a", "d/missing", "no/such/dir"))
		wantNames(t, s.Walk, "d")
	}
}

func racingCreators(t *testing.T, connect Connect) {
	stores := []store.Store{connect(), connect(), connect()}
	for round := range 10 {
		name := fmt.Sprintf("race/%d/file", round)
		outcomes := make([]error, 8)
		var racers sync.WaitGroup
		for i := range outcomes {
			racers.Go(func() { outcomes[i] = stores[i%len(stores)].PutNew(t.Context(), name, Noise(100+i)) })
		}
		racers.Wait()
		winner := slices.Index(outcomes, nil)
		if winner < 0 {
			t.Fatalf("nobody won: %v", outcomes)
		}
		WantObject(t, stores[0], name, Noise(100+winner))
		for _, err := range slices.Delete(outcomes, winner, winner+1) {
			WantError(t, err, fs.ErrExist)
		}
	}
}

func oddNames(t *testing.T, connect Connect) {
	s, ctx := connect(), t.Context()
	for _, odd := range []string{
		"p=a%2Fb", "100%", "New York", "a+b", "Zürich 東京 😀", "p=Inc..", "..a..b",
		"__0x41__", "a&b#c'<d>", "x.tmp", "x.attrs",
	} {
		name := path.Join("odd", odd, odd)
		Must(t, s.PutNew(ctx, name, []byte(odd)))
		WantObject(t, s, name, []byte(odd))
		wantNames(t, s.List, "odd", odd+"/")
		wantNames(t, s.List, "odd/"+odd, odd)
		wantNames(t, s.Walk, "odd", odd+"/"+odd)
		Must(t, s.Delete(ctx, name))
		Must(t, s.Delete(ctx, "odd/"+odd)) // a directory this shallow stays on disk
		wantNames(t, s.Walk, "odd")
	}
}

func everyCall(ctx context.Context, s store.Store, name string) []error {
	_, get := s.Get(ctx, name)
	_, list := s.List(ctx, name)
	_, walk := s.Walk(ctx, name)
	_, open := s.Open(ctx, name, 1)
	_, create := s.Create(ctx, name)
	_, lock := s.Lock(ctx, name)
	return []error{
		get, list, walk, open, create, lock, s.Put(ctx, name, nil), s.PutNew(ctx, name, nil), s.Delete(ctx, name),
	}
}

func badNames(t *testing.T, connect Connect) {
	s := connect()
	for _, name := range []string{"..", "../out", "a/../b", "/root", "a//b", "a/", ".", "\xff"} {
		for _, err := range everyCall(t.Context(), s, name) {
			WantError(t, err, fs.ErrInvalid)
		}
	}
	wantNames(t, s.Walk, "")
}

func cancelledCalls(t *testing.T, connect Connect) {
	s := connect()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, err := range everyCall(ctx, s, "a") {
		WantError(t, err, context.Canceled)
	}
	wantNames(t, s.List, "")
}

func listings(t *testing.T, connect Connect) {
	s, ctx := connect(), t.Context()
	for _, name := range []string{"t/York/b", "t/York-East/a", "t/York.txt", "t/.hidden", "t/x/y/z/deep", "t2/other"} {
		Must(t, s.Put(ctx, name, []byte("12345")))
	}
	wantNames(t, s.List, "t", ".hidden", "York/", "York-East/", "York.txt", "x/")
	wantNames(t, s.Walk, "t", ".hidden", "York-East/a", "York.txt", "York/b", "x/y/z/deep")
	wantNames(t, s.List, "missing")
	wantNames(t, s.List, "t/York.txt")
	entries, err := s.Walk(ctx, "")
	Must(t, err)
	if e := entries[len(entries)-1]; e.Name != "t2/other" || e.Size != 5 || time.Since(e.Modified).Abs() > time.Hour {
		t.Fatalf("the last object is %+v", e)
	}
	Must(t, s.Delete(ctx, "t/x/y/z/deep"))
	wantNames(t, s.List, "t/x")
}

func longListing(t *testing.T, connect Connect) {
	s := connect()
	names := make([]string, 1100)
	var puts errgroup.Group
	puts.SetLimit(16)
	for i := range names {
		names[i] = fmt.Sprintf("%04d", i)
		puts.Go(func() error { return s.Put(t.Context(), "long/York/"+names[i], nil) })
	}
	Must(t, puts.Wait())
	wantNames(t, s.List, "long/York", names...)
	Must(t, s.Put(t.Context(), "long/York-East/a", nil))
	all := []string{"York-East/a"}
	for i, name := range names {
		all, names[i] = append(all, "York/"+name), "long/York/"+name
	}
	wantNames(t, s.Walk, "long", all...)
	wantNames(t, s.List, "long", "York/", "York-East/")
	Must(t, s.Delete(t.Context(), names...))
	wantNames(t, s.Walk, "long", "York-East/a")
}

func lockExclusion(t *testing.T, connect Connect) {
	var holders atomic.Int32
	var writers errgroup.Group
	stores := []store.Store{connect(), connect(), connect()}
	for i := range 30 {
		writers.Go(func() error {
			lease, err := stores[i%len(stores)].Lock(t.Context(), "locks/table")
			if err != nil {
				return err
			}
			if holders.Add(1) > 1 {
				t.Error("two writers hold the lock")
			}
			time.Sleep(time.Millisecond)
			holders.Add(-1)
			return lease.Release(t.Context())
		})
	}
	Must(t, writers.Wait())
}

func lockWaiting(t *testing.T, connect Connect) {
	a, b, ctx := connect(), connect(), t.Context()
	first, err := a.Lock(ctx, "locks/table")
	Must(t, err)
	wantHeld := func() {
		for _, s := range []store.Store{a, b} {
			brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			_, err := s.Lock(brief, "locks/table")
			cancel()
			WantError(t, err, context.DeadlineExceeded)
		}
	}
	wantHeld()
	ended, cancel := context.WithCancel(ctx)
	cancel()
	Must(t, first.Release(ended))
	second, err := b.Lock(ctx, "locks/table")
	Must(t, err)
	Must(t, first.Release(ctx))
	wantHeld()
	Must(t, second.Release(ctx))
}
