package textual

import (
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/jsonlite"
)

// maxDepth is the deepest JSON that is read, as deep as a table's columns go.
const maxDepth = 33

var errTooDeep = fmt.Errorf("the JSON is nested more than %d deep", maxDepth-1)

// tokens walks one JSON text. A value's first token is read by the caller, and
// its others by whoever takes the value.
type tokens struct {
	jsonlite.Tokenizer
	text    string
	last    string
	depth   int
	scratch []byte
}

// reset starts on a text, and returns its first token.
func (t *tokens) reset(text string) string {
	t.Tokenizer, t.text, t.depth = *jsonlite.Tokenize(text), text, 0
	return t.next()
}

func (t *tokens) next() string {
	t.last, _ = t.Next()
	return t.last
}

func unexpected(token, want string) error {
	if token == "" {
		return fmt.Errorf("the JSON ends where %s should be", want)
	}
	return fmt.Errorf("the JSON has %s where %s should be", Excerpt(token), want)
}

func (t *tokens) end() error {
	if t.next() != "" {
		return unexpected(t.last, "its end")
	}
	return nil
}

// object walks a whole text that must be one object.
func (t *tokens) object(text string, member func(name, first string) error) error {
	if first := t.reset(text); first != "{" {
		return unexpected(first, "an object")
	}
	if err := t.members(member); err != nil {
		return err
	}
	return t.end()
}

// elements follows a "[", and passes the first token of each element.
func (t *tokens) elements(element func(first string) error) error { return t.until("]", element) }

// members follows a "{". A name is valid until the next string is unquoted.
func (t *tokens) members(member func(name, first string) error) error {
	return t.until("}", func(quoted string) error {
		if !strings.HasPrefix(quoted, `"`) {
			return unexpected(quoted, "a quoted name")
		}
		name, err := t.scalar(quoted)
		if err != nil {
			return err
		}
		if t.next() != ":" {
			return unexpected(t.last, "a colon")
		}
		return inColumn(quoted[1:len(quoted)-1], member(name, t.next()))
	})
}

func (t *tokens) until(end string, item func(first string) error) error {
	if t.depth++; t.depth > maxDepth {
		return errTooDeep
	}
	for more := t.next() != end; more; {
		if err := item(t.last); err != nil {
			return err
		}
		if more = t.next() == ","; more {
			t.next()
		} else if t.last != end {
			return unexpected(t.last, "a comma or "+end)
		}
	}
	t.depth--
	return nil
}

// scalar returns a string's content, or a number or a word as it is written.
func (t *tokens) scalar(token string) (_ string, err error) {
	switch {
	case len(token) > 1 && token[0] == '"' && token[len(token)-1] == '"':
		if strings.IndexByte(token, '\\') < 0 {
			return token[1 : len(token)-1], nil
		}
		if t.scratch, err = jsonlite.AppendUnquote(t.scratch[:0], token); err != nil {
			return "", valueError(token, fmt.Errorf("is not a JSON string: %w", err))
		}
		return View(t.scratch), nil
	case token != "" && (countDigits(token) == len(token) || jsonlite.Valid(token)), isNonFinite(token): // Python writes NaN bare
		return token, nil
	}
	return "", unexpected(token, "a value")
}

// skip passes over a value.
func (t *tokens) skip(first string) (err error) {
	switch first {
	case "{":
		return t.members(func(_, first string) error { return t.skip(first) })
	case "[":
		return t.elements(t.skip)
	}
	_, err = t.scalar(first)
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

// columnError says in which column, or field of one, a value is wrong.
type columnError struct {
	path string
	err  error
}

func (e *columnError) Error() string { return fmt.Sprintf("column %s: %v", Excerpt(e.path), e.err) }
func (e *columnError) Unwrap() error { return e.err }

func inColumn(name string, err error) error {
	if err == nil {
		return nil
	}
	if inner := (*columnError)(nil); errors.As(err, &inner) {
		return &columnError{name + "." + inner.path, inner.err}
	}
	return &columnError{strings.Clone(name), err}
}
