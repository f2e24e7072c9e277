package object

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// flakyBucket is a service on the clock of synctest, which can go down and throttle writes.
type flakyBucket struct {
	Bucket
	// writeGap is the least time between two writes of one object.
	writeGap time.Duration

	mu      sync.Mutex
	objects map[string]flakyObject
	writes  int
	// The outage starts at request number downAt, and lasts for downFor.
	requests, downAt int
	downFor          time.Duration
	downUntil        time.Time
}

type flakyObject struct {
	data    []byte
	version string
	written time.Time
}

func reply(status int) error { return &Failure{status, errors.New(http.StatusText(status))} }

// serve runs a request, unless the service is down.
func (b *flakyBucket) serve(request func() error) error {
	time.Sleep(20 * time.Millisecond)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests++
	if b.requests == b.downAt {
		b.downUntil = time.Now().Add(b.downFor)
	}
	if time.Now().Before(b.downUntil) {
		return reply(http.StatusServiceUnavailable)
	}
	return request()
}

// failAfter starts an outage once some more requests have been served.
func (b *flakyBucket) failAfter(requests int, length time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.downAt, b.downFor = b.requests+requests+1, length
}

func (b *flakyBucket) hasFailed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.requests >= b.downAt
}

func (b *flakyBucket) Get(_ context.Context, key string) (data []byte, version string, err error) {
	err = b.serve(func() error {
		o, ok := b.objects[key]
		if !ok {
			return reply(http.StatusNotFound)
		}
		data, version = bytes.Clone(o.data), o.version
		return nil
	})
	return data, version, err
}

func (b *flakyBucket) Read(ctx context.Context, key string, r store.Range) (Body, error) {
	data, version, err := b.Get(ctx, key)
	body := io.NopCloser(io.NewSectionReader(bytes.NewReader(data), r.Offset, r.Length))
	return Body{body, r.Length, int64(len(data)), version}, err
}

func (b *flakyBucket) Put(_ context.Context, key string, data []byte, only Condition) (version string, err error) {
	err = b.serve(func() error {
		old, exists := b.objects[key]
		switch {
		case exists && time.Since(old.written) < b.writeGap:
			return reply(http.StatusTooManyRequests)
		case only.Absent && exists, only.Version != "" && only.Version != old.version:
			return reply(http.StatusPreconditionFailed)
		}
		b.writes++
		version = "v" + strconv.Itoa(b.writes)
		b.objects[key] = flakyObject{bytes.Clone(data), version, time.Now()}
		return nil
	})
	return version, err
}

func (b *flakyBucket) Delete(_ context.Context, key string) error {
	return b.serve(func() error {
		delete(b.objects, key)
		return nil
	})
}

func (b *flakyBucket) List(_ context.Context, prefix, delimiter, _ string) (found []store.Entry, _ string, err error) {
	err = b.serve(func() error {
		for key, o := range b.objects {
			name, matches := strings.CutPrefix(key, prefix)
			dir, _, nested := strings.Cut(name, "/")
			if matches && nested && delimiter != "" {
				found = append(found, store.Entry{Name: prefix + dir + "/", Dir: true})
			} else if matches {
				found = append(found, store.Entry{Name: key, Size: int64(len(o.data)), Modified: o.written})
			}
		}
		return nil
	})
	return found, "", err
}

func (b *flakyBucket) Ordered() bool { return false }
func (b *flakyBucket) Close() error  { return nil }

var ids = arrow.NewSchema([]arrow.Field{testrows.Field("id", arrow.BinaryTypes.String)}, nil)

// warnings counts what a table logs.
type warnings struct{ atomic.Int32 }

func (w *warnings) Write(line []byte) (int, error) {
	w.Add(1)
	return len(line), nil
}

// openTable opens the bucket's table as a process of its own would.
func (b *flakyBucket) openTable(t *testing.T, log io.Writer) *table.Table {
	s, err := New(b, Location{})
	storetest.Must(t, err)
	logger := slog.New(slog.NewTextHandler(log, nil))
	options := &table.Options{Store: s, Budget: memory.NewBudget(1 << 30), Logger: logger}
	opened, err := table.OpenOrCreate(t.Context(), "", ids, table.Config{Name: "t", Key: []string{"id"}}, options)
	storetest.Must(t, err)
	t.Cleanup(func() { storetest.Must(t, errors.Join(opened.Close(), s.Close())) })
	return opened
}

