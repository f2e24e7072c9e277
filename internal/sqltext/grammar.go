package sqltext

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/where"
)

// The tags of these types are the grammar, in participle's notation.

type disjunction struct {
	Terms []*conjunction `parser:"@@ ('OR' @@)*"`
}

type conjunction struct {
	Terms []*term `parser:"@@ ('AND' @@)*"`
}

type term struct {
	Nots      []string     `parser:"@'NOT'*"`
	Bracketed *disjunction `parser:"( '(' @@ ')'"`
	Test      *test        `parser:"| @@ )"`
}

// test without anything after its column means that a bool is true.
type test struct {
	Column     column      `parser:"@@"`
	Comparison *comparison `parser:"( @@"`
	Null       *nullTest   `parser:"| @@"`
	Among      *among      `parser:"| @@ )?"`
}

type comparison struct {
	Sign  string  `parser:"@('=' | '==' | '<>' | '!=' | '<' | '<=' | '>' | '>=')"`
	Value literal `parser:"@@"`
}

type nullTest struct {
	Not bool `parser:"'IS' @'NOT'? 'NULL'"`
}

type among struct {
	Not     bool      `parser:"@'NOT'?"`
	In      []literal `parser:"( 'IN' '(' @@ (',' @@)* ')'"`
	Between []literal `parser:"| 'BETWEEN' @@ 'AND' @@ )"`
}

type column struct {
	Names []string `parser:"@(Word | QuotedName) ('.' @(Word | QuotedName))*"`
}

type literal struct {
	Text   *string `parser:"  ('DATE' | 'TIMESTAMP')? @Text"`
	Number *number `parser:"| @Number"`
	True   bool    `parser:"| @'TRUE'"`
	False  bool    `parser:"| @'FALSE'"`
	Null   bool    `parser:"| @'NULL'"`
}

type assignments struct {
	List []assignment `parser:"@@ (',' @@)*"`
}

type assignment struct {
	Column column  `parser:"@@ '='"`
	Value  literal `parser:"@@"`
}

// number is exact, so that it compares rightly with integers and decimals.
type number struct{ exact *big.Rat }

// Capture implements participle.Capture.
func (n *number) Capture(values []string) error {
	var ok bool
	n.exact, ok = predicate.ParseNumber(values[0])
	if !ok {
		return fmt.Errorf("the number %.40s is out of range", values[0])
	}
	return nil
}

var comparisons = map[string]func(column string, value any) *where.Filter{
	"=": where.Eq, "==": where.Eq, "<>": where.Ne, "!=": where.Ne,
	"<": where.Lt, "<=": where.Le, ">": where.Gt, ">=": where.Ge,
}

func (d *disjunction) filter() *where.Filter { return join(where.Or, d.Terms) }
func (c *conjunction) filter() *where.Filter { return join(where.And, c.Terms) }

func join[T interface{ filter() *where.Filter }](with func(...*where.Filter) *where.Filter, terms []T) *where.Filter {
	filters := make([]*where.Filter, len(terms))
	for i, t := range terms {
		filters[i] = t.filter()
	}
	if len(filters) == 1 {
		return filters[0]
	}
	return with(filters...)
}

func (t *term) filter() *where.Filter {
	negated := len(t.Nots)%2 == 1
	if t.Bracketed != nil {
		return negateIf(negated, t.Bracketed.filter())
	}
	return negateIf(negated, t.Test.filter())
}

func (t *test) filter() *where.Filter {
	path := t.Column.path()
	switch {
	case t.Comparison != nil:
		return comparisons[t.Comparison.Sign](path, t.Comparison.Value.value())
	case t.Null != nil:
		return negateIf(t.Null.Not, where.IsNull(path))
	case t.Among != nil:
		return negateIf(t.Among.Not, t.Among.filter(path))
	}
	return where.Eq(path, true)
}

func (a *among) filter(path string) *where.Filter {
	if a.Between != nil {
		return where.And(where.Ge(path, a.Between[0].value()), where.Le(path, a.Between[1].value()))
	}
	values := make([]any, len(a.In))
	for i, l := range a.In {
		values[i] = l.value()
	}
	return where.In(path, values...)
}

func negateIf(negated bool, f *where.Filter) *where.Filter {
	if negated {
		return where.Not(f)
	}
	return f
}

func (c column) path() string {
	names := make([]string, len(c.Names))
	for i, name := range c.Names {
		names[i] = name
		if name[0] == '"' || name[0] == '`' {
			names[i] = unquote(name)
		}
	}
	return strings.Join(names, ".")
}

func (l literal) value() any {
	switch {
	case l.Text != nil:
		return unquote(*l.Text)
	case l.Number != nil:
		return l.Number.exact
	case l.Null:
		return nil
	}
	return l.True
}

// unquote removes the quotes around a token. Within them, a doubled one stands for itself.
func unquote(token string) string {
	quote := token[:1]
	return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
}
