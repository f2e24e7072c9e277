package basefile

import (
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// rewrite returns a schema in which change has had its say on every node, children
// first. It returns s itself if nothing changes.
func rewrite(s *schema.Schema, change func(schema.Node) (schema.Node, error)) (*schema.Schema, error) {
	root, err := rewriteNode(s.Root(), change)
	if err != nil || root == schema.Node(s.Root()) {
		return s, err
	}
	changed := schema.NewSchema(root.(*schema.GroupNode))
	orders := make([]parquet.ColumnOrder, s.NumColumns())
	for i := range orders {
		orders[i] = s.Column(i).ColumnOrder()
	}
	return changed, changed.UpdateColumnOrders(orders)
}

func rewriteNode(node schema.Node, change func(schema.Node) (schema.Node, error)) (_ schema.Node, err error) {
	group, ok := node.(*schema.GroupNode)
	if !ok {
		return change(node)
	}
	fields := make(schema.FieldList, group.NumFields())
	changed := false
	for i := range fields {
		fields[i], err = rewriteNode(group.Field(i), change)
		if err != nil {
			return nil, err
		}
		changed = changed || fields[i] != group.Field(i)
	}
	if changed {
		kind := group.ConvertedType()
		node, err = schema.NewGroupNodeConverted(group.Name(), group.RepetitionType(), fields, kind, group.FieldID())
		if err != nil {
			return nil, err
		}
	}
	return change(node)
}

// threeLevelList rewrites Spark's two-level lists of lists and of maps, which
// arrow-go misreads. A repeated group and a repeated group around a required one
// have the same levels, so the pages need no change.
func threeLevelList(node schema.Node) (schema.Node, error) {
	group, ok := node.(*schema.GroupNode)
	if !ok || group.RepetitionType() != parquet.Repetitions.Repeated || group.NumFields() != 1 {
		return node, nil
	}
	kind := group.ConvertedType()
	if kind != schema.ConvertedTypes.List && kind != schema.ConvertedTypes.Map {
		return node, nil
	}
	inner := schema.FieldList{group.Field(0)}
	element, err := schema.NewGroupNodeConverted("element", parquet.Repetitions.Required, inner, kind, -1)
	if err != nil {
		return nil, err
	}
	return schema.NewGroupNode("list", parquet.Repetitions.Repeated, schema.FieldList{element}, -1)
}

// textAsString marks JSON and enums as the strings that they are. arrow-go takes them for binary.
func textAsString(node schema.Node) (schema.Node, error) {
	switch node.LogicalType().(type) {
	case schema.JSONLogicalType, schema.EnumLogicalType:
		return schema.NewPrimitiveNodeLogical(node.Name(), node.RepetitionType(), schema.StringLogicalType{},
			parquet.Types.ByteArray, -1, node.FieldID())
	}
	return node, nil
}
