package names

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// What a table knows of its names travels as metadata of its Arrow schema, so
// that a source needs nothing but that schema. An ordinary field has none.
const (
	// HeaderKey, on a field, is the name that the field came under, if that is
	// not its stored name.
	HeaderKey = "weir.header"
	// UntypedKey marks a field that has had no value yet, and holds strings only
	// for want of a type. On a list or a map it speaks of the innermost values.
	UntypedKey = "weir.untyped"
	// UnknownHeadersKey, on a schema, lists the columns that were made without a
	// record of their headers, with commas between them.
	UnknownHeadersKey = "weir.unknown_headers"
)

// Header returns the name that a table's field came under.
func Header(f arrow.Field) string {
	if header, ok := f.Metadata.GetValue(HeaderKey); ok {
		return header
	}
	return f.Name
}

// StoredAs returns a field under another name, which remembers its header.
func StoredAs(f arrow.Field, name string) arrow.Field {
	if name != f.Name {
		f.Metadata = arrow.NewMetadata([]string{HeaderKey}, []string{Header(f)})
		f.Name = name
	}
	return f
}

func unknownHeaders(table *arrow.Schema) []string {
	list, _ := table.Metadata().GetValue(UnknownHeadersKey)
	return strings.Split(list, ",")
}

// TypeOf returns the type of a table's field as a source should see it: with
// Arrow's null type wherever the table has had no value yet, at any depth. There
// the source infers a type, as it does for a new column.
func TypeOf(f arrow.Field) arrow.DataType {
	return withNullTypes(f.Type, f.Metadata.FindKey(UntypedKey) >= 0)
}

func withNullTypes(t arrow.DataType, untyped bool) arrow.DataType {
	switch t := t.(type) {
	case *arrow.StructType:
		fields := slices.Clone(t.Fields())
		for i := range fields {
			fields[i].Type = TypeOf(fields[i])
		}
		return arrow.StructOf(fields...)
	case *arrow.MapType:
		result := arrow.MapOf(t.KeyType(), withNullTypes(t.ItemType(), untyped))
		result.SetItemNullable(t.ItemField().Nullable)
		return result
	case *arrow.ListType:
		element := t.ElemField()
		element.Type = withNullTypes(element.Type, untyped)
		return arrow.ListOfField(element)
	}
	if untyped {
		return arrow.Null
	}
	return t
}
