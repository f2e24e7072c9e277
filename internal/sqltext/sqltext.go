// Package sqltext reads the SQL of the command's --where and --set. Only the command
// links it: in Go, a filter is built from values.
package sqltext

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/where"
)

// maxDepth bounds the parser's recursion.
const maxDepth = 200

var tokens = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "Space", Pattern: `\s+`},
	{Name: "Text", Pattern: `'(?:[^']|'')*'`},
	{Name: "QuotedName", Pattern: "\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`"},
	{Name: "Number", Pattern: `[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`},
	{Name: "Word", Pattern: `[\pL_][\pL\pM\pN_]*`},
	{Name: "Sign", Pattern: `<>|!=|<=|>=|==|[=<>(),.]`},
})

func newParser[G any]() *participle.Parser[G] {
	return participle.MustBuild[G](
		participle.Lexer(tokens), participle.Elide("Space"), participle.CaseInsensitive("Word"))
}

// Where reads a condition. Its errors match errs.ErrBadInput.
func Where(text string) (*where.Filter, error) {
	const advice = "write a column, a comparison and a value, as in \"city = 'Oslo' AND fare > 10\""
	parsed, err := parse[disjunction](text)
	if err != nil {
		return nil, errs.BadInput("%w; %s", err, advice)
	}
	return parsed.filter(), nil
}

// bareAssignment is what a shell leaves of status='closed'. It has no space around its
// sign, and no quote, bracket or second sign that would make it look like SQL.
var bareAssignment = regexp.MustCompile(`^([^\s='"]+)=([^\s='"()][^='"()]*)?$`)

// Set reads assignments such as "status = 'closed', note = NULL", and adds them to values.
func Set(text string, values map[string]any) error {
	const advice = "write a column and a value, with text in single quotes, as in \"status = 'closed'\""
	parsed, err := parse[assignments](text)
	if bare := bareAssignment.FindStringSubmatch(text); bare != nil && (err != nil || !parsed.List[0].Value.Null) {
		// As text, the value is read by its column's type: 007 stays that in a string column.
		parsed = &assignments{List: []assignment{{column{Names: bare[1:2]}, literal{Text: new("'" + bare[2] + "'")}}}}
		err = nil
	}
	if err != nil {
		return errs.BadInput("%w; %s", err, advice)
	}
	for _, a := range parsed.List {
		column := a.Column.path()
		if _, repeated := values[column]; repeated {
			return errs.BadInput("column %q is set twice", column)
		}
		values[column] = a.Value.value()
	}
	return nil
}

func parse[G any](text string) (*G, error) {
	parser := newParser[G]()
	all, err := parser.Lex("", strings.NewReader(text))
	if err == nil {
		err = checkDepth(all)
	}
	var parsed *G
	if err == nil {
		parsed, err = parser.ParseString("", text)
	}
	// The library's own messages name the rules of the grammar.
	if unexpected, ok := errors.AsType[*participle.UnexpectedTokenError](err); ok {
		if unexpected.Unexpected.EOF() {
			return nil, errors.New("the text ends early")
		}
		at := unexpected.Unexpected
		return nil, fmt.Errorf("unexpected %.40q at character %d", at.Value, at.Pos.Column)
	}
	return parsed, err
}

func checkDepth(all []lexer.Token) error {
	depth := 0
	for _, token := range all {
		switch token.Value {
		case "(":
			depth++
		case ")":
			depth--
		}
		if depth > maxDepth {
			return fmt.Errorf("brackets are nested more than %d deep", maxDepth)
		}
	}
	return nil
}
