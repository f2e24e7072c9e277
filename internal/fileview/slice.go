package fileview

import (
	"context"
	"slices"

	"github.com/weirlake/weir/timeline"
)

// Slice is what a reader needs of one file group: a base file, and the log files
// written on top of it. In a copy-on-write table it has a base file and no logs.
type Slice struct {
	Group
	// Base is nil in a group that has only logs so far.
	Base *File
	// Logs are in the order in which they apply.
	Logs []File
	// Counts is set in table version 6, where a log can hold the blocks of any
	// writes. It tells whether those of an instant are part of the table.
	Counts func(instant string) bool `json:"-"`
}

// Slices groups files, which are in the order of Compare, into the slices that
// they make up. The slices of a group follow each other, oldest first.
func Slices(files []File) []Slice {
	all := make([]Slice, 0, len(files))
	for start, end := 0, 0; start < len(files); start = end {
		for end < len(files) && files[end].Group() == files[start].Group() {
			end++
		}
		all = appendVersions(all, files[start:end])
	}
	return all
}

// appendVersions appends the slices of one group's files.
func appendVersions(all []Slice, files []File) []Slice {
	first := len(all)
	for i, f := range files {
		if !f.IsLog() {
			all = append(all, Slice{Group: f.Group(), Base: &files[i]})
		}
	}
	for _, f := range files {
		if !f.IsLog() {
			continue
		}
		at := len(all) - 1
		for at >= first && all[at].Base != nil && !f.follows(all[at].Base.Instant) {
			at--
		}
		if at < first {
			at = first
			all = slices.Insert(all, at, Slice{Group: f.Group()})
		}
		all[at].Logs = append(all[at].Logs, f)
	}
	return all
}

// slicesAt is Slices for the files that t has live at a moment.
func slicesAt(t *timeline.Timeline, moment string, files []File) []Slice {
	live := Slices(files)
	for i := range live {
		if len(live[i].Logs) > 0 && logsNameSlices(t) {
			live[i].Counts = func(instant string) bool { return instant <= moment && t.Committed(instant) }
		}
	}
	return live
}

// Versions returns every slice, old ones too, that the committed ones among some
// stored files make up. The files are in the order of Compare.
func (v *View) Versions(ctx context.Context, t *timeline.Timeline, stored []File) ([]Slice, error) {
	files := slices.DeleteFunc(slices.Clone(stored), func(f File) bool { return !f.counts(t) })
	if err := v.date(ctx, t, files); err != nil {
		return nil, err
	}
	return Slices(files), nil
}

// AllFiles returns the Files of each slice.
func AllFiles(all []Slice) (files []File) {
	for _, s := range all {
		files = append(files, s.Files()...)
	}
	return files
}

// Instant is the time of the write that began the slice.
func (s Slice) Instant() string {
	if s.Base != nil {
		return s.Base.Instant
	}
	return s.Logs[0].Instant
}

// LastWritten is a time that none of the slice's rows is later than: that of its
// newest file, if names tell it.
func (s Slice) LastWritten() string {
	const endOfTime = "99999999999999999"
	switch {
	case s.Counts != nil:
		return endOfTime
	case len(s.Logs) > 0:
		return max(s.Instant(), s.Logs[len(s.Logs)-1].Instant)
	}
	return s.Base.Instant
}

// Files returns the base file, if there is one, and then the logs.
func (s Slice) Files() []File {
	if s.Base == nil {
		return s.Logs
	}
	return append([]File{*s.Base}, s.Logs...)
}

// BaseFiles returns the base file of each slice that has one.
func BaseFiles(slices []Slice) []File {
	files := make([]File, 0, len(slices))
	for _, s := range slices {
		if s.Base != nil {
			files = append(files, *s.Base)
		}
	}
	return files
}
