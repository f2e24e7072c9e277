package kafka

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/table"
)

const deleteFlag = "_hoodie_is_deleted"

// layout is the table as a session sees it: it may have columns that no commit has added yet.
type layout struct {
	fields  []arrow.Field
	config  table.Config
	changes bool // rows come from Debezium
}

// widening ends a session at a message that needs more of the table.
type widening struct{ layout }

func (*widening) Error() string { return "a message needs new columns" }

func (l layout) schema() *arrow.Schema { return arrow.NewSchema(l.fields, nil) }

// input is the schema of the rows, which say more than the table stores.
func (l layout) input() *arrow.Schema {
	controls := []arrow.Field{{Name: deleteFlag, Type: arrow.FixedWidthTypes.Boolean}}
	if l.changes {
		controls = append(controls, arrow.Field{Name: table.KeepColumn, Type: arrow.ListOf(arrow.BinaryTypes.String)})
	}
	return arrow.NewSchema(extend(l.fields, controls), nil)
}

func (l layout) ordersByLog() bool { return slices.Equal(l.config.OrderBy, []string{PositionColumn}) }

func (l layout) isKey(column string) bool {
	return slices.ContainsFunc(l.config.Key, func(path string) bool {
		top, _, _ := strings.Cut(path, ".")
		return top == column
	})
}

// with returns the layout with more columns, and whether that changed it.
func (l layout) with(more []arrow.Field) (layout, bool) {
	more = slices.DeleteFunc(slices.Clone(more), func(f arrow.Field) bool { return f.Name == deleteFlag || f.Name == table.KeepColumn })
	before := l.schema()
	l.fields = extend(l.fields, more)
	return l, !l.schema().Equal(before)
}

// currentLayout joins the table's columns, if it exists, with those given and proposed.
func (s *stream) currentLayout(stored *arrow.Schema) (layout, error) {
	l := layout{config: s.Config, changes: s.Debezium != nil}
	if stored != nil {
		l.fields, l.config = stored.Fields(), s.table.Config()
	} else if l.changes && len(l.config.OrderBy) == 0 {
		l.config.OrderBy = []string{PositionColumn}
	}
	if s.Schema != nil {
		l, _ = l.with(s.Schema.Fields())
	}
	l, _ = l.with(s.proposed.fields)
	if !l.changes {
		return l, nil
	}
	return l, l.suitsChanges()
}

// suitsChanges refuses a table in which a key alone cannot delete its row.
func (l layout) suitsChanges() error {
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

// extend adds new fields at any depth, and widens numbers as the table would.
// Any other difference leaves the old type, and values must then parse as that.
func extend(fields, more []arrow.Field) []arrow.Field {
	fields = slices.Clone(fields)
	index := make(map[string]int, len(fields))
	for i, f := range fields {
		index[f.Name] = i
	}
	for _, f := range more {
		if i, known := index[f.Name]; known {
			fields[i].Type = wider(fields[i].Type, f.Type)
		} else {
			fields = append(fields, arrow.Field{Name: f.Name, Type: f.Type, Nullable: true})
		}
	}
	return fields
}

func wider(old, other arrow.DataType) arrow.DataType {
	if old.ID() == arrow.INT32 && other.ID() == arrow.INT64 || old.ID() == arrow.FLOAT32 && other.ID() == arrow.FLOAT64 {
		return other
	}
	if old.ID() != other.ID() {
		return old
	}
	switch t := old.(type) {
	case *arrow.Decimal128Type:
		if o := other.(*arrow.Decimal128Type); o.Scale == t.Scale && o.Precision > t.Precision {
			return o
		}
	case *arrow.StructType:
		return arrow.StructOf(extend(t.Fields(), other.(*arrow.StructType).Fields())...)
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
