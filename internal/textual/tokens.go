package textual

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/parquet-go/jsonlite"

	"github.com/weirlake/weir/internal/errs"
)

// maxNesting is the deepest that a table's columns go. The row is one level more.
const maxNesting = 32

var (
	errTooDeep       = errs.BadInput("the JSON is nested more than %d deep", maxNesting)
	errLoneSurrogate = errors.New("has half of a surrogate pair, which is not Unicode")
)

// tokens walks one JSON text. A value's first token is read by the caller, and
// its others by whoever takes the value.
type tokens struct {
	text string
	// read is how many of its bytes are consumed.
	read       int
	hasEscapes bool
	depth      int
	place      *Place
	scratch    []byte
}

// reset starts on a text, and returns its first token.
func (t *tokens) reset(text string) string {
	t.text = text
	t.read = 0
	t.hasEscapes = strings.IndexByte(text, '\\') >= 0
	t.depth = 0
	return t.next()
}

// next returns the next token, or "" at the end.
func (t *tokens) next() string {
	token, ok := jsonlite.Tokenize(t.text[t.read:]).Next()
	if ok {
		t.read = offsetIn(t.text, token) + len(token)
	}
	return token
}

// take consumes some whole tokens, if they come next and are spelled exactly so.
func (t *tokens) take(spelling string) bool {
	found := strings.HasPrefix(t.text[t.read:], spelling)
	if found {
		t.read += len(spelling)
	}
	return found
}

func unexpected(token, want string) error {
	if token == "" {
		return errs.BadInput("the JSON ends where %s should be", want)
	}
	return errs.BadInput("the JSON has %s where %s should be", Excerpt(token), want)
}

func (t *tokens) end() error {
	if token := t.next(); token != "" {
		return unexpected(token, "its end")
	}
	return nil
}

// enter follows an opening bracket. nextItem leaves the level again.
func (t *tokens) enter() error {
	if t.depth > maxNesting {
		return errTooDeep
	}
	t.depth++
	return nil
}

// nextItem returns the first token of the nth item before a closing bracket, if there is one.
func (t *tokens) nextItem(n int, bracket string) (first string, found bool, err error) {
	token := t.next()
	switch {
	case token == bracket:
		t.depth--
		return "", false, nil
	case n == 0:
		return token, true, nil
	case token == ",":
		return t.next(), true, nil
	}
	return "", false, unexpected(token, "a comma or "+bracket)
}

// nextName reads up to the value of an object's nth member, if there is one.
func (t *tokens) nextName(n int) (name string, found bool, err error) {
	quoted, found, err := t.nextItem(n, "}")
	if !found {
		return "", false, err
	}
	if !isQuoted(quoted) {
		return "", false, unexpected(quoted, "a quoted name")
	}
	if token := t.next(); token != ":" {
		return "", false, unexpected(token, "a colon")
	}
	name, err = t.unquote(quoted)
	if len(name) != len(quoted)-len(`""`) {
		name = strings.Clone(name) // it lies in scratch, which the value may need
	}
	return name, err == nil, err
}

// elements follows a "[", and passes the first token of each element.
func (t *tokens) elements(element func(first string) error) error {
	if err := t.enter(); err != nil {
		return err
	}
	for n := 0; ; n++ {
		first, found, err := t.nextItem(n, "]")
		if !found {
			return err
		}
		if err := element(first); err != nil {
			return err
		}
	}
}

// members follows a "{", and passes each name with the first token of its value.
func (t *tokens) members(member func(name, first string) error) error {
	if err := t.enter(); err != nil {
		return err
	}
	for n := 0; ; n++ {
		name, found, err := t.nextName(n)
		if !found {
			return err
		}
		if err := member(name, t.next()); err != nil {
			return inColumn(name, err)
		}
	}
}

func isQuoted(token string) bool {
	return len(token) > 1 && token[0] == '"' && token[len(token)-1] == '"'
}

// scalar returns a string's content, or a number or a word as it is written.
func (t *tokens) scalar(token string) (string, error) {
	if isQuoted(token) {
		return t.unquote(token)
	}
	isDigits := token != "" && countDigits(token) == len(token)
	if isDigits || jsonlite.Valid(token) || isNonFinite(token) { // Python writes NaN bare
		return token, nil
	}
	return "", unexpected(token, "a value")
}

func (t *tokens) unquote(token string) (_ string, err error) {
	if !t.hasEscapes || strings.IndexByte(token, '\\') < 0 {
		return token[1 : len(token)-1], nil
	}
	t.scratch, err = jsonlite.AppendUnquote(t.scratch[:0], token)
	if err != nil {
		return "", valueError(token, fmt.Errorf("is not a JSON string: %w", err))
	}
	text := View(t.scratch)
	if replacedSurrogate(token, text) {
		return "", valueError(token, errLoneSurrogate)
	}
	return text, nil
}

// replacedSurrogate reports whether unquoting made a U+FFFD that the token does not spell.
func replacedSurrogate(token, text string) bool {
	const replacement = string(utf8.RuneError)
	made := strings.Count(text, replacement)
	if made == 0 {
		return false
	}
	escapes := strings.ToLower(strings.ReplaceAll(token, `\\`, ""))
	return made > strings.Count(token, replacement)+strings.Count(escapes, `\ufffd`)
}

// skip passes over a value.
func (t *tokens) skip(first string) error {
	switch first {
	case "{":
		return t.members(func(_, first string) error { return t.skip(first) })
	case "[":
		return t.elements(t.skip)
	}
	_, err := t.scalar(first)
	return err
}

// value returns a scalar's text, or the JSON of an object or array.
func (t *tokens) value(first string) (string, error) {
	if first != "{" && first != "[" {
		return t.scalar(first)
	}
	if err := t.skip(first); err != nil {
		return "", err
	}
	return t.text[offsetIn(t.text, first):t.read], nil
}
