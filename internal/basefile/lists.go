package basefile

import (
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// standardLists rewrites Spark's two-level lists of lists and of maps, which
// arrow-go misreads, as three-level ones. A repeated group and a repeated group
// around a required one have the same levels, so the pages need no change.
func standardLists(s *schema.Schema) (*schema.Schema, error) {
	root, err := standardNode(s.Root())
	if err != nil || root == schema.Node(s.Root()) {
		return s, err
	}
	standard := schema.NewSchema(root.(*schema.GroupNode))
	orders := make([]parquet.ColumnOrder, s.NumColumns())
	for i := range orders {
		orders[i] = s.Column(i).ColumnOrder()
	}
	return standard, standard.UpdateColumnOrders(orders)
}

func standardNode(node schema.Node) (schema.Node, error) {
	group, ok := node.(*schema.GroupNode)
	if !ok {
		return node, nil
	}
	fields, changed := make(schema.FieldList, group.NumFields()), false
	for i := range fields {
		var err error
		if fields[i], err = standardNode(group.Field(i)); err != nil {
			return nil, err
		}
		changed = changed || fields[i] != group.Field(i)
	}
	kind := group.ConvertedType()
	if group.RepetitionType() == parquet.Repetitions.Repeated && (kind == schema.ConvertedTypes.List || kind == schema.ConvertedTypes.Map) && len(fields) == 1 {
		element, err := schema.NewGroupNodeConverted("element", parquet.Repetitions.Required, fields, kind, -1)
		if err != nil {
			return nil, err
		}
		return schema.NewGroupNode("list", parquet.Repetitions.Repeated, schema.FieldList{element}, -1)
	}
	if !changed {
		return node, nil
	}
	return schema.NewGroupNodeConverted(group.Name(), group.RepetitionType(), fields, kind, group.FieldID())
}
