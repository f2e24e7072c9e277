package props

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

const blanks = " \t\f"

// decode reads the text of java.util.Properties, which is ISO-8859-1.
func decode(data []byte) (map[string]string, error) {
	values := map[string]string{}
	for _, line := range logicalLines(string(data)) {
		rawKey, rawValue := splitLine(line)
		key, err := unescape(rawKey)
		if err != nil {
			return nil, err
		}
		if values[key], err = unescape(rawValue); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return values, nil
}

// logicalLines drops comments and joins lines that end in a backslash.
func logicalLines(text string) []string {
	var lines []string
	var joined strings.Builder
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	for line := range strings.SplitSeq(text+"\n", "\n") {
		line = strings.TrimLeft(line, blanks)
		if joined.Len() == 0 && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			joined.WriteString(line[:len(line)-1])
			continue
		}
		joined.WriteString(line)
		lines = append(lines, joined.String())
		joined.Reset()
	}
	return lines
}

func splitLine(line string) (key, value string) {
	for i := 0; i < len(line); i++ {
		if line[i] == '\\' {
			i++
		} else if strings.IndexByte("=:"+blanks, line[i]) >= 0 {
			value = strings.TrimLeft(line[i:], blanks)
			if value != "" && (value[0] == '=' || value[0] == ':') {
				value = strings.TrimLeft(value[1:], blanks)
			}
			return line[:i], value
		}
	}
	return line, ""
}

// The control characters that have a letter, and those letters.
const controls, controlLetters = "\t\n\r\f", "tnrf"

func unescape(text string) (string, error) {
	if !strings.ContainsFunc(text, func(r rune) bool { return r == '\\' || r > '~' }) {
		return text, nil
	}
	units := make([]uint16, 0, len(text))
	for i := 0; i < len(text); i++ {
		unit := uint16(text[i])
		if unit == '\\' && i+1 < len(text) {
			i++
			unit = uint16(text[i])
			if n := strings.IndexByte(controlLetters, text[i]); n >= 0 {
				unit = uint16(controls[n])
			} else if unit == 'u' {
				digits := text[i+1 : min(i+5, len(text))]
				code, err := strconv.ParseUint(digits, 16, 16)
				if err != nil || len(digits) < 4 {
					return "", fmt.Errorf(`malformed escape \u%s`, digits)
				}
				unit = uint16(code)
				i += 4
			}
		}
		units = append(units, unit)
	}
	return string(utf16.Decode(units)), nil
}

// encode writes one line a key. Values keep bare ':' and '=', which suits Java
// and also hudi-rs, whose parser undoes no escapes.
func encode(values map[string]string) []byte {
	var out []byte
	for _, key := range slices.Sorted(maps.Keys(values)) {
		out = append(appendEscaped(out, key, `\ =:#!`), '=')
		out = append(appendEscaped(out, values[key], `\`), '\n')
	}
	return out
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
