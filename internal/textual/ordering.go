package textual

import (
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
)

// ErrTextOrdering means that an ordering column would be compared as text,
// although nobody asked for that.
var ErrTextOrdering = errors.New("as text 9 comes after 10: give it its type, or the type string to order it so")

// CheckOrdering is the rule that ordering is never text by accident. A source
// calls it for each column whose type it picked itself, by inference or for want
// of a better one. It does not call it if the user, the table or the source's own
// schema says that the column is text.
func CheckOrdering(orderBy []string, picked arrow.Field) error {
	for _, path := range orderBy {
		if isTextAt(picked, path) {
			return errs.BadInput("the ordering column %q would be text, and %w", path, ErrTextOrdering)
		}
	}
	return nil
}

// isTextAt reports whether a dotted path leads to the field, or into it, and ends at text.
func isTextAt(field arrow.Field, path string) bool {
	if path == field.Name {
		return field.Type.ID() == arrow.STRING
	}
	rest, inside := strings.CutPrefix(path, field.Name+".")
	parent, isStruct := field.Type.(*arrow.StructType)
	if !inside || !isStruct {
		return false
	}
	for _, child := range parent.Fields() {
		if isTextAt(child, rest) {
			return true
		}
	}
	return false
}
