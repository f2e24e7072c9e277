package object_test

import (
	"bytes"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	_ "github.com/weirlake/weir/store/gcs"
	_ "github.com/weirlake/weir/store/s3"
)

var (
	must      = storetest.Must
	wantError = storetest.WantError
)

// fault answers a request in place of the server, which it may still call.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// cloud is a fake service behind a front that counts requests and spoils them.
type cloud struct {
	root, options string // of a table's URL
	server        http.Handler
	requests      atomic.Int64
	connections   atomic.Int64

	mu     sync.Mutex
	faults []fault // for the next requests, one each
	always fault
}

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.requests.Add(1)
	c.mu.Lock()
	handle := c.always
	if len(c.faults) > 0 {
		handle, c.faults = c.faults[0], c.faults[1:]
	}
	c.mu.Unlock()
	if handle == nil {
		handle = pass
	}
	handle(w, r, c.server)
}

func (c *cloud) next(faults ...fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = faults
}

func (c *cloud) every(f fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.always = f
}

func pass(w http.ResponseWriter, r *http.Request, server http.Handler) { server.ServeHTTP(w, r) }

func drop(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func loseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

func cutBody(w http.ResponseWriter, r *http.Request, server http.Handler) {
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, r)
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

func status(code int) fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(code)
	}
}

func serve(t *testing.T, server http.Handler) (c *cloud, address string) {
	c = &cloud{server: server}
	front := httptest.NewUnstartedServer(c)
	front.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			c.connections.Add(1)
		}
	}
	front.Start()
	before := memory.Allocated()
	t.Cleanup(func() {
		front.Close()
		if leaked := memory.Allocated() - before; leaked != 0 {
			t.Errorf("%d bytes were not freed", leaked)
		}
	})
	return c, front.Listener.Addr().String()
}

func startS3(t *testing.T) *cloud {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	backend := s3mem.New()
	must(t, backend.CreateBucket("bucket"))
	c, address := serve(t, gofakes3.New(backend).Server())
	c.root, c.options = "s3://bucket", "?region=us-east-1&use_path_style=true&endpoint=http://"+address
	return c
}

func startGCS(t *testing.T) *cloud {
	server, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true, Scheme: "http"})
	must(t, err)
	t.Cleanup(server.Stop)
	server.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: "bucket"})
	c, address := serve(t, composeInOneStep(server.HTTPHandler()))
	t.Setenv("STORAGE_EMULATOR_HOST", address)
	c.root, c.options = "gs://bucket", "?anonymous=true"
	return c
}

// composeInOneStep keeps a delete from coming between the fake's reading of a
// source and its writing of the result. It also answers a missing source with
// 404, as the service does, where the fake's 500 would pass for an outage.
func composeInOneStep(server http.Handler) http.Handler {
	var mu sync.Mutex
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete || isCompose(r) {
			mu.Lock()
			defer mu.Unlock()
		}
		if isCompose(r) {
			w = notFoundFor500{w}
		}
		server.ServeHTTP(w, r)
	})
}

type notFoundFor500 struct{ http.ResponseWriter }

func (w notFoundFor500) WriteHeader(status int) {
	if status == http.StatusInternalServerError {
		status = http.StatusNotFound
	}
	w.ResponseWriter.WriteHeader(status)
}

// Write mends the status in the body too, which the client prefers.
func (w notFoundFor500) Write(body []byte) (int, error) {
	return w.ResponseWriter.Write(bytes.ReplaceAll(body, []byte(`"code":500`), []byte(`"code":404`)))
}

func isCompose(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/compose") }

func open(t *testing.T, location string) store.Store {
	s, err := store.Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func (c *cloud) open(t *testing.T, path string) store.Store { return open(t, c.root+path+c.options) }

// ready returns a store that has already checked conditional writes.
func (c *cloud) ready(t *testing.T) store.Store {
	s := c.open(t, "/table")
	must(t, s.PutNew(t.Context(), "first", nil))
	return s
}

func (c *cloud) wantRequests(t *testing.T, want int64, do func()) {
	t.Helper()
	before := c.requests.Load()
	do()
	if got := c.requests.Load() - before; got != want {
		t.Fatalf("%d requests, want %d", got, want)
	}
}

func onClouds(t *testing.T, test func(*testing.T, *cloud)) {
	t.Run("s3", func(t *testing.T) { test(t, startS3(t)) })
	t.Run("gcs", func(t *testing.T) { test(t, startGCS(t)) })
}
