package object

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/store/internal/plain"
)

// parallelRequests bounds the requests that one call has in flight.
const parallelRequests = 32

type objectStore struct {
	bucket Bucket
	url    string
	hadoop string // the URL that other engines know, or ""
	prefix string // empty, or ending in "/"
	probe  probe
	locks  sync.Map // name to *lock

	life       context.Context // ends at Close
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Location is where a table lies.
type Location struct {
	Scheme, Bucket string
	ProbedKey      string // what gocloud made of KeyProbe
	Path           string
	Hadoop         *url.URL // the bucket as other engines spell it, if they differ
}

// New returns the store at a location of a bucket. It sends no request.
func New(bucket Bucket, at Location) (store.Store, error) {
	prefix, err := keyPrefix(strings.TrimSuffix(at.ProbedKey, KeyProbe), at.Path)
	if err != nil {
		return nil, err
	}
	root := url.URL{Scheme: at.Scheme, Host: at.Bucket, Path: strings.TrimSuffix("/"+prefix, "/")}
	s := &objectStore{bucket: bucket, url: root.String(), prefix: prefix}
	if at.Hadoop != nil {
		spelled := *at.Hadoop
		spelled.Path = root.Path
		s.hadoop = spelled.String()
	}
	s.probe.turn = make(chan struct{}, 1)
	s.life, s.stop = context.WithCancel(context.Background())
	return s, nil
}

func (s *objectStore) URL() string { return s.url }

func (s *objectStore) Traits() store.Traits {
	return store.Traits{Remote: true, UploadBytes: partBuffers * PartBytes, HadoopURL: s.hadoop}
}

func (s *objectStore) Close() error {
	s.stop()
	s.background.Wait()
	return s.bucket.Close()
}

func (s *objectStore) named(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s/%s: %w", op, s.url, name, err)
}

func (s *objectStore) Get(ctx context.Context, name string) ([]byte, error) {
	if err := plain.CheckName(ctx, name); err != nil {
		return nil, err
	}
	var data []byte
	err := Retry(ctx, PartBytes, func(ctx context.Context) (err error) {
		data, _, err = s.bucket.Get(ctx, s.prefix+name)
		return err
	})
	return data, s.named("get", name, err)
}

func (s *objectStore) put(ctx context.Context, name string, data []byte, only Condition) error {
	err := Retry(ctx, len(data), func(ctx context.Context) error {
		_, err := s.bucket.Put(ctx, s.prefix+name, data, only)
		return err
	})
	return s.named("put", name, err)
}

func (s *objectStore) Put(ctx context.Context, name string, data []byte) error {
	if err := plain.CheckName(ctx, name); err != nil {
		return err
	}
	s.probeEarly()
	return s.put(ctx, name, data, Condition{})
}

func (s *objectStore) PutNew(ctx context.Context, name string, data []byte) error {
	if err := plain.CheckName(ctx, name); err != nil {
		return err
	}
	if err := s.checkConditions(ctx); err != nil {
		return err
	}
	err := s.put(ctx, name, data, Condition{Absent: true})
	if errors.Is(err, store.ErrChanged) {
		return s.named("create", name, fs.ErrExist)
	}
	return err
}

func (s *objectStore) Delete(ctx context.Context, names ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, name := range names {
		group.Go(func() error {
			if err := plain.CheckName(ctx, name); err != nil {
				return err
			}
			err := Retry(ctx, 0, func(ctx context.Context) error { return s.bucket.Delete(ctx, s.prefix+name) })
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return s.named("delete", name, err)
		})
	}
	return group.Wait()
}

func (s *objectStore) List(ctx context.Context, dir string) ([]store.Entry, error) {
	return s.list(ctx, dir, "/")
}

func (s *objectStore) Walk(ctx context.Context, dir string) ([]store.Entry, error) {
	return s.list(ctx, dir, "")
}

func (s *objectStore) list(ctx context.Context, dir, delimiter string) ([]store.Entry, error) {
	if err := plain.CheckDir(ctx, dir); err != nil {
		return nil, err
	}
	prefix := s.prefix
	if dir != "" {
		prefix += dir + "/"
	}
	var all []store.Entry
	for page, more := "", true; more; more = page != "" {
		err := Retry(ctx, 0, func(ctx context.Context) error {
			entries, next, err := s.bucket.List(ctx, prefix, delimiter, page)
			if err == nil {
				all, page = appendRelative(all, entries, prefix), next
			}
			return err
		})
		if err != nil {
			return nil, s.named("list", dir, err)
		}
	}
	// Services sort a directory by its name with the slash, and some repeat it
	// on the next page.
	slices.SortStableFunc(all, func(a, b store.Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(all), nil
}

// appendRelative drops the empty objects that Hadoop writes to mark directories.
func appendRelative(all, page []store.Entry, prefix string) []store.Entry {
	for _, e := range page {
		name, endsInSlash := strings.CutSuffix(strings.TrimPrefix(e.Name, prefix), "/")
		e.Name = name
		if name != "" && endsInSlash == e.Dir {
			all = append(all, e)
		}
	}
	return all
}
