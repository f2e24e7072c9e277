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

// PartitionFile is the path of the file that makes a directory a partition.
func PartitionFile(partition string) string { return path.Join(partition, partitionFile) }

// CreatePartition makes a directory a partition, unless it is one.
func CreatePartition(ctx context.Context, s store.Store, partition, instant string) error {
	depth := 0
	if partition != "" {
		depth = strings.Count(partition, "/") + 1
	}
	content := fmt.Appendf(nil, "commitTime=%s\npartitionDepth=%d\n", instant, depth)
	if err := s.PutNew(ctx, PartitionFile(partition), content); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// Listing holds the data files that exist, committed or not, in the order of Compare.
type Listing struct {
	// Files are those in partitions.
	Files []File
	// Outside are named like data files, but their directory has no partition file.
	// Hudi does not see them.
	Outside []File
}

// Lister finds the data files that exist.
type Lister interface {
	// List looks at some partitions, nil being all.
	List(ctx context.Context, partitions []string) (Listing, error)
}

// StorageLister is the Lister that lists directories.
type StorageLister struct{ Store store.Store }

// List implements Lister.
func (l StorageLister) List(ctx context.Context, partitions []string) (Listing, error) {
	if partitions == nil {
		return l.listAll(ctx)
	}
	parts, err := fanout.Map(distinct(partitions), func(partition string) (Listing, error) {
		entries, err := l.Store.List(ctx, partition)
		return listingOf(partition, entries), err
	})
	return combine(parts...), err
}

// distinct sorts names and drops repeats. Only nil gives nil.
func distinct(names []string) []string {
	names = slices.Clone(names)
	slices.Sort(names)
	return slices.Compact(names)
}

func (l StorageLister) listAll(ctx context.Context) (Listing, error) {
	top, err := l.Store.List(ctx, "")
	if err != nil {
		return Listing{}, err
	}
	var dirs []string
	for _, entry := range top {
		if entry.Name == partitionFile {
			return combine(listingOf("", top)), nil
		}
		if entry.Dir && entry.Name != props.Dir {
			dirs = append(dirs, entry.Name)
		}
	}
	parts, err := fanout.Map(dirs, func(dir string) (Listing, error) {
		entries, err := l.Store.Walk(ctx, dir)
		return listingOf(dir, entries), err
	})
	return combine(append(parts, listingOf("", top))...), err
}

func combine(parts ...Listing) Listing {
	var all Listing
	for _, part := range parts {
		all.Files = append(all.Files, part.Files...)
		all.Outside = append(all.Outside, part.Outside...)
	}
	slices.SortFunc(all.Files, Compare)
	slices.SortFunc(all.Outside, Compare)
	return all
}

// listingOf picks the data files, unsorted, from the entries at or below dir.
func listingOf(dir string, entries []store.Entry) Listing {
	var files []File
	isPartition := map[string]bool{}
	for _, entry := range entries {
		below, name := path.Split(entry.Name)
		partition := path.Join(dir, below)
		if name == partitionFile {
			isPartition[partition] = true
		} else if f, ok := ParseFile(partition, name, entry.Size); ok && !entry.Dir {
			files = append(files, f)
		}
	}
	var listing Listing
	for _, f := range files {
		if isPartition[f.Partition] {
			listing.Files = append(listing.Files, f)
		} else {
			listing.Outside = append(listing.Outside, f)
		}
	}
	return listing
}

// Find returns a file as it is in storage, in a partition or outside.
func (l Listing) Find(f File) (File, bool) {
	for _, files := range [][]File{l.Files, l.Outside} {
		if i, found := slices.BinarySearchFunc(files, f, Compare); found {
			return files[i], true
		}
	}
	return File{}, false
}
