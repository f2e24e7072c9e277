package timeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
)

const (
	markerDir   = props.Dir + "/.temp"
	markerInfix = ".marker."
	// listPrefix has a zero that tells our lists from Spark's, which it rewrites in
	// place and a crash can cut short.
	listPrefix = "MARKERS0"
	// directMarkers is the most files that a write begins with and keeps no list for.
	directMarkers = 4
)

// Marker announces a base file before it is written.
type Marker struct {
	Path string
	// Merge is set for a new version of a file group, and not for a new group.
	Merge bool
}

func (m Marker) name() string {
	kind := "CREATE"
	if m.Merge {
		kind = "MERGE"
	}
	return m.Path + markerInfix + kind
}

// markerObjects returns the content of the objects that announce some files, by
// name. Hudi reads either an empty object for each, or lists like those of its
// timeline server, which the type file announces. list counts a write's lists
// from 1, and is 0 in a write that keeps none.
func markerObjects(markers []Marker, list int) map[string][]byte {
	objects := map[string][]byte{}
	var lines []byte
	for _, m := range markers {
		if list == 0 {
			objects[m.name()] = nil
		} else {
			lines = append(append(lines, m.name()...), '\n')
		}
	}
	if list > 0 {
		objects[fmt.Sprint(listPrefix, list)] = lines
	}
	if list == 1 {
		objects["MARKERS.type"] = []byte("TIMELINE_SERVER_BASED")
	}
	return objects
}

// Trace is what a write leaves outside the timeline while it runs.
type Trace struct {
	// Objects are its markers, its heartbeat and what it shared.
	Objects []string
	// Partitions are those that its markers name, with repeats. The lists of
	// Spark's timeline server name none here.
	Partitions []string
	// Shared says that other processes may be writing its files.
	Shared bool
	// Seen is the last sign of life, by the store's clock.
	Seen time.Time
}

// Traces returns the traces of all writes, by time.
func (j *Journal) Traces(ctx context.Context) (map[string]Trace, error) {
	dirs := []string{markerDir, heartbeatDir, jobDir}
	listings, err := fanout.Map(dirs, func(dir string) ([]store.Entry, error) { return j.store.Walk(ctx, dir) })
	if err != nil {
		return nil, err
	}
	traces := map[string]Trace{}
	for i, entries := range listings {
		for _, entry := range entries {
			write, rest, _ := strings.Cut(entry.Name, "/")
			if !digits(write) {
				continue
			}
			trace := traces[write]
			trace.Objects = append(trace.Objects, dirs[i]+"/"+entry.Name)
			if dirs[i] == jobDir {
				trace.Shared = true
			} else if trace.Partitions, err = j.appendMarked(ctx, trace.Partitions, write, rest); err != nil {
				return nil, err
			}
			if entry.Modified.After(trace.Seen) {
				trace.Seen = entry.Modified
			}
			traces[write] = trace
		}
	}
	return traces, nil
}

// appendMarked appends the partitions that one of a write's marker objects names.
func (j *Journal) appendMarked(ctx context.Context, partitions []string, write, object string) ([]string, error) {
	markers := object
	if number, ok := strings.CutPrefix(object, listPrefix); ok && digits(number) {
		lines, err := j.store.Get(ctx, path.Join(markerDir, write, object))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // its write may have just ended
			return nil, err
		}
		markers = string(lines)
	}
	for marker := range strings.Lines(markers) {
		if partition, name := path.Split(marker); strings.Contains(name, markerInfix) {
			partitions = append(partitions, strings.TrimSuffix(partition, "/"))
		}
	}
	return partitions, nil
}
