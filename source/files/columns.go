package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/textual"
)

// deleteFlag is the column that turns a row into a delete.
const deleteFlag = "_hoodie_is_deleted"

// column is one that the table has or will get, under whatever names the files call it.
type column struct {
	// name is unique. header is what the first file calls a new column.
	name, header string
	inTable      bool
	// given is the field of the table or of Options.Schema. Without one its type is nil.
	given    arrow.Field
	declared bool

	isKey, isPartition bool
	// orderBy has the ordering fields that lie in this column, as paths from its header.
	orderBy  []string
	required bool

	// values is what all text files hold, and dataType what it is read as.
	values   textual.Survey
	dataType arrow.DataType
	// isParsed means that some file or directory gives the column as text.
	isParsed bool
}

func (c *column) isInferred() bool { return c.given.Type == nil || c.given.Type.ID() == arrow.NULL }

func (c *column) identifiesRows() bool { return c.isKey || c.isPartition || len(c.orderBy) > 0 }

func (c *column) style(base textual.Style) textual.Style {
	base.Key = c.isKey
	base.Declared = c.declared
	return base
}

// typeFor returns the type that the column gets if it has some values.
func (c *column) typeFor(values *textual.Survey, base textual.Style) (arrow.DataType, error) {
	t := values.Type(c.given.Type, c.style(base))
	if !c.isInferred() {
		return t, nil
	}
	// A float is no key or directory name, and 1.10 there is not 1.1.
	if arrow.IsFloating(t.ID()) && (c.isKey || c.isPartition) {
		if !values.HasFractions() {
			return nil, errs.BadInput("column %q identifies rows, and has whole numbers such as 1.0, "+
				"which as text differ from 1: give it the type int64, %w", c.header, textual.ErrMaybeText)
		}
		t = arrow.BinaryTypes.String
	}
	return t, textual.CheckOrdering(c.orderBy, arrow.Field{Name: c.header, Type: t})
}

// columnSet tells which names in different files mean the same column. It follows
// the table's rule, so that text is parsed by the type of the column that it will land in.
type columnSet struct {
	columns []*column
	byName  map[string]*column
	fields  []arrow.Field
	// metadata is the table's, which has a part of what it knows of its names.
	metadata arrow.Metadata
	index    *names.Index
}

func newColumnSet(table *arrow.Schema) *columnSet {
	s := &columnSet{byName: map[string]*column{}, index: names.Columns(table), fields: fieldsOf(table)}
	if table != nil {
		s.metadata = table.Metadata()
	}
	for i, field := range s.fields {
		s.add(&column{name: field.Name, header: names.Header(field), inTable: true, given: s.index.Field(i)})
	}
	return s
}

func (s *columnSet) add(c *column) {
	s.columns = append(s.columns, c)
	s.byName[c.name] = c
}

// assign returns a column for each of a file's names, and adds those that are new.
func (s *columnSet) assign(headers []string) []*column {
	assigned := make([]*column, len(headers))
	before := len(s.columns)
	for i, name := range s.index.Assign(headers) {
		if s.byName[name] == nil {
			c := &column{name: name, header: headers[i]}
			if name == deleteFlag {
				c.given.Type = arrow.FixedWidthTypes.Boolean
			}
			s.add(c)
			header := arrow.NewMetadata([]string{names.HeaderKey}, []string{c.header})
			s.fields = append(s.fields, arrow.Field{Name: name, Type: arrow.Null, Metadata: header})
		}
		assigned[i] = s.byName[name]
	}
	if len(s.columns) > before {
		s.index = names.Columns(arrow.NewSchema(s.fields, &s.metadata))
	}
	return assigned
}

// find returns the column that one name means, or nil.
func (s *columnSet) find(name string) *column {
	field, found := s.index.Find(name)
	if !found {
		return nil
	}
	return s.byName[field.Name]
}

// columnCandidates returns the names that a setting such as "day(at)" or "a.b" may mean.
func columnCandidates(setting string) []string {
	candidates := []string{setting}
	if _, inner, ok := strings.Cut(setting, "("); ok {
		setting = strings.TrimSuffix(inner, ")")
		candidates = append(candidates, setting)
	}
	if parent, _, ok := strings.Cut(setting, "."); ok {
		candidates = append(candidates, parent)
	}
	return candidates
}

// eachNamed visits the columns that some settings name, with the path inside each.
func (s *columnSet) eachNamed(settings []string, visit func(c *column, inside string)) {
	for _, setting := range settings {
		for _, name := range columnCandidates(setting) {
			if c := s.find(name); c != nil {
				visit(c, strings.TrimPrefix(setting, name))
				break
			}
		}
	}
}

// applyOptions marks the columns that the options name. Every file's must be assigned by now.
func (s *columnSet) applyOptions(o *Options) error {
	s.eachNamed(o.Key, func(c *column, inside string) {
		c.isKey = true
		c.required = c.required || inside == "" && len(o.Key) == 1 // a part of a composite key may be null
	})
	s.eachNamed(o.OrderBy, func(c *column, inside string) {
		c.orderBy = append(c.orderBy, c.header+inside)
		c.required = c.required || inside == ""
	})
	s.eachNamed(o.PartitionBy, func(c *column, _ string) { c.isPartition = true })
	for _, field := range fieldsOf(o.Schema) {
		c := s.find(field.Name)
		if c == nil || !c.isParsed {
			return fmt.Errorf("the schema has a column %q, which no CSV or JSON file has", field.Name)
		}
		// An epoch says how a time is spelled. The table's column keeps its zone, or its lack of one.
		if textual.IsEpoch(field) && !c.isInferred() && c.given.Type.ID() == arrow.TIMESTAMP {
			field.Type = c.given.Type
		}
		c.given = field
		c.declared = true
	}
	return nil
}

// memberGroups joins the names of JSON members that are spellings of one column,
// as ID and id are if no row has both.
func (s *columnSet) memberGroups(rows *textual.Survey) (groups [][]string) {
	groupOf := map[string]int{}
	for _, member := range rows.Names() {
		key := strings.ToLower(member)
		if c := s.find(member); c != nil {
			key = strings.ToLower(c.name)
		}
		group, found := groupOf[key]
		together := func(other string) bool { return rows.Together(member, other) }
		if !found || slices.ContainsFunc(groups[group], together) {
			group = len(groups)
			groupOf[key] = group
			groups = append(groups, nil)
		}
		groups[group] = append(groups[group], member)
	}
	return groups
}
