package schema

import "github.com/apache/arrow-go/v18/arrow"

// KeepsTypesOf reports whether every field that s shares with an earlier schema has the same type in both.
func (s *Schema) KeepsTypesOf(earlier *Schema) bool {
	return s == earlier || s.root.keepsTypes(earlier.root)
}

func (f *field) keepsTypes(earlier *field) bool {
	if f.flat != nil || earlier.flat != nil {
		return arrow.TypeEqual(f.flat, earlier.flat)
	}
	positions := f.positions()
	for _, old := range earlier.children {
		i, found := positions[old.name]
		if found && !f.children[i].keepsTypes(old) {
			return false
		}
	}
	return true
}
