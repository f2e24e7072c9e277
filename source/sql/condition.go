package sqlsource

import (
	"fmt"
	"slices"
	"strings"
)

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// A condition picks rows. Its values are parameters, never part of its text.
type condition struct {
	text string
	args []any
}

var (
	everyRow = condition{text: "1 = 1"}
	noRow    = condition{text: "1 = 0"}
)

// and narrows a condition. The text may end in a comment.
func (c condition) and(text string) condition {
	return condition{c.text + " AND (" + text + "\n)", c.args}
}

// compare narrows a condition to the rows whose column compares so with a value,
// or that meet one of the alternatives.
func (s *Source) compare(c condition, column, operator string, value any, alternatives ...string) condition {
	c.args = append(slices.Clip(c.args), value)
	parameter := fmt.Sprintf(s.db.syntax().parameter, len(c.args))
	comparison := quote(column) + " " + operator + " " + parameter
	return c.and(strings.Join(append([]string{comparison}, alternatives...), " OR "))
}

func isNull(column string) string { return quote(column) + " IS NULL" }

// selecting returns the query for some expressions of the rows that meet a condition.
func (s *Source) selecting(what string, c condition) string {
	return "SELECT " + what + " FROM " + s.from + " WHERE " + c.text
}
