package props

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"
)

// An escaped backslash is matched too, so that the "u" after it starts no escape.
var surrogatePair = regexp.MustCompile(`\\(?i:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})`)

// decode reads the text of java.util.Properties, which is ISO-8859-1.
func decode(data []byte) (map[string]string, error) {
	text, err := charmap.ISO8859_1.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	if missesKey(text) {
		return nil, errors.New("a line has a value but no key")
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes(surrogatePair.ReplaceAllFunc(text, joinSurrogates))
	if err != nil {
		return nil, err
	}
	return loaded.Map(), nil
}

// missesKey reports whether a line has a value without a key, on which the library leaves a
// goroutine behind. A regular expression would take milliseconds over a wide table's schema.
func missesKey(text []byte) bool {
	joined := bytes.ReplaceAll(text, []byte("\\\n"), []byte(`\`))
	for line := range bytes.FieldsFuncSeq(joined, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = bytes.TrimLeft(line, " \t\f")
		if len(line) > 0 && (line[0] == '=' || line[0] == ':') {
			return true
		}
	}
	return false
}

// joinSurrogates turns the two escapes with which Java writes an emoji into
// that character. The library would read each as U+FFFD.
func joinSurrogates(escapes []byte) []byte {
	if len(escapes) == len(`\\`) {
		return escapes
	}
	high, _ := strconv.ParseUint(string(escapes[2:6]), 16, 16) // the pattern has checked the digits
	low, _ := strconv.ParseUint(string(escapes[8:12]), 16, 16)
	return []byte(string(utf16.DecodeRune(rune(high), rune(low))))
}

// encode writes one line a key. Values keep bare ':' and '=', which suits Java
// and also hudi-rs, whose parser undoes no escapes.
func encode(values map[string]string) []byte {
	out := []byte(firstLine + "\n")
	for _, key := range slices.Sorted(maps.Keys(values)) {
		out = appendEscaped(out, key, `\ =:#!`)
		out = append(out, '=')
		out = appendEscaped(out, values[key], `\`)
		out = append(out, '\n')
	}
	return append(out, lastLine+"\n"...)
}

func appendEscaped(out []byte, text, special string) []byte {
	for i, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit < ' ' || unit > '~':
			out = fmt.Appendf(out, `\u%04X`, unit)
		case strings.IndexByte(special, byte(unit)) >= 0 || i == 0 && unit == ' ':
			out = append(out, '\\', byte(unit))
		default:
			out = append(out, byte(unit))
		}
	}
	return out
}
