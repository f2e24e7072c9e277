package object_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"gocloud.dev/blob"
	"gocloud.dev/blob/memblob"

	"github.com/weirlake/weir/internal/outage"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/gcs"
	"github.com/weirlake/weir/store/s3"
)

func TestConformance(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		storetest.Conform(t, func(t *testing.T) storetest.Connect {
			path := "/lake/" + rand.Text()
			return func() store.Store { return c.open(t, path) }
		})
	})
}

func TestKeysAreThePathAndTheName(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		fromBucket := s3.FromBucket
		if strings.HasPrefix(c.root, "gs:") {
			fromBucket = gcs.FromBucket
		}
		if _, err := fromBucket(memblob.OpenBucket(nil), ""); err == nil {
			t.Error("a bucket of another driver was accepted")
		}
		bucket, err := blob.OpenBucket(t.Context(), c.root+c.options+"&prefix=lake/")
		must(t, err)
		own, err := fromBucket(bucket, "my table")
		must(t, err)
		prefixed := open(t, c.root+"/my table"+c.options+"&prefix=lake/")
		for _, s := range []store.Store{own, c.open(t, "/lake/my%20table/"), prefixed} {
			if want := c.root + "/lake/my%20table"; s.URL() != want {
				t.Errorf("the URL is %s, want %s", s.URL(), want)
			}
			content := []byte(rand.Text())
			must(t, s.Put(t.Context(), "p=Inc../f", content))
			storetest.WantObject(t, c.open(t, ""), "lake/my table/p=Inc../f", content)
		}
		must(t, own.Close())
		must(t, bucket.Close())
	})
}

func TestBadURLsHideTheirOptions(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		for _, tail := range []string{
			"/t" + c.options + "&token=hunter2", "/t?endpoint=http://id:hunter2@127.0.0.1", "/a/../b" + c.options,
		} {
			if _, err := store.Open(t.Context(), c.root+tail); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: %v", tail, err)
			}
		}
	})
}

func TestPassingFaultsAreRetried(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		s, ctx, data := c.ready(t), t.Context(), storetest.Noise(100_000)
		for _, f := range []fault{status(503), status(429), status(409), drop, cutBody, loseReply} {
			c.next(f, f)
			file := storetest.Stored(t, s, "dir/a", data)
			c.next(f, f)
			storetest.WantObject(t, s, "dir/a", data)
			c.next(f, f)
			got := make([]byte, len(data)-7)
			if _, err := file.ReadAt(got, 7); err != nil || !bytes.Equal(got, data[7:]) {
				t.Fatalf("a ranged read went wrong: %v", err)
			}
			c.next(f, f)
			if entries, err := s.List(ctx, "dir"); len(entries) != 1 {
				t.Fatalf("listed %v, %v", entries, err)
			}
			c.next(f, f)
			must(t, s.Delete(ctx, "dir/a"))
		}
		c.next(status(409))
		must(t, s.PutNew(ctx, "dir/a", data))
	})
}

func TestFailuresAreNotAbsence(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		s, ctx := c.ready(t), t.Context()
		c.every(status(403))
		_, err := s.Get(ctx, "first")
		wantError(t, err, fs.ErrPermission)
		wantError(t, s.Delete(ctx, "first"), fs.ErrPermission)

		c.every(cutBody)
		hurried := outage.Watching(ctx, nil)
		outage.Of(hurried).GiveUp()
		c.wantRequests(t, 1, func() { _, err = s.List(hurried, "") })
		if !errors.Is(err, store.ErrUnavailable) || errors.Is(err, io.EOF) {
			t.Fatalf("a listing that is always cut off gave %v", err)
		}
		c.every(nil)
		if _, err = open(t, c.root+"-missing"+c.options).List(ctx, ""); err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("a missing bucket gave %v", err)
		}
	})
}

func TestIgnoredConditionsAreRefused(t *testing.T) {
	for header, parameter := range map[string]string{"If-None-Match": "0", "If-Match": "1"} {
		onClouds(t, func(t *testing.T, c *cloud) {
			c.every(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				r.Header.Del(header)
				r.URL.RawQuery = strings.Replace(r.URL.RawQuery, "ifGenerationMatch="+parameter+"&", "", 1)
				server.ServeHTTP(w, r)
			})
			s := c.open(t, "/table")
			wantError(t, s.PutNew(t.Context(), "a", nil), errors.ErrUnsupported)
			_, err := s.Lock(t.Context(), "lock")
			wantError(t, err, errors.ErrUnsupported)
			c.wantRequests(t, 1, func() { _, err = c.open(t, "/table").Get(t.Context(), "a") })
			wantError(t, err, fs.ErrNotExist)
		})
	}
}

