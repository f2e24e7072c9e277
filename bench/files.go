package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/parquet/file"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/store"
)

// A listing is the files that a table had at the last look.
type listing struct {
	sizes map[string]int64
	fresh []string // data files that were new then
}

// update counts what was written since the last look.
func (l *listing) update(ctx context.Context, url string, into *sample) (err error) {
	s, err := store.Open(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	entries, err := s.Walk(ctx, "")
	if err != nil {
		return err
	}
	before := l.sizes
	*l = listing{sizes: map[string]int64{}}
	for _, e := range entries {
		l.sizes[e.Name] = e.Size
		if before[e.Name] == e.Size {
			continue
		}
		into.Written += e.Size
		if isDataFile(e.Name) {
			data, err := dataBytes(ctx, s, e)
			if err != nil {
				return err
			}
			into.Data += data
			l.fresh = append(l.fresh, e.Name)
		}
	}
	return nil
}

func isDataFile(name string) bool {
	return strings.HasSuffix(name, ".parquet") && !strings.Contains(name, ".hoodie/") &&
		!strings.Contains(name, "_delta_log/")
}

// dataBytes is the compressed size of a Parquet file's columns, less Hudi's own.
func dataBytes(ctx context.Context, s store.Store, e store.Entry) (total int64, err error) {
	f, err := s.Open(ctx, e.Name, e.Size)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	r, err := file.NewParquetReader(io.NewSectionReader(f, 0, e.Size))
	if err != nil {
		return 0, err
	}
	for _, group := range r.MetaData().GetRowGroups() {
		for _, chunk := range group.Columns {
			if !strings.HasPrefix(chunk.MetaData.PathInSchema[0], "_hoodie_") {
				total += chunk.MetaData.TotalCompressedSize
			}
		}
	}
	return total, nil
}

// timeCopy measures the least that copy-on-write can cost: a copy and a sync
// of each file. Several go at once, since a disk overlaps their syncs.
func timeCopy(dir string, files []string, scratch string, into *sample) error {
	if err := os.Mkdir(scratch, 0o755); err != nil {
		return err
	}
	syscall.Sync()
	var group errgroup.Group
	group.SetLimit(16)
	sizes := make([]int64, len(files))
	began := time.Now()
	for i, name := range files {
		group.Go(func() (err error) {
			sizes[i], err = copyAndSync(filepath.Join(dir, name), filepath.Join(scratch, strconv.Itoa(i)))
			return err
		})
	}
	err := group.Wait()
	into.Seconds = time.Since(began).Seconds()
	for _, size := range sizes {
		into.Written += size
	}
	return errors.Join(err, os.RemoveAll(scratch))
}

func copyAndSync(from, to string) (int64, error) {
	source, err := os.Open(from)
	if err != nil {
		return 0, err
	}
	target, err := os.Create(to)
	if err != nil {
		return 0, errors.Join(err, source.Close())
	}
	size, err := io.Copy(target, source)
	return size, errors.Join(err, target.Sync(), target.Close(), source.Close())
}
