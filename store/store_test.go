package store_test

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

var must = storetest.Must

func open(t testing.TB, location string) store.Store {
	s, err := store.Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestConformance(t *testing.T) {
	for name, fresh := range map[string]func(*testing.T) string{
		"mem":   func(*testing.T) string { return "mem://" + rand.Text() },
		"local": func(t *testing.T) string { return filepath.Join(t.TempDir(), "new", "100% a#b?") },
		"linked": func(t *testing.T) string {
			link := filepath.Join(t.TempDir(), "link")
			must(t, os.Symlink(t.TempDir(), link))
			return link
		},
	} {
		t.Run(name, func(t *testing.T) {
			storetest.Conform(t, func(t *testing.T) storetest.Connect {
				location := fresh(t)
				return func() store.Store {
					s := open(t, location)
					location = s.URL() // which must name the same place
					return s
				}
			})
		})
	}
}

func TestBadLocations(t *testing.T) {
	for location, want := range map[string]string{
		"":                      "empty",
		"store_test.go":         "is a file",
		"s3://bucket/t":         `"github.com/weirlake/weir/store/s3"`,
		"gs://bucket/t":         `"github.com/weirlake/weir/store/gcs"`,
		"ftp://host/t":          "unknown URL scheme",
		"file://relative/t":     "file:///absolute/path",
		"s3://id:secret@bucket": "no user",
		"s3://id:secret@b/%zz":  "malformed",
	} {
		_, err := store.Open(t.Context(), location)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %q", location, err, want)
		}
	}
}

func wantOnDisk(t *testing.T, root string, want ...string) {
	t.Helper()
	var got []string
	must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
		got = append(got, name)
		return err
	}))
	if !slices.Equal(got[1:], want) {
		t.Fatalf("on disk: %q, want %q", got[1:], want)
	}
}

func TestHadoopChecksumsGoWithTheirFiles(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"a", ".a.crc", "b", ".b.crc", "c", ".c.crc"} {
		must(t, os.WriteFile(filepath.Join(root, name), []byte("x"), 0o666))
	}
	s := open(t, root)
	must(t, s.Put(t.Context(), "a", []byte("new")))
	must(t, s.Delete(t.Context(), "b"))
	wantOnDisk(t, root, ".c.crc", "a", "c")
}

func TestDeleteSweepsUnfinishedWrites(t *testing.T) {
	root, ctx := t.TempDir(), t.Context()
	s := open(t, root)
	var uploads []store.Upload
	for _, name := range []string{"a/b/c/d/doomed", "live.parquet"} {
		u, err := s.Create(ctx, name)
		must(t, err)
		uploads = append(uploads, u)
	}
	old := filepath.Join(root, ".dead.XYZ.tmp")
	must(t, os.WriteFile(old, nil, 0o666))
	must(t, os.Chtimes(old, time.Time{}, time.Now().Add(-2*time.Hour)))

	must(t, s.Delete(ctx, "a/b/c/d/doomed", "live"))
	if uploads[0].Commit() == nil {
		t.Error("a deleted upload was committed")
	}
	must(t, uploads[1].Commit())
	wantOnDisk(t, root, "a", "a/b", "live.parquet")
}

func TestWritesAndListingsBesideDeletes(t *testing.T) {
	s, ctx := open(t, t.TempDir()), t.Context()
	must(t, s.Put(ctx, "a/b/stays", nil))
	var all errgroup.Group
	for writer := range 4 {
		all.Go(func() error {
			name := fmt.Sprint("a/b/c/d/", writer)
			for i := range 50 {
				if err := s.Put(ctx, name, make([]byte, i%2)); err != nil {
					return err
				}
				entries, err := s.Walk(ctx, "a/b")
				listed := func(want string) bool {
					return slices.ContainsFunc(entries, func(e store.Entry) bool { return "a/b/"+e.Name == want })
				}
				if !listed(name) || !listed("a/b/stays") {
					return fmt.Errorf("listed %v: %w", entries, err)
				}
				if err := s.Delete(ctx, name); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, all.Wait())
}

func BenchmarkLocalUpload(b *testing.B) {
	const size, piece = 60 << 20, 1 << 20
	s, data := open(b, b.TempDir()), storetest.Noise(size)
	from := storetest.Stored(b, s, "source", data)
	for name, add := range map[string]func(u store.Upload, at int64) error{
		"write": func(u store.Upload, at int64) error { _, err := u.Write(data[at:][:piece]); return err },
		"copy":  func(u store.Upload, at int64) error { return u.Copy(from, store.Range{Offset: at, Length: piece}) },
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			for b.Loop() {
				u, err := s.Create(b.Context(), rand.Text())
				must(b, err)
				for at := int64(0); at < size; at += piece {
					must(b, add(u, at))
				}
				must(b, u.Commit())
			}
		})
	}
}