func TestLockCostsAndLostReplies(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		s := c.ready(t)
		cycle := func(faults ...fault) {
			c.next(faults...)
			lease, err := s.Lock(t.Context(), "lock")
			must(t, err)
			c.next(faults...)
			must(t, lease.Release(t.Context()))
		}
		c.wantRequests(t, 3, func() { cycle() })
		c.wantRequests(t, 2, func() { cycle() })
		c.wantRequests(t, 4, func() { cycle(loseReply) }) // the write and a read, twice
	})
}

func TestLoadedBytesAreFetchedOnce(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		f := storetest.Stored(t, c.ready(t), "file", storetest.Noise(storetest.Large))
		load := func(requests int64, ranges ...store.Range) (unload func()) {
			t.Helper()
			var err error
			c.wantRequests(t, requests, func() { unload, err = f.Load(ranges...) })
			must(t, err)
			return unload
		}
		read := func() {
			_, err := f.ReadAt(make([]byte, 1000), 500)
			must(t, err)
		}
		c.next(status(403))
		_, err := f.Load(store.Range{Length: 2000})
		wantError(t, err, fs.ErrPermission)

		few := load(2, store.Range{Offset: 1000, Length: 1000}, store.Range{Length: 100},
			store.Range{Offset: 1 << 20, Length: 10})
		all := load(4, store.Range{Length: storetest.Large})
		few()
		c.wantRequests(t, 0, read)
		all()
		c.wantRequests(t, 1, read)
		load(1, store.Range{Length: 1 << 20}) // for Close to free
	})
}

func TestConnectionsAreReused(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		s := c.ready(t)
		names := strings.Fields(strings.Repeat("missing ", 32))
		for range 20 {
			must(t, s.Delete(t.Context(), names...))
		}
		if n := c.connections.Load(); n > 3*32 {
			t.Fatalf("%d connections for 32 requests at a time", n)
		}
	})
}

func upload(ctx context.Context, s store.Store, data []byte) error {
	u, err := s.Create(ctx, "large")
	if err != nil {
		return err
	}
	defer u.Abort()
	if _, err := u.Write(data); err != nil {
		return err
	}
	return u.Commit()
}

func TestUploadsSurviveFaultsInBoundedMemory(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		s, data := c.ready(t), storetest.Noise(2*storetest.Large)
		c.next(status(503), pass, status(503), pass, status(500))
		c.every(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if held := memory.Allocated(); held > s.Traits().UploadBytes {
				t.Errorf("an upload holds %d bytes", held)
			}
			server.ServeHTTP(w, r)
		})
		must(t, upload(t.Context(), s, data))
		storetest.WantObject(t, s, "large", data)
	})
}

func TestMultipartEndings(t *testing.T) {
	c := startS3(t)
	s, data := c.ready(t), storetest.Noise(storetest.Large)
	c.next(pass, pass, pass, pass, loseReply) // the reply to the completion
	must(t, upload(t.Context(), s, data))

	c.next(pass, pass, pass, pass, status(404))
	if upload(t.Context(), s, data) == nil {
		t.Fatal("an older object passed for the upload")
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var aborts atomic.Int32
	c.every(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch r.Method {
		case http.MethodPut:
			cancel()
		case http.MethodDelete:
			aborts.Add(1)
		}
		server.ServeHTTP(w, r)
	})
	wantError(t, upload(ctx, s, data), context.Canceled)
	if aborts.Load() != 1 {
		t.Fatal("a cancelled upload left its parts")
	}
}

func TestAStagedUploadKnowsItsObjectAfterALostReply(t *testing.T) {
	onClouds(t, func(t *testing.T, c *cloud) {
		s := c.ready(t)
		publish := func(data string, faults ...fault) error {
			u, err := s.Stage(t.Context(), "file", "tickets", func() error { c.next(faults...); return nil })
			must(t, err)
			_, err = u.Write([]byte(data))
			must(t, err)
			return u.Commit()
		}
		must(t, publish("first", loseReply, status(404)))
		if publish("second", status(404)) == nil {
			t.Fatal("an older object passed for the upload")
		}
		storetest.WantObject(t, s, "file", []byte("first"))
	})
}

// The fake ignores these fields, so the request itself is checked.
func TestAComposeNeedsTheLiveTicketAndDeletesIt(t *testing.T) {
	c := startGCS(t)
	var body []byte
	u, err := c.ready(t).Stage(t.Context(), "file", "tickets", func() error {
		c.next(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			body, _ = io.ReadAll(r.Body)
			w.WriteHeader(http.StatusPreconditionFailed)
		})
		return nil
	})
	must(t, err)
	_, err = u.Write([]byte("data"))
	must(t, err)
	wantError(t, u.Commit(), store.ErrChanged)
	for field, want := range map[string]bool{
		`"ifGenerationMatch"`: true, `"deleteSourceObjects":true`: true, `"generation"`: false,
	} {
		if strings.Contains(string(body), field) != want {
			t.Errorf("looking for %s in %s gave %t", field, body, !want)
		}
	}
}
