package fileview

import (
	"fmt"
	"path"
	"slices"

	"github.com/weirlake/weir/timeline"
)

// An entry is what the list says of one file group: its newest file, or that it
// has left the table. A slice of entries is sorted by group, and has each once.
type entry struct {
	File
	removed bool
}

func removal(g Group) entry {
	return entry{File: File{Partition: g.Partition, ID: g.ID}, removed: true}
}

func compareEntries(a, b entry) int { return compareGroups(a.File, b.File) }

// prevailing chooses between two entries of one group. A group never returns and
// its newest file counts, so the order in which entries meet matters only where
// both describe one version. Then b is believed, unless a knows more.
func prevailing(a, b entry) entry {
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

// sortEntries puts entries in order, and keeps one for each group.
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
	return kept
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
	return append(append(merged, a...), b...)
}

// find returns the entry of a file's group.
func find(entries []entry, f File) (entry, bool) {
	i, found := slices.BinarySearchFunc(entries, entry{File: f}, compareEntries)
	if !found {
		return entry{}, false
	}
	return entries[i], true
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
func appendCommit(entries []entry, body *timeline.CommitBody) []entry {
	for partition, stats := range body.Written {
		for _, stat := range stats {
			if f, ok := ParseFile(partition, path.Base(stat.Path), stat.Size); ok {
				f.Rows = stat.Rows
				entries = append(entries, entry{File: f})
			}
		}
	}
	for g := range body.ReplacedGroups() {
		entries = append(entries, removal(g))
	}
	return entries
}

func commitEntries(bodies []*timeline.CommitBody) []entry {
	var entries []entry
	for _, body := range bodies {
		entries = appendCommit(entries, body)
	}
	return sortEntries(entries)
}

// WrittenBy returns the files that commits wrote and leave live, sorted.
func WrittenBy(commits []*timeline.CommitBody) []File { return liveFiles(commitEntries(commits)) }

// A record is an entry as it is stored, in the ledger or in a run.
type record struct {
	Partition string `json:"partition,omitempty" avro:"partition"`
	// Name is the file's name or, in a removal, the group's id.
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
		f, ok := ParseFile(r.Partition, r.Name, r.Size)
		if !ok {
			return nil, fmt.Errorf("%q is not the name of a base file", r.Name)
		}
		f.Rows = r.Rows
		f.Keys = KeyRange{Min: r.MinKey, Max: r.MaxKey}
		entries[i] = entry{File: f}
	}
	return entries, nil
}
