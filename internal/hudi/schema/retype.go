package schema

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
)

// CheckKinds names a column of integers that evolved holds as floats or text.
// Hudi allows that, but it can round stored values, and is more often a mistake
// in the input than a wish.
func (s *Schema) CheckKinds(evolved *Schema) error {
	return checkKinds("", s.Arrow().Fields(), evolved.Arrow().Fields())
}

func checkKinds(path string, stored, evolved []arrow.Field) error {
	for i, f := range stored {
		name, now := join(path, f.Name), evolved[i].Type
		if nested, ok := f.Type.(arrow.NestedType); ok {
			if err := checkKinds(name, nested.Fields(), now.(arrow.NestedType).Fields()); err != nil {
				return err
			}
		} else if arrow.IsInteger(f.Type.ID()) && !arrow.IsInteger(now.ID()) {
			return fmt.Errorf("column %q is %s in the table, but the input needs %s", name, f.Type, now)
		}
	}
	return nil
}
