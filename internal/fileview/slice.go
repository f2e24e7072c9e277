package fileview

import (
	"fmt"

	"github.com/weirlake/weir/internal/hudi/props"
)

// Slice is what a reader needs of one file group: a base file, and the log files
// written on top of it. In a copy-on-write table it has a base file and no logs.
type Slice struct {
	Group
	// Base is nil in a group that has only logs so far.
	Base *File
	// Logs are in the order in which they apply.
	Logs []File
}

// Slices groups files, which are in the order of Compare, into the slices that
// they make up. The slices of a group follow each other, oldest first.
func Slices(files []File) []Slice {
	slices := make([]Slice, len(files))
	for i := range files {
		slices[i] = Slice{Group: files[i].Group(), Base: &files[i]}
	}
	return slices
}

// Instant is the time of the write that began the slice.
func (s Slice) Instant() string {
	if s.Base != nil {
		return s.Base.Instant
	}
	return s.Logs[0].Instant
}

// LastWritten is the time of the slice's newest file. None of its rows is later.
func (s Slice) LastWritten() string {
	if len(s.Logs) > 0 {
		return s.Logs[len(s.Logs)-1].Instant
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

// OnlyBaseFiles is BaseFiles for a reader that cannot merge logs. It refuses a
// slice that has some, whose base file alone would give old rows.
func OnlyBaseFiles(slices []Slice) ([]File, error) {
	for _, s := range slices {
		if len(s.Logs) > 0 {
			return nil, fmt.Errorf("%w: log files, such as %s", props.ErrUnsupported, s.Logs[0].Path())
		}
	}
	return BaseFiles(slices), nil
}
