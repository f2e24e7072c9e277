package sqlsource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/table"
)

// A field is a column of the source.
type field struct {
	// header is the name that the database gives the column, and that the table
	// is given. name is the one that our SQL uses. They differ if a header repeats.
	header, name string
	kind         arrow.DataType
	// textByAccident marks a column that is text only because no other type holds
	// its values. As text they sort in another order than in the database.
	textByAccident bool
	inKey          bool

	cast string  // follows the name in a SELECT
	wire decoder // on PostgreSQL
}

func headersOf(fields []*field) []string {
	headers := make([]string, len(fields))
	for i, f := range fields {
		headers[i] = f.header
	}
	return headers
}

func schemaOf(fields []*field) *arrow.Schema {
	columns := make([]arrow.Field, len(fields))
	for i, f := range fields {
		columns[i] = arrow.Field{Name: f.header, Type: f.kind, Nullable: true}
	}
	return arrow.NewSchema(columns, nil)
}

// describe finds the source's columns.
func (s *Source) describe(ctx context.Context) (err error) {
	s.fields, err = s.db.describe(ctx, s.from)
	if err != nil {
		return fmt.Errorf("finding the source's columns: %w", err)
	}
	s.schema = schemaOf(s.fields)

	// A join can give two columns one name, by which SQL could pick neither.
	headers := headersOf(s.fields)
	aliases := make([]string, len(s.fields))
	repeats := false
	for i, f := range s.fields {
		f.name = f.header
		if slices.Contains(headers[:i], f.header) {
			f.name = fmt.Sprint("weir column ", i)
			repeats = true
		}
		aliases[i] = quote(f.name)
	}
	if repeats {
		s.from += "(" + strings.Join(aliases, ", ") + ")"
	}
	return nil
}

// field returns the column that a user's name means. Every such name passes
// through it, since SQLite would take an unknown one for a string.
func (s *Source) field(given string) (*field, error) {
	return s.fieldAt(names.Given([]string{given}), 0, given)
}

// fieldsFor returns a function from a column of the table to the one that fills it.
func (s *Source) fieldsFor(target *table.Table) func(stored string) (*field, error) {
	columns := target.Schema()
	index, all := names.Columns(columns), names.Of(columns.Fields())
	return func(stored string) (*field, error) { return s.fieldAt(index, slices.Index(all, stored), stored) }
}

// fieldAt returns the column that matches the name at a position of an index.
func (s *Source) fieldAt(index *names.Index, position int, name string) (*field, error) {
	headers := headersOf(s.fields)
	found := slices.Index(index.Match(headers), position)
	if position < 0 || found < 0 {
		return nil, errs.BadInput("the source has no column %q: it has %s", name, strings.Join(headers, ", "))
	}
	return s.fields[found], nil
}

// fieldsBy returns the column for each of some names.
func fieldsBy(find func(name string) (*field, error), given []string) (fields []*field, err error) {
	for _, name := range given {
		f, err := find(name)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// primaryKey returns the columns of the primary key, if the source has one.
func (s *Source) primaryKey(ctx context.Context) ([]*field, error) {
	if s.options.Table == "" {
		return nil, nil
	}
	primary, err := s.db.primaryKey(ctx, s.options.Table)
	if err != nil {
		return nil, fmt.Errorf("finding the primary key of %q: %w", s.options.Table, err)
	}
	return fieldsBy(s.field, primary)
}

func (s *Source) chooseKey(target *table.Table, primary []*field) (err error) {
	switch {
	case len(s.options.Key) > 0:
		s.key, err = fieldsBy(s.field, s.options.Key)
	case target != nil && len(target.Config().Key) > 0:
		s.key, err = fieldsBy(s.fieldsFor(target), target.Config().Key)
	case len(primary) > 0:
		s.key = primary
	default:
		err = errors.New("the source has no primary key: name the key columns")
	}
	for _, f := range s.key {
		f.inKey = true
	}
	return err
}

// checkOrdering refuses an ordering column that would be text by accident. It
// does so for an existing table too, whose column became text in the same way.
func (s *Source) checkOrdering(target *table.Table) error {
	find, orderBy := s.field, s.options.OrderBy
	if target != nil {
		find = s.fieldsFor(target)
		orderBy = target.Config().OrderBy
	}
	fields, err := fieldsBy(find, orderBy)
	if err != nil {
		return err
	}
	for _, f := range fields {
		if !f.textByAccident {
			continue
		}
		if err := textual.CheckOrdering([]string{f.header}, arrow.Field{Name: f.header, Type: f.kind}); err != nil {
			return fmt.Errorf("%w: in a query, cast it to bigint, numeric(p, s) or text", err)
		}
	}
	return nil
}
