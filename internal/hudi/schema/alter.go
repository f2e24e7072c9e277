package schema

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
)

// Alteration changes some columns or struct fields. Each is named as it was
// before, in any spelling that finds it.
type Alteration struct {
	// Rename maps a field to its new name, within the same struct.
	Rename map[string]string
	Drop   []string
	Retype map[string]arrow.DataType
}

// Alter returns the schema after an alteration. It also returns that schema under
// the old names, field for field, by which the old files can be read. The dotted
// paths in fixed may not change.
func (s *Schema) Alter(a Alteration, fixed []string) (after, underOldNames *Schema, err error) {
	types, renames := edits{}, edits{}
	for _, given := range a.Drop {
		err = cmp.Or(err, s.addEdit(types, given, fixed, func(string, *field) (*field, error) { return nil, nil }))
	}
	for _, given := range slices.Sorted(maps.Keys(a.Retype)) {
		err = cmp.Or(err, s.addEdit(types, given, fixed, retypeTo(a.Retype[given])))
	}
	for _, given := range slices.Sorted(maps.Keys(a.Rename)) {
		err = cmp.Or(err, s.addEdit(renames, given, fixed, renameTo(a.Rename[given])))
	}
	if err != nil {
		return nil, nil, err
	}
	underOldNames, err = s.edited(types)
	if err != nil {
		return nil, nil, err
	}
	after, err = underOldNames.edited(renames)
	return after, underOldNames, err
}

// edit returns what takes a field's place, or nil to drop it.
type edit func(path string, f *field) (*field, error)

// edits are by dotted path.
type edits map[string]edit

func (s *Schema) addEdit(to edits, given string, fixed []string, e edit) error {
	path, found := s.index().Path(given)
	switch {
	case !found:
		return noColumn(given)
	case holdsAny(path, fixed):
		return errs.BadInput("column %q is part of the table's key, ordering or partitioning, which cannot change: "+
			"copy the rows to a new table", path)
	case to[path] != nil:
		return errs.BadInput("column %q is named twice", path)
	}
	to[path] = e
	return nil
}

func retypeTo(t arrow.DataType) edit {
	return func(path string, f *field) (*field, error) {
		if t == nil || t.ID() == arrow.NULL {
			return nil, errs.BadInput("column %q needs a type to change to", path)
		}
		wanted, err := new(limits).fieldFor("", path, t, 1)
		if err != nil {
			return nil, err
		}
		return Rules{Replace: true}.evolve(path, f, wanted)
	}
}

// renameTo keeps a remembered header, so that the same files still find the
// column. A new name that Hudi does not allow is a header itself, and replaces it.
func renameTo(name string) edit {
	return func(path string, f *field) (*field, error) {
		// Writing the struct's path again before the new name is natural.
		parent := path[:strings.LastIndexByte(path, '.')+1]
		name := strings.TrimPrefix(name, parent)
		if strings.TrimSpace(name) == "" {
			return nil, errs.BadInput("column %q needs a name to change to", path)
		}
		renamed := *f
		renamed.name = names.Legal(name)
		renamed.headerUnknown = false
		if f.header == f.name || renamed.name != name {
			renamed.header = name
		}
		return &renamed, nil
	}
}

func (s *Schema) edited(pending edits) (*Schema, error) {
	root, err := pending.apply("", s.root)
	if err != nil {
		return nil, err
	}
	if len(pending) > 0 {
		left := slices.Sorted(maps.Keys(pending))
		return nil, errs.BadInput("column %q cannot be both dropped and renamed", left[0])
	}
	return s.changedTo(root)
}

// apply edits the fields below f, and removes the edits that it has made.
func (pending edits) apply(path string, f *field) (*field, error) {
	if f.flat != nil {
		return f, nil
	}
	var children []*field
	for _, child := range f.children {
		childPath := join(path, child.name)
		child, err := pending.apply(childPath, child)
		if e := pending[childPath]; e != nil && err == nil {
			delete(pending, childPath)
			child, err = e(childPath, child)
		}
		if err != nil {
			return nil, err
		}
		if child != nil {
			children = append(children, child)
		}
	}
	if len(children) == 0 {
		return nil, errs.BadInput("column %q would have no field left: drop it whole", path)
	}
	return f.withChildren(f.kind, children...), checkNames(path, children)
}
