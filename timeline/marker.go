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

// Marker announces a base file or a log before it is written.
type Marker struct {
	Path string
	// Merge is set for a new base file of a file group, and not for a new group or a log.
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
	// Marked are the paths that its markers announce.
	Marked []string
	// Unread says that it has lists by Spark's timeline server, which Marked leaves out.
	Unread bool
	// Shared says that other processes may be writing its files.
	Shared bool
	// Seen is the last sign of life, by the store's clock.
	Seen time.Time

	byWeir bool
}

// Partitions returns those of the marked files, with repeats, or nil if there are none.
func (t Trace) Partitions() []string {
	var partitions []string
	for _, file := range t.Marked {
		partition, _ := path.Split(file)
		partitions = append(partitions, strings.TrimSuffix(partition, "/"))
	}
	return partitions
}

// Dead reports whether the pending instant with this trace has been silent for
// longer than its own engine would bear. now is by the store's clock.
func (t Trace) Dead(in Instant, now time.Time) bool {
	limit := foreignDeadAfter
	if t.byWeir {
		limit = DeadAfter
	}
	return now.Sub(in.Modified) > limit && now.Sub(t.Seen) > limit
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
			write, _, _ := strings.Cut(entry.Name, "/")
			if !digits(write) {
				continue
			}
			trace := traces[write]
			if err := j.addToTrace(ctx, &trace, dirs[i], entry); err != nil {
				return nil, err
			}
			traces[write] = trace
		}
	}
	return traces, nil
}

func (j *Journal) addToTrace(ctx context.Context, trace *Trace, dir string, entry store.Entry) error {
	trace.Objects = append(trace.Objects, dir+"/"+entry.Name)
	if entry.Modified.After(trace.Seen) {
		trace.Seen = entry.Modified
	}
	switch dir {
	case jobDir:
		trace.Shared = true
	case heartbeatDir:
		trace.byWeir = entry.Size == int64(len(ownHeartbeat))
	case markerDir:
		_, markers, _ := strings.Cut(entry.Name, "/")
		if number, isList := strings.CutPrefix(markers, listPrefix); isList && digits(number) {
			lines, err := j.store.Get(ctx, dir+"/"+entry.Name)
			if err != nil && !errors.Is(err, fs.ErrNotExist) { // its write may have just ended
				return err
			}
			markers = string(lines)
		} else if number, isList := strings.CutPrefix(markers, "MARKERS"); isList && digits(number) {
			trace.Unread = true
		}
		for marker := range strings.Lines(markers) {
			if file, ok := markedFile(marker); ok {
				trace.Marked = append(trace.Marked, file)
			}
		}
	}
	return nil
}

// markedFile returns the path that a marker's name announces.
func markedFile(marker string) (string, bool) {
	end := strings.LastIndex(marker, markerInfix)
	if end <= strings.LastIndex(marker, "/") {
		return "", false
	}
	return marker[:end], true
}