func upsert(ctx context.Context, into *table.Table, id string) error {
	rows := testrows.Reader(arrowmemory.DefaultAllocator, ids, []testrows.Row{{id}}, 1)
	defer rows.Release()
	_, err := into.Upsert(ctx, rows, nil)
	return err
}

func wantRows(t *testing.T, in *table.Table, want int64) {
	t.Helper()
	info, err := in.Info(t.Context())
	storetest.Must(t, errors.Join(err, in.Verify(t.Context())))
	if info.Rows != want {
		t.Fatalf("the table has %d rows, want %d", info.Rows, want)
	}
}

// atEachRequest runs a test with an outage from an upsert's first request, then from its second, and so on.
func atEachRequest(t *testing.T, length time.Duration, test func(*testing.T, *table.Table, *warnings)) {
	for n, reached := 0, true; reached && !t.Failed(); n++ {
		synctest.Test(t, func(t *testing.T) {
			b, logged := &flakyBucket{objects: map[string]flakyObject{}}, new(warnings)
			opened := b.openTable(t, logged)
			storetest.Must(t, upsert(t.Context(), opened, "first"))
			time.Sleep(time.Second) // lets the lock be released
			b.failAfter(n, length)
			defer func() { reached = b.hasFailed() }()
			test(t, opened, logged)
		})
	}
}

func TestAWriteRidesOutAMinute(t *testing.T) {
	atEachRequest(t, time.Minute, func(t *testing.T, opened *table.Table, logged *warnings) {
		began := time.Now()
		storetest.Must(t, upsert(t.Context(), opened, "second"))
		if time.Since(began) > time.Minute && logged.Load() == 0 {
			t.Error("the write waited in silence")
		}
		if time.Since(began) > time.Minute {
			wantRows(t, opened, 2)
		}
	})
}

func TestALongOutageEndsAWrite(t *testing.T) {
	for _, deadline := range []time.Duration{5 * time.Second, time.Hour} {
		atEachRequest(t, time.Hour, func(t *testing.T, opened *table.Table, _ *warnings) {
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			err := upsert(ctx, opened, "second")
			if waited := time.Since(began); waited > min(deadline, Patience)+15*time.Second {
				t.Errorf("with a deadline of %v, the write took %v and gave %v", deadline, waited, err)
			}
			typed := errors.Is(err, store.ErrUnavailable) || errors.Is(err, table.ErrCommitUnknown)
			if err != nil && !typed && !errors.Is(err, ctx.Err()) {
				t.Errorf("with a deadline of %v, the error has no type: %v", deadline, err)
			}
		})
	}
}

func TestWritersShareALockThatTakesOneWriteASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &flakyBucket{objects: map[string]flakyObject{}, writeGap: time.Second}
		var writers sync.WaitGroup
		for writer := range 4 {
			opened := b.openTable(t, io.Discard)
			writers.Go(func() {
				for n := range 5 {
					if err := upsert(t.Context(), opened, fmt.Sprint(writer, "-", n)); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		wantRows(t, b.openTable(t, io.Discard), 20)
	})
}

// pipes is a listener whose connections are made in memory.
type pipes struct {
	net.Listener
	accepted chan net.Conn
}

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p.accepted)
	return nil
}

func TestASilentHTTP2ConnectionIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var protocols http.Protocols
		protocols.SetUnencryptedHTTP2(true)
		listener := pipes{accepted: make(chan net.Conn)}
		server := &http.Server{Protocols: &protocols, Handler: http.NotFoundHandler()}
		go func() { _ = server.Serve(listener) }()
		defer func() { _ = server.Close() }()

		var dialled atomic.Bool
		transport := Tune(&http.Transport{Protocols: &protocols})
		defer transport.CloseIdleConnections()
		transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			if dialled.Swap(true) {
				listener.accepted <- far
			} else {
				go func() { _, _ = io.Copy(io.Discard, far) }() // the first connection never answers
			}
			return near, nil
		}
		storetest.Must(t, Retry(t.Context(), 0, func(ctx context.Context) error {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://store.invalid", nil)
			storetest.Must(t, err)
			response, err := transport.RoundTrip(request)
			if err != nil {
				return &Failure{Cause: err}
			}
			return response.Body.Close()
		}))
	})
}
