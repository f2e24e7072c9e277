package storetest

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"math/rand/v2"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/store"
)

// Large is a size that an object store sends in three parts.
const Large = 11 << 20

// Stored writes an object and opens it for the rest of the test.
func Stored(t testing.TB, s store.Store, name string, data []byte) store.File {
	t.Helper()
	Must(t, s.Put(t.Context(), name, data))
	f, err := s.Open(t.Context(), name, int64(len(data)))
	Must(t, err)
	t.Cleanup(func() { Must(t, f.Close()) })
	return f
}

func uploads(t *testing.T, connect Connect) {
	s, random := connect(), rand.New(rand.NewPCG(1, 2))
	source := Noise(3 << 20)
	from := Stored(t, s, "source", source)
	for _, size := range []int{0, 1, 5 << 20, 10 << 20, Large} {
		u, err := s.Create(t.Context(), "up/load")
		Must(t, err)
		var want []byte
		for len(want) < size {
			n := min(size-len(want), random.IntN(3<<random.IntN(21)))
			at := random.IntN(len(source) - n)
			if random.IntN(2) == 0 {
				_, err = u.Write(source[at : at+n])
			} else {
				err = u.Copy(from, store.Range{Offset: int64(at), Length: int64(n)})
			}
			Must(t, err)
			want = append(want, source[at:at+n]...)
		}
		wantNames(t, s.Walk, "up")
		Must(t, u.Commit())
		u.Abort()
		WantObject(t, s, "up/load", want)
		Must(t, s.Delete(t.Context(), "up/load"))
	}
}

func failedUploads(t *testing.T, connect Connect) {
	s := connect()
	from := Stored(t, s, "up/load", []byte("old"))
	for _, size := range []int{10, Large} {
		for how, spoil := range map[string]func(store.Upload, context.CancelFunc){
			"abort":      func(u store.Upload, _ context.CancelFunc) { u.Abort() },
			"cancel":     func(_ store.Upload, cancel context.CancelFunc) { cancel() },
			"short copy": func(u store.Upload, _ context.CancelFunc) { _ = u.Copy(from, store.Range{Length: 1 << 20}) },
		} {
			ctx, cancel := context.WithCancel(t.Context())
			u, err := s.Create(ctx, "up/load")
			Must(t, err)
			_, err = u.Write(make([]byte, size))
			Must(t, err)
			spoil(u, cancel)
			if u.Commit() == nil {
				t.Fatalf("%d bytes were committed after %s", size, how)
			}
			cancel()
			WantObject(t, s, "up/load", []byte("old"))
			wantNames(t, s.Walk, "up", "load")
		}
	}
}

func ranges(t *testing.T, connect Connect) {
	data := Noise(6 << 20)
	f := Stored(t, connect(), "file", data)
	var readers errgroup.Group
	for seed := range uint64(4) {
		readers.Go(func() error { return readAtRandom(t, f, data, rand.New(rand.NewPCG(seed, 0))) })
	}
	Must(t, readers.Wait())

	size := int64(len(data))
	for offset, want := range map[int64]int{size - 3: 3, size: 0, size + 9: 0} {
		if n, err := f.ReadAt(make([]byte, 8), offset); n != want || err != io.EOF {
			t.Fatalf("reading at %d of %d gave %d, %v", offset, size, n, err)
		}
	}
	for _, r := range []store.Range{{Offset: -1, Length: 1}, {Length: -1}, {Offset: size, Length: 1}} {
		_, err := f.Load(r)
		WantError(t, err, fs.ErrInvalid)
	}
}

func readAtRandom(t *testing.T, f store.File, data []byte, random *rand.Rand) error {
	pick := func() store.Range {
		n := random.Int64N(5 << random.IntN(21))
		return store.Range{Offset: random.Int64N(int64(len(data)) - n), Length: n}
	}
	for range 8 {
		reads := []store.Range{pick(), pick(), pick(), pick()}
		unload, err := f.Load(reads[:2]...)
		if err != nil {
			return err
		}
		for _, r := range reads {
			got := make([]byte, r.Length)
			if _, err := f.ReadAt(got, r.Offset); err != nil {
				return err
			}
			if !bytes.Equal(got, data[r.Offset:][:r.Length]) {
				t.Errorf("wrong bytes in %+v", r)
			}
		}
		unload()
		unload()
	}
	return nil
}

func missingBytes(t *testing.T, connect Connect) {
	s := connect()
	Must(t, s.Put(t.Context(), "short", Noise(100)))
	read := func(name string, offset int64) error {
		f, err := s.Open(t.Context(), name, 200)
		if err != nil {
			return err
		}
		defer func() { Must(t, f.Close()) }()
		_, err = f.ReadAt(make([]byte, 20), offset)
		return err
	}
	WantError(t, read("missing", 0), fs.ErrNotExist)
	WantError(t, read("short", 90), io.ErrUnexpectedEOF)
	WantError(t, read("short", 150), io.ErrUnexpectedEOF)
}
