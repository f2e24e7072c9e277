// Package fileview decides which files make up a table.
//
// Hudi answers that by listing directories, and so cannot tell a lost file from
// one that never existed. Weir keeps a list of the live files instead. Each commit
// updates it, it catches up with other engines' commits from their bodies, and a
// survey of storage makes it anew where it is missing or too far behind.
package fileview

import (
	"cmp"
	"net/url"
	"path"
	"strings"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

const (
	extension = ".parquet"
	// One process writes a file group once, so its token has nothing to tell apart.
	soleToken = "0-0-0"
)

// File is one version of a file group, or a log of changes to one.
type File struct {
	Partition, ID, Instant, Name string
	Size                         int64
	// Completed is when a log's commit completed, which decides its slice. It may be
	// empty if no base file of the group is dated between Instant and then.
	Completed string
	// Rows and Keys spare a reader the footer. They are zero where they are not known.
	Rows int64
	Keys KeyRange
}

// Group identifies a file group.
type Group = timeline.Group

// NewFile names the version of a group that an instant writes. The token is empty
// unless there can be several attempts at it.
func NewFile(g Group, instant, token string) File {
	name := g.ID + "_" + cmp.Or(token, soleToken) + "_" + instant + extension
	return File{Partition: g.Partition, ID: g.ID, Instant: instant, Name: name}
}

// Token tells apart the attempts at one version.
func (f File) Token() string {
	if f.IsLog() {
		_, token := f.logSuffix()
		return token
	}
	_, rest, _ := strings.Cut(f.Name, "_")
	token, _, _ := strings.Cut(rest, "_")
	return token
}

// Void reports whether the file can never count: its write was rolled back or
// undone, or committed another attempt.
func (f File) Void(t *timeline.Timeline) bool {
	return t.Dead(f.Instant) || t.Disowned(f.Instant, f.Token())
}

// ParseFile splits the name of a base file or a log: id, write token and instant.
func ParseFile(partition, name string, size int64) (File, bool) {
	stem, isParquet := strings.CutSuffix(name, extension)
	if !isParquet {
		return parseLog(partition, name, size)
	}
	if strings.Count(stem, "_") != 2 {
		return File{}, false
	}
	id := stem[:strings.IndexByte(stem, '_')]
	instant := stem[strings.LastIndexByte(stem, '_')+1:]
	return File{Partition: partition, ID: id, Instant: instant, Name: name, Size: size}, true
}

// ParsePath is ParseFile for a file's Path.
func ParsePath(filePath string) (File, bool) {
	dir, name := path.Split(filePath)
	return ParseFile(strings.TrimSuffix(dir, "/"), name, 0)
}

// Path is the file's name in the store.
func (f File) Path() string { return path.Join(f.Partition, f.Name) }

// Group is the group that the file is a version of.
func (f File) Group() Group { return Group{Partition: f.Partition, ID: f.ID} }

// Compare orders files by partition, id and instant. That is the order in which logs apply.
func Compare(a, b File) int {
	if order := compareGroups(a, b); order != 0 {
		return order
	}
	if order := strings.Compare(a.Instant, b.Instant); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.LogVersion(), b.LogVersion()), strings.Compare(a.Name, b.Name))
}

func compareGroups(a, b File) int {
	if order := strings.Compare(a.Partition, b.Partition); order != 0 {
		return order
	}
	return strings.Compare(a.ID, b.ID)
}

// Absolute is the file's path as Hudi's plans spell it: with a scheme, and not escaped.
func (f File) Absolute(s store.Store) string {
	root := cmp.Or(s.Traits().HadoopURL, s.URL())
	if plain, err := url.PathUnescape(root); err == nil {
		root = plain
	}
	return strings.TrimSuffix(root, "/") + "/" + f.Path()
}

// Paths returns the Path of each file.
func Paths(files []File) []string {
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path()
	}
	return paths
}

// ByPartition cuts sorted files into runs of one partition.
func ByPartition(files []File) (runs [][]File) {
	start := 0
	for i, f := range files {
		if i+1 == len(files) || files[i+1].Partition != f.Partition {
			runs = append(runs, files[start:i+1])
			start = i + 1
		}
	}
	return runs
}
