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
	jsonlite.Tokenizer
	text    string
	last    string
	depth   int
	place   *Place
	scratch []byte
}

// reset starts on a text, and returns its first token.
func (t *tokens) reset(text string) string {
	t.Tokenizer = *jsonlite.Tokenize(text)
	t.text = text
	t.depth = 0
	return t.next()
}

// next returns the next token, or "" at the end.
func (t *tokens) next() string {
	t.last, _ = t.Next()
	return t.last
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

// elements follows a "[", and passes the first token of each element.
func (t *tokens) elements(element func(first string) error) error { return t.until("]", element) }

// members follows a "{". A name is valid until the next string is unquoted.
func (t *tokens) members(member func(name, first string) error) error {
	return t.until("}", func(quoted string) error {
		if !isQuoted(quoted) {
			return unexpected(quoted, "a quoted name")
		}
		name, err := t.unquote(quoted)
		if err != nil {
			return err
		}
		if token := t.next(); token != ":" {
			return unexpected(token, "a colon")
		}
		return inColumn(quoted[1:len(quoted)-1], member(name, t.next()))
	})
}

// until passes the first token of each item of a list that ends with a bracket.
func (t *tokens) until(bracket string, item func(first string) error) error {
	if t.depth > maxNesting {
		return errTooDeep
	}
	first := t.next()
	if first == bracket {
		return nil
	}
	t.depth++
	for {
		if err := item(first); err != nil {
			return err
		}
		switch token := t.next(); token {
		case ",":
			first = t.next()
		case bracket:
			t.depth--
			return nil
		default:
			return unexpected(token, "a comma or "+bracket)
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
	if strings.IndexByte(token, '\\') < 0 {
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
	return t.text[offsetIn(t.text, first) : offsetIn(t.text, t.last)+1], nil
}
