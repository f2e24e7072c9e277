package kafka

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/source/kafka/internal/debezium"
	"github.com/weirlake/weir/table"
)

// controlColumns say what to do with a row. The table does not store them.
var controlColumns = []arrow.Field{
	{Name: debezium.DeleteColumn, Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
	{Name: table.KeepColumn, Type: arrow.ListOf(arrow.BinaryTypes.String), Nullable: true},
}

func isControl(f arrow.Field) bool { return slices.Contains(names.Of(controlColumns), f.Name) }

// layout is the table as a session sees it. It may have columns that no commit has
// added yet, under the names that messages gave them. Where no value has shown a
// type, it has Arrow's null type.
type layout struct {
	fields   []arrow.Field
	metadata arrow.Metadata
	config   table.Config
}

func (l layout) schema() *arrow.Schema { return arrow.NewSchema(l.fields, &l.metadata) }

func (l layout) index() *names.Index { return names.Columns(l.schema()) }

func (l layout) ordersByLog() bool { return slices.Equal(l.config.OrderBy, []string{PositionColumn}) }

// paths spells the fields of a setting as the layout does. It leaves out those that it lacks.
func (l layout) paths(given []string) (paths []string) {
	index := l.index()
	for _, name := range given {
		if path, ok := index.Path(name); ok {
			paths = append(paths, path)
		}
	}
	return paths
}

// keyColumns names the columns that hold the key, or will.
func (l layout) keyColumns() (columns []string) {
	index := l.index()
	for _, name := range l.config.Key {
		path, found := index.Path(name)
		if !found {
			path = name
		}
		if _, isColumn := index.Find(path); !isColumn {
			path, _, _ = strings.Cut(path, ".")
		}
		if !slices.Contains(columns, path) {
			columns = append(columns, path)
		}
	}
	return columns
}

// with returns the layout with more columns, and whether that changed it.
func (l layout) with(more []arrow.Field) (layout, bool) {
	before := arrow.StructOf(l.fields...)
	l.fields = extend(l.fields, l.index(), slices.DeleteFunc(slices.Clone(more), isControl))
	return l, !arrow.TypeEqual(before, arrow.StructOf(l.fields...))
}

// currentLayout joins the table's columns, if it exists, with those given and proposed.
func (s *stream) currentLayout(stored *arrow.Schema) (layout, error) {
	l := layout{config: s.options.Config}
	hasEvents := s.options.Debezium != nil
	if stored != nil {
		if s.table.Config().Keyless {
			return l, errors.New("a stream upserts, so its table needs a key, and this one has none")
		}
		l = layout{fields: stored.Fields(), metadata: stored.Metadata(), config: s.table.Config()}
		for i, f := range l.fields {
			l.fields[i].Type = names.TypeOf(f)
		}
	} else if hasEvents && len(l.config.OrderBy) == 0 {
		l.config.OrderBy = []string{PositionColumn}
	}
	if s.options.Schema != nil {
		l, _ = l.with(s.options.Schema.Fields())
	}
	// A proposal holds for one session, or it would bring back a column that is dropped later.
	l, _ = l.with(s.proposed.fields)
	s.proposed = layout{}
	if hasEvents {
		return l, l.suitsEvents()
	}
	return l, nil
}

// suitsEvents refuses a table in which a key alone cannot delete its row.
func (l layout) suitsEvents() error {
	if len(l.config.OrderBy) > 0 && !l.ordersByLog() {
		return fmt.Errorf("a table for Debezium is ordered by %s or by nothing, since a delete has no %s",
			PositionColumn, strings.Join(l.config.OrderBy, ", "))
	}
	for _, field := range l.config.PartitionBy {
		if l.config.KeysPerPartition && !slices.Contains(l.config.Key, field) {
			return fmt.Errorf("a table for Debezium cannot have keys per partition, since a delete has no %s", field)
		}
	}
	return nil
}

// extend adds new fields at any depth, and widens types as the table would.
// Any other difference leaves the old type, and values must then parse as that.
func extend(fields []arrow.Field, index *names.Index, more []arrow.Field) []arrow.Field {
	fields = slices.Clone(fields)
	for i, position := range index.Match(names.Of(more)) {
		other := more[i]
		if position == names.None {
			other.Nullable = true
			fields = append(fields, other)
			continue
		}
		f := &fields[position]
		f.Type = wider(f.Type, other.Type)
		// A given field may say how its values are spelled. The table's mark of a
		// missing type goes, since the type itself says that now.
		metadata := f.Metadata.ToMap()
		maps.Copy(metadata, other.Metadata.ToMap())
		delete(metadata, names.UntypedKey)
		f.Metadata = arrow.MetadataFrom(metadata)
	}
	return fields
}

func wider(old, other arrow.DataType) arrow.DataType {
	switch from, to := old.ID(), other.ID(); {
	case from == arrow.NULL, from == arrow.INT32 && to == arrow.INT64, from == arrow.FLOAT32 && to == arrow.FLOAT64:
		return other
	case from != to:
		return old
	}
	switch t := old.(type) {
	case *arrow.Decimal128Type:
		return widerDecimal(t, other.(*arrow.Decimal128Type))
	case *arrow.StructType:
		return arrow.StructOf(extend(t.Fields(), names.Fields(t), other.(*arrow.StructType).Fields())...)
	case *arrow.ListType:
		element := t.ElemField()
		element.Type = wider(element.Type, other.(*arrow.ListType).Elem())
		return arrow.ListOfField(element)
	case *arrow.MapType:
		if item := wider(t.ItemType(), other.(*arrow.MapType).ItemType()); !arrow.TypeEqual(item, t.ItemType()) {
			return arrow.MapOf(t.KeyType(), item)
		}
	}
	return old
}

// widerDecimal has room for the digits of both on each side of the point. It never
// gives up a stored value's digits, and so may lack room for the other's.
func widerDecimal(old, other *arrow.Decimal128Type) arrow.DataType {
	oldWhole := old.Precision - old.Scale
	scale := min(max(old.Scale, other.Scale), decimal128.MaxPrecision-oldWhole)
	whole := max(oldWhole, other.Precision-other.Scale)
	return &arrow.Decimal128Type{Precision: min(whole+scale, decimal128.MaxPrecision), Scale: scale}
}
