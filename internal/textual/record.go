package textual

import (
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// ignored is the position of a member that is not read.
const ignored = -1

// record is the columns of a row, or the fields of a struct.
type record struct {
	names   []string
	columns []*column
	byName  map[string]int
	// columnOf is RowOptions.Column, and byMember remembers its answers.
	columnOf func(member string) string
	byMember map[string]int
	// mayIgnore is false in a struct, where "" can be the name of a new field.
	mayIgnore bool
	// filled says which columns the current object has had.
	filled []bool
	// usualOrder has the members of the first objects. Later ones mostly have the same
	// in the same order, so a comparison spares the look-up.
	usualOrder []member
}

type member struct {
	name     string
	position int
}

func newRecord(fields []arrow.Field, builders []*builder, options RowOptions) (*record, error) {
	r := &record{columnOf: options.Column, byName: map[string]int{}, byMember: map[string]int{}}
	r.filled = make([]bool, len(fields))
	for i, field := range fields {
		var style Style
		if options.Style != nil {
			style = options.Style(field.Name)
		}
		var watch *Survey
		if options.Watch != nil {
			watch = options.Watch(field.Name)
		}
		c, err := newColumn(field, builders[i], style, watch)
		if err != nil {
			return nil, inColumn(field.Name, err)
		}
		r.names = append(r.names, field.Name)
		r.columns = append(r.columns, c)
		r.byName[field.Name] = i
	}
	return r, nil
}

// appendObject follows a "{". The columns that the object lacks get null.
func (r *record) appendObject(t *tokens) error {
	clear(r.filled)
	count := 0
	err := t.members(func(name, first string) error {
		position, known := r.positionAt(count, name)
		count++
		switch {
		case !known:
			return ErrUnknownColumn
		case position == ignored:
			return t.skip(first)
		case r.filled[position]:
			return errors.New("the object has it twice")
		}
		r.filled[position] = true
		return r.columns[position].appendJSON(t, first)
	})
	if err != nil {
		return err
	}
	for i, filled := range r.filled {
		if !filled {
			r.columns[i].appendNull()
		}
	}
	return nil
}

// positionAt finds the column of an object's nth member.
func (r *record) positionAt(n int, name string) (position int, known bool) {
	if n < len(r.usualOrder) && r.usualOrder[n].name == name {
		return r.usualOrder[n].position, true
	}
	position, known = r.position(name)
	if known && n == len(r.usualOrder) {
		r.usualOrder = append(r.usualOrder, member{strings.Clone(name), position})
	}
	return position, known
}

func (r *record) position(member string) (position int, known bool) {
	if r.columnOf == nil {
		position, known = r.byName[member]
		return position, known
	}
	position, known = r.byMember[member]
	if known {
		return position, true
	}
	member = strings.Clone(member)
	name := r.columnOf(member)
	if name == "" && r.mayIgnore {
		position, known = ignored, true
	} else {
		position, known = r.byName[name]
	}
	if known && len(r.byMember) < maxMembers {
		r.byMember[member] = position
	}
	return position, known
}
