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
	// in the same order, so a comparison spares the tokens and the look-up.
	usualOrder []member
	unusual    member
}

type member struct {
	// lead is the text between the value before and the member's own, such as `,"id":`.
	lead     string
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
	if err := t.enter(); err != nil {
		return err
	}
	clear(r.filled)
	for n := 0; ; n++ {
		m, err := r.nextMember(t, n)
		if err != nil {
			return err
		}
		if m == nil {
			break
		}
		if err := r.appendMember(t, m.position); err != nil {
			return inColumn(m.name, err)
		}
	}
	for i, filled := range r.filled {
		if !filled {
			r.columns[i].appendNull()
		}
	}
	return nil
}

func (r *record) appendMember(t *tokens, position int) error {
	switch {
	case position == ignored:
		return t.skip(t.next())
	case r.filled[position]:
		return errors.New("the object has it twice")
	}
	r.filled[position] = true
	return r.columns[position].appendJSON(t, t.next())
}

// nextMember reads up to the value of an object's nth member, or returns nil at
// the object's end. The result is valid until the next call.
func (r *record) nextMember(t *tokens, n int) (*member, error) {
	if n < len(r.usualOrder) && t.take(r.usualOrder[n].lead) {
		return &r.usualOrder[n], nil
	}
	start := t.read
	name, found, err := t.nextName(n)
	if !found {
		return nil, err
	}
	position, known := r.position(name)
	if !known {
		return nil, inColumn(name, ErrUnknownColumn)
	}
	if n == len(r.usualOrder) {
		r.usualOrder = append(r.usualOrder, member{strings.Clone(t.text[start:t.read]), strings.Clone(name), position})
	}
	r.unusual = member{name: name, position: position}
	return &r.unusual, nil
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
