package fileview

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/weirlake/weir/timeline"
)

// An entry is one thing that the list says of a file group: its newest base file,
// that it has left the table, or one of its logs. A slice of entries is sorted by
// group. A group has at most one entry of the first two kinds, and then the logs
// that this leaves live.
type entry struct {
	File
	removed bool
}

func removal(g Group) entry {
	return entry{File: File{Partition: g.Partition, ID: g.ID}, removed: true}
}

func compareEntries(a, b entry) int {
	order := compareGroups(a.File, b.File)
	switch {
	case order != 0 || (!a.IsLog() && !b.IsLog()):
		return order
	case !a.IsLog():
		return -1
	case !b.IsLog():
		return 1
	}
	return Compare(a.File, b.File)
}

// withoutDeadLogs drops, in place, the logs that a later base file has taken in and those of removed groups.
func withoutDeadLogs(sorted []entry) []entry {
	kept := sorted[:0]
	var head entry
	for _, e := range sorted {
		if !e.IsLog() {
			head = e
		} else if e.Group() == head.Group() && (head.removed || !e.follows(head.Instant)) {
			continue
		}
		kept = append(kept, e)
	}
	return kept
}

// prevailing chooses between two entries that compare as equal.
// A group never returns and its newest file counts, so the order in which entries
// meet matters only where both describe one file. Then b is believed, unless a knows more.
func prevailing(a, b entry) entry {
	if a.IsLog() {
		a.Completed = max(a.Completed, b.Completed)
		b.Completed = a.Completed
	}
	switch {
	case a.removed:
		return a
	case b.removed || b.Instant > a.Instant:
		return b
	case a.Instant > b.Instant || (a.Name == b.Name && a.Keys.Known() && !b.Keys.Known()):
		return a
	}
	return b
}

// sortEntries puts entries in order, and keeps those that count.
func sortEntries(entries []entry) []entry {
	slices.SortStableFunc(entries, compareEntries)
	kept := entries[:0]
	for _, e := range entries {
		if last := len(kept) - 1; last >= 0 && compareEntries(kept[last], e) == 0 {
			kept[last] = prevailing(kept[last], e)
		} else {
			kept = append(kept, e)
		}
	}
	return withoutDeadLogs(kept)
}

// merge combines two sorted slices. It changes neither, and may return one of them.
func merge(a, b []entry) []entry {
	if len(a) == 0 {
		return b
	}
	if len(b) == 0 {
		return a
	}
	merged := make([]entry, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		order := compareEntries(a[0], b[0])
		switch {
		case order < 0:
			merged = append(merged, a[0])
		case order > 0:
			merged = append(merged, b[0])
		default:
			merged = append(merged, prevailing(a[0], b[0]))
		}
		if order <= 0 {
			a = a[1:]
		}
		if order >= 0 {
			b = b[1:]
		}
	}
	return withoutDeadLogs(append(append(merged, a...), b...))
}

// find returns the entry of a log, or that of a base file's group.
func find(entries []entry, f File) (entry, bool) {
	i, found := slices.BinarySearchFunc(entries, entry{File: f}, compareEntries)
	if !found {
		return entry{}, false
	}
	return entries[i], true
}

// hasGroup reports whether any entry is of a file's group.
func hasGroup(entries []entry, f File) bool {
	_, found := slices.BinarySearchFunc(entries, f, func(e entry, f File) int { return compareGroups(e.File, f) })
	return found
}

// where returns the entries that match, in a new slice.
func where(entries []entry, match func(entry) bool) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return !match(e) })
}

// within returns the entries of some partitions, which are sorted. Nil is all of them.
func within(entries []entry, partitions []string) []entry {
	if partitions == nil {
		return entries
	}
	return where(entries, func(e entry) bool {
		_, wanted := slices.BinarySearch(partitions, e.Partition)
		return wanted
	})
}

func withoutRemovals(entries []entry) []entry {
	return where(entries, func(e entry) bool { return !e.removed })
}

func liveFiles(entries []entry) []File {
	files := make([]File, 0, len(entries))
	for _, e := range entries {
		if !e.removed {
			files = append(files, e.File)
		}
	}
	return files
}

// appendCommit appends, unsorted, what a commit's body says.
func appendCommit(entries []entry, body *timeline.CommitBody, completed string) []entry {
	for partition, stats := range body.Written {
		for _, stat := range stats {
			if f, ok := ParseFile(partition, path.Base(stat.Path), stat.Size); ok {
				f.Rows = stat.Rows
				if f.IsLog() {
					f.Rows += stat.Deleted
					f.Completed = completed
				}
				entries = append(entries, entry{File: f})
			}
		}
	}
	for g := range body.ReplacedGroups() {
		entries = append(entries, removal(g))
	}
	return entries
}

// commitEntries takes commits and their bodies.
func commitEntries(commits []timeline.Instant, bodies []*timeline.CommitBody) []entry {
	var entries []entry
	for i, body := range bodies {
		entries = appendCommit(entries, body, commits[i].Completion)
	}
	return sortEntries(entries)
}

// WrittenBy returns the base files and logs that commits wrote and leave live, by group.
func WrittenBy(commits []*timeline.CommitBody) []File {
	return liveFiles(commitEntries(make([]timeline.Instant, len(commits)), commits))
}

// A record is an entry as it is stored, in the ledger or in a run.
type record struct {
	Partition string `json:"partition,omitempty" avro:"partition"`
	// Name is the file's name or, in a removal, the group's id. A log's may have
	// a slash and its time of completion after it.
	Name    string `json:"name" avro:"name"`
	Removed bool   `json:"removed,omitempty" avro:"removed"`
	Size    int64  `json:"size,omitempty" avro:"size"`
	Rows    int64  `json:"rows,omitempty" avro:"rows"`
	MinKey  string `json:"min,omitempty" avro:"min"`
	MaxKey  string `json:"max,omitempty" avro:"max"`
}

func toRecords(entries []entry) []record {
	records := make([]record, len(entries))
	for i, e := range entries {
		if e.removed {
			records[i] = record{Partition: e.Partition, Name: e.ID, Removed: true}
			continue
		}
		records[i] = record{
			Partition: e.Partition, Name: e.Name, Size: e.Size, Rows: e.Rows, MinKey: e.Keys.Min, MaxKey: e.Keys.Max,
		}
		if e.Completed != "" {
			records[i].Name += "/" + e.Completed
		}
	}
	return records
}

func fromRecords(records []record) ([]entry, error) {
	entries := make([]entry, len(records))
	for i, r := range records {
		if r.Removed {
			entries[i] = removal(Group{Partition: r.Partition, ID: r.Name})
			continue
		}
		name, completed, _ := strings.Cut(r.Name, "/")
		f, ok := ParseFile(r.Partition, name, r.Size)
		if !ok {
			return nil, fmt.Errorf("%q is not the name of a base file or a log", r.Name)
		}
		f.Completed = completed
		f.Rows = r.Rows
		f.Keys = KeyRange{Min: r.MinKey, Max: r.MaxKey}
		entries[i] = entry{File: f}
	}
	return entries, nil
}
