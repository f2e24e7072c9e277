package names

import (
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// None is the position of a name that finds no field.
const None = -1

// Index finds the columns of a table, or the fields of one struct, by the names
// in the input. Build it once, not for each row. It is safe for concurrent use.
type Index struct {
	fields []arrow.Field
	// steps are the ways to compare names, from the strictest to the loosest.
	steps [stepCount]step
}

// step groups the positions of fields by one form of their names.
type step struct {
	form      func(string) string
	positions map[string][]int
}

const (
	byHeader = iota
	byStoredName
	byLowerCaseHeader
	byFoldedHeader
	byFoldedStoredName
	byWordsAlone
	stepCount
)

// Columns indexes a table's columns. A nil schema has none.
func Columns(table *arrow.Schema) *Index {
	if table == nil {
		return newIndex(nil, nil)
	}
	return newIndex(table.Fields(), unknownHeaders(table))
}

// Fields indexes the fields of a struct in a table. Any other type has none.
func Fields(t arrow.DataType) *Index {
	if parent, ok := t.(*arrow.StructType); ok {
		return newIndex(parent.Fields(), nil)
	}
	return newIndex(nil, nil)
}

// Given indexes names that a user gave in a flag or a setting, so that Match
// finds them among the headers of input for which there is no table yet.
func Given(given []string) *Index {
	fields := make([]arrow.Field, len(given))
	for i, name := range given {
		fields[i] = StoredAs(arrow.Field{Name: name}, Legal(name))
	}
	return newIndex(fields, given)
}

func newIndex(fields []arrow.Field, unknownHeaders []string) *Index {
	x := &Index{fields: fields}
	asIs := func(name string) string { return name }
	forms := [stepCount]func(string) string{asIs, asIs, strings.ToLower, Fold, Fold, foldWithoutSigns}
	for i, form := range forms {
		x.steps[i] = step{form, make(map[string][]int, len(fields))}
	}
	unknown := setOf(unknownHeaders)
	for i, f := range fields {
		x.steps[byHeader].add(Header(f), i)
		x.steps[byStoredName].add(f.Name, i)
		x.steps[byLowerCaseHeader].add(Header(f), i)
		x.steps[byFoldedHeader].add(Header(f), i)
		x.steps[byFoldedStoredName].add(f.Name, i)
		if unknown[f.Name] {
			x.steps[byWordsAlone].add(f.Name, i)
		}
	}
	return x
}

func (s step) add(name string, position int) {
	key := s.form(name)
	s.positions[key] = append(s.positions[key], position)
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// Field returns the field at a position, with the type that TypeOf gives.
func (x *Index) Field(position int) arrow.Field {
	f := x.fields[position]
	f.Type = TypeOf(f)
	return f
}

// Find returns the field that one name means, as Field does. Where names come
// together, as in a header row, use Match: it keeps two of them from one field.
func (x *Index) Find(name string) (arrow.Field, bool) {
	for _, s := range x.steps {
		if found := s.positions[s.form(name)]; len(found) > 0 {
			return x.Field(found[0]), true
		}
	}
	return arrow.Field{}, false
}

// Match returns, for each of an input's names, the position of its field or
// None. No field is found twice: the closer spelling has it, and repeated names
// find their fields in order.
func (x *Index) Match(input []string) []int {
	matches := slices.Repeat([]int{None}, len(input))
	taken := make([]bool, len(x.fields))
	present := setOf(input)
	for stepNumber, s := range x.steps {
		tried := map[string]int{} // how many fields of each form, so that none is tried twice
		for i, name := range input {
			if matches[i] != None {
				continue
			}
			key := s.form(name)
			for _, position := range s.positions[key][tried[key]:] {
				tried[key]++
				if taken[position] || stepNumber == byHeader && x.comesUnderStoredName(position, present) {
					continue
				}
				matches[i] = position
				taken[position] = true
				break
			}
		}
	}
	return matches
}

// comesUnderStoredName is true where one field's header is another's stored
// name, and the input uses stored names, as the output of a scan does.
func (x *Index) comesUnderStoredName(position int, input map[string]bool) bool {
	f := x.fields[position]
	header := Header(f)
	return header != f.Name && input[f.Name] && len(x.steps[byStoredName].positions[header]) > 0
}

// Assign returns the stored name for each of an input's names: that of its
// field, or else a legal one that no field has in any letter case.
func (x *Index) Assign(input []string) []string {
	used := make(map[string]bool, len(x.fields))
	for _, f := range x.fields {
		used[strings.ToLower(f.Name)] = true
	}
	stored := make([]string, len(input))
	for i, position := range x.Match(input) {
		if position != None {
			stored[i] = x.fields[position].Name
			continue
		}
		// A name that needs no change has first call on itself.
		if lower := strings.ToLower(input[i]); IsLegal(input[i]) && !used[lower] {
			stored[i] = input[i]
			used[lower] = true
		}
	}
	repeats := map[string]int{}
	for i, name := range input {
		if stored[i] != "" {
			continue
		}
		base := Legal(name)
		stored[i] = base
		for used[strings.ToLower(stored[i])] {
			repeats[base]++
			stored[i] = base + "_" + strconv.Itoa(repeats[base]+1)
		}
		used[strings.ToLower(stored[i])] = true
	}
	return stored
}

// Path returns the stored, dotted path for one that a user gave, such as
// "Customer.Order ID". A dot leads into a struct if there is one of that name,
// and is otherwise part of the name.
func (x *Index) Path(given string) (string, bool) {
	for dot, r := range given {
		if r != '.' {
			continue
		}
		parent, ok := x.Find(given[:dot])
		if !ok {
			continue
		}
		if rest, ok := pathWithin(parent.Type, given[dot+1:]); ok {
			return parent.Name + "." + rest, true
		}
	}
	f, ok := x.Find(given)
	return f.Name, ok
}

// pathWithin is Path below a field. The step into a list's "element" or a map's
// "value" may be left out.
func pathWithin(t arrow.DataType, given string) (string, bool) {
	var step string
	switch nested := t.(type) {
	case *arrow.MapType:
		step, t = "value", nested.ItemType()
	case *arrow.ListType:
		step, t = "element", nested.Elem()
	default:
		return Fields(t).Path(given)
	}
	rest, ok := pathWithin(t, given)
	if below, spelledOut := strings.CutPrefix(given, step+"."); spelledOut && !ok {
		rest, ok = pathWithin(t, below)
	}
	return step + "." + rest, ok
}

// Of returns the names of some fields.
func Of(fields []arrow.Field) []string {
	list := make([]string, len(fields))
	for i, f := range fields {
		list[i] = f.Name
	}
	return list
}
