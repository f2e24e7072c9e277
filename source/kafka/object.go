package kafka

import (
	"strings"

	"github.com/parquet-go/jsonlite"
)

const null = "null"

// object is a JSON object or array, split into the text of its members.
type object []member

type member struct{ name, value string }

// split takes valid JSON. Anything but an object or an array has no members.
func (o *object) split(text string) {
	*o = (*o)[:0]
	if text[0] != '{' && text[0] != '[' {
		return
	}
	var name string
	depth, start := 0, 1
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth++
		case depth > 0:
			if c == '}' || c == ']' {
				depth--
			}
		case c == ':':
			name, _ = jsonlite.Unquote(strings.TrimSpace(text[start:i])) // valid, like the whole
			start = i + 1
		case c == ',' || c == '}' || c == ']':
			if value := strings.TrimSpace(text[start:i]); value != "" {
				*o = append(*o, member{name, value})
			}
			start = i + 1
		}
	}
}

// get returns a member's value, or null if there is none.
func (o object) get(name string) string {
	for _, m := range o {
		if m.name == name {
			return m.value
		}
	}
	return null
}

// separate appends the comma that goes before all but the first member.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last != '{' && last != '[' {
		return append(dst, ',')
	}
	return dst
}

func appendName(dst []byte, name string) []byte {
	return append(jsonlite.AppendQuote(separate(dst), name), ':')
}
