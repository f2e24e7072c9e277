package textual

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/names"
)

// column parses values into a builder. It is a column of rows, a field of a
// struct, or the elements of a list or a map.
type column struct {
	*builder
	id    arrow.Type
	style Style
	epoch *epochUnit // or nil, if numbers are not times
	// watch, unless nil, is shown the values that appendPlain does not take.
	watch *Survey

	fields  *record // of a struct
	element *column // of a list or a map

	number  number
	scratch []byte
}

func newColumn(field arrow.Field, b *builder, style Style, watch *Survey) (_ *column, err error) {
	c := &column{builder: b, id: field.Type.ID(), style: style, epoch: epochUnitOf(field), watch: watch}
	inner := style
	inner.Decimal = 0 // nested values are JSON
	switch t := field.Type.(type) {
	case *arrow.StructType:
		c.fields, err = newRecord(t.Fields(), b.children, fieldOptions(t, inner, watch))
	case *arrow.MapType:
		if t.KeyType().ID() != arrow.STRING {
			return nil, fmt.Errorf("%s cannot be read from text", t)
		}
		items := b.children[0].children[1]
		c.element, err = newColumn(t.ItemField(), items, inner, watch.memberOrNil(""))
	case *arrow.ListType:
		c.element, err = newColumn(t.ElemField(), b.children[0], inner, watch.elementOrNil())
	default:
		if !canParse(t) {
			return nil, fmt.Errorf("%s cannot be read from text", t)
		}
	}
	return c, err
}

func canParse(t arrow.DataType) bool {
	switch t.ID() {
	case arrow.NULL, arrow.BOOL, arrow.INT32, arrow.INT64, arrow.FLOAT32, arrow.FLOAT64,
		arrow.DECIMAL128, arrow.DATE32, arrow.STRING, arrow.BINARY:
		return true
	case arrow.TIMESTAMP:
		return t.(*arrow.TimestampType).Unit == arrow.Microsecond
	}
	return false
}

// fieldOptions reads a struct's members by the table's rule for names.
func fieldOptions(t *arrow.StructType, style Style, watch *Survey) RowOptions {
	index := names.Fields(t)
	return RowOptions{
		Style: func(string) Style { return style },
		Watch: watch.memberOrNil,
		Column: func(member string) string {
			if watch != nil {
				watch.Member(member).occurrences++ // a new spelling may be a new field
			}
			if field, ok := index.Find(member); ok {
				return field.Name
			}
			return member
		},
	}
}

// appendText adds a CSV field. A nested value is JSON.
func (c *column) appendText(text string, t *tokens) error {
	if c.appendPlain(text) {
		return nil
	}
	if c.children == nil {
		if c.watch != nil {
			c.watch.AddText(text, t.place)
			c.stopWatchingIfSettled()
		}
		return c.parse(text)
	}
	if isMissing(text) {
		c.appendNull()
		return nil
	}
	if err := c.appendJSON(t, t.reset(text)); err != nil {
		return err
	}
	return t.end()
}

func (c *column) stopWatchingIfSettled() {
	if c.watch.Settled() {
		c.watch = nil
	}
}

// appendJSON adds the value that starts with a token.
func (c *column) appendJSON(t *tokens, first string) error {
	if first == "null" {
		c.appendNull()
		return nil
	}
	if c.children != nil {
		return c.appendNestedJSON(t, first)
	}
	// A plain number is valid JSON, so it needs no other check.
	if arrow.IsInteger(c.id) || c.id == arrow.FLOAT64 || c.id == arrow.BOOL {
		if c.appendPlain(first) {
			return nil
		}
	}
	text, err := t.value(first)
	if err != nil {
		return err
	}
	wantsString := c.id == arrow.STRING || c.id == arrow.DATE32 || c.id == arrow.TIMESTAMP
	if wantsString && c.appendPlain(text) {
		return nil
	}
	if c.watch != nil {
		c.watch.addJSONText(first, text, t.place)
		c.stopWatchingIfSettled()
	}
	return c.parse(text)
}

func (c *column) appendNestedJSON(t *tokens, first string) (err error) {
	switch {
	case c.id == arrow.STRUCT && first == "{":
		err = c.fields.appendObject(t)
	case c.id == arrow.LIST && first == "[":
		err = t.elements(func(first string) error { return c.element.appendJSON(t, first) })
	case c.id == arrow.MAP && first == "{":
		entries := c.children[0]
		err = t.members(func(name, first string) error {
			entries.children[0].appendString(name)
			entries.appendNested()
			return c.element.appendJSON(t, first)
		})
	default:
		err = unexpected(first, "a value of "+TypeName(c.dataType))
	}
	if err == nil {
		c.appendNested()
	}
	return err
}
