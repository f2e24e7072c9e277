package fileview

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
)

// partitionFile is what makes a directory a partition.
const partitionFile = ".hoodie_partition_metadata"

// CreatePartition makes a directory a partition, unless it is one.
func CreatePartition(ctx context.Context, s store.Store, partition, instant string) error {
	depth := 0
	if partition != "" {
		depth = strings.Count(partition, "/") + 1
	}
	content := fmt.Appendf(nil, "commitTime=%s\npartitionDepth=%d\n", instant, depth)
	if err := s.PutNew(ctx, path.Join(partition, partitionFile), content); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Lister finds the data files that exist, committed or not.
type Lister interface {
	// List returns the files of some partitions, nil being all, in the order of Compare.
	List(ctx context.Context, partitions []string) ([]File, error)
}

// StorageLister is the Lister that lists directories.
type StorageLister struct{ Store store.Store }

// List implements Lister.
func (l StorageLister) List(ctx context.Context, partitions []string) ([]File, error) {
	if partitions == nil {
		return listAll(ctx, l.Store)
	}
	return collect(distinct(partitions), func(partition string) ([]File, error) {
		entries, err := l.Store.List(ctx, partition)
		return baseFiles(partition, entries), err
	})
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

func listAll(ctx context.Context, s store.Store) ([]File, error) {
	top, err := s.List(ctx, "")
	if err != nil {
		return nil, err
	}
	var dirs []string
	for _, entry := range top {
		if entry.Name == partitionFile {
			return baseFiles("", top), nil
		}
		if entry.Dir && entry.Name != props.Dir {
			dirs = append(dirs, entry.Name)
		}
	}
	return collect(dirs, func(dir string) ([]File, error) {
		entries, err := s.Walk(ctx, dir)
		return baseFiles(dir, entries), err
	})
}

func collect(dirs []string, list func(string) ([]File, error)) ([]File, error) {
	listed, err := fanout.Map(dirs, list)
	files := slices.Concat(listed...)
	slices.SortFunc(files, Compare)
	return files, err
}

// baseFiles picks the base files of partitions from a listing of dir.
func baseFiles(dir string, entries []store.Entry) []File {
	var files []File
	partitions := map[string]bool{}
	for _, entry := range entries {
		below, name := path.Split(entry.Name)
		partition := path.Join(dir, below)
		if name == partitionFile {
			partitions[partition] = true
		} else if f, ok := ParseFile(partition, name, entry.Size); ok && !entry.Dir {
			files = append(files, f)
		}
	}
	files = slices.DeleteFunc(files, func(f File) bool { return !partitions[f.Partition] })
	slices.SortFunc(files, Compare)
	return files
}
