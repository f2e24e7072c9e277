package files

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/weirlake/weir/internal/textual"
)

// This file cuts CSV into records and fields. encoding/csv allocates for each
// record, knows no line that ends with a lone carriage return, and turns CRLF inside
// quotes into LF, which changes text. FuzzCSV holds the two to the same result otherwise.

var errUnclosedQuote = errors.New("its quote is never closed")

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// countLines counts line ends: LF, CRLF and CR.
func countLines(text string) int {
	lines := strings.Count(text, "\n")
	if returns := strings.Count(text, "\r"); returns > 0 {
		lines += returns - strings.Count(text, "\r\n")
	}
	return lines
}

// skipLineEnd returns the position after the line end at a position.
func skipLineEnd(text string, at int) int {
	if strings.HasPrefix(text[at:], "\r\n") {
		return at + 2
	}
	return min(at+1, len(text))
}

// dialect is how a text is cut into records and fields.
type dialect struct {
	// separator is 0 for JSON Lines, where quotes hide no line end.
	separator byte
	// trim drops the spaces around fields.
	trim bool
}

// wholeRecords returns the length of the records that surely end within a text that goes on.
func (d dialect) wholeRecords(text string) int {
	const tailBytes = 16 << 10
	text = strings.TrimSuffix(text, "\r") // its LF may follow
	if length := d.lastLineEnd(text, d.outsideQuotes(text, max(0, len(text)-tailBytes))); length > 0 {
		return length
	}
	return d.lastLineEnd(text, 0)
}

// outsideQuotes returns a position past another that is outside quotes whatever came before, or 0.
// A lone quote that starts no field either closes one, or is a character like any other.
func (d dialect) outsideQuotes(text string, from int) int {
	for at := from + 1; at+1 < len(text); at++ {
		isLone := text[at] == '"' && text[at-1] != '"' && text[at+1] != '"'
		if isLone && !d.startsField(text[:at]) {
			return at + 1
		}
	}
	return 0
}

// lastLineEnd returns the position after the last line end outside quotes, or 0. It starts outside them.
func (d dialect) lastLineEnd(text string, at int) (length int) {
	for {
		quote := len(text)
		if next := strings.IndexByte(text[at:], '"'); next >= 0 && d.separator != 0 {
			quote = at + next
		}
		for i := quote - 1; i >= at; i-- {
			if isLineEnd(text[i]) {
				length = i + 1
				break
			}
		}
		if quote == len(text) {
			return length
		}
		at = quote + 1 // inside a field, a quote is a character like any other
		if d.startsField(text[:quote]) {
			quoted, _ := quotedLength(text[quote:])
			if quoted < 0 {
				return length
			}
			at = quote + quoted
		}
	}
}

// startsField reports whether a field starts after a text.
func (d dialect) startsField(before string) bool {
	if d.trim {
		before = strings.TrimRight(before, " ")
	}
	return before == "" || before[len(before)-1] == d.separator || isLineEnd(before[len(before)-1])
}

// quotedLength measures the quoted field that text starts with, or returns -1.
func quotedLength(text string) (length int, hasDoubled bool) {
	length = 1
	for {
		quote := strings.IndexByte(text[length:], '"')
		if quote < 0 {
			return -1, false
		}
		length += quote + 1
		if length == len(text) || text[length] != '"' {
			return length, hasDoubled
		}
		length++
		hasDoubled = true
	}
}

type field struct {
	text   string
	quoted bool
}

func (f field) isBlank() bool { return strings.TrimSpace(f.text) == "" }

// records reads CSV. Fields are valid until the next record.
type records struct {
	dialect
	text string
	// The current record has the bytes from start to end, and begins on line.
	start, end     int
	line, nextLine int
	fields         []field
	undoubled      []byte
}

func (r *records) more() bool { return r.end < len(r.text) }

// record returns the current record as it is written.
func (r *records) record() string { return strings.TrimRight(r.text[r.start:r.end], "\r\n") }

// read moves to the next record. After any error but errUnclosedQuote, it can go on.
func (r *records) read() (err error) {
	r.start = r.end
	r.line = r.nextLine
	r.nextLine++
	r.fields = r.fields[:0]
	r.undoubled = r.undoubled[:0]
	text := r.text
	for at := r.start; ; at++ {
		for r.trim && at < len(text) && text[at] == ' ' {
			at++
		}
		if at < len(text) && text[at] == '"' {
			var quoteErr error
			at, quoteErr = r.readQuoted(at)
			err = cmp.Or(err, quoteErr)
		} else {
			end := fieldEnd(text, at, r.separator)
			value := text[at:end]
			if r.trim {
				value = strings.TrimRight(value, " ")
			}
			r.fields = append(r.fields, field{text: value})
			at = end
		}
		if at == len(text) || text[at] != r.separator {
			r.end = skipLineEnd(text, at)
			return err
		}
	}
}

// fieldEnd returns the position of the next separator or line end. Fields are too
// short for strings.IndexByte to pay, so it tests eight bytes at a time itself.
func fieldEnd(text string, at int, separator byte) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		b := text[at : at+8]
		word := uint64(b[0]) | uint64(b[1])<<8 | uint64(b[2])<<16 | uint64(b[3])<<24 |
			uint64(b[4])<<32 | uint64(b[5])<<40 | uint64(b[6])<<48 | uint64(b[7])<<56
		// XOR zeroes the bytes that are sought, and subtracting sets the high bit of the first zero.
		x, y, z := word^ones*uint64(separator), word^ones*'\n', word^ones*'\r'
		if found := ((x-ones)&^x | (y-ones)&^y | (z-ones)&^z) & highs; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] != separator && !isLineEnd(text[at]) {
		at++
	}
	return at
}

// readQuoted adds the field that starts with a quote, and returns where it ends.
func (r *records) readQuoted(at int) (end int, err error) {
	// Most such fields have neither a quote nor a line end inside, and nothing after them.
	closing := fieldEnd(r.text, at+1, '"')
	end = closing + 1
	if end < len(r.text) && r.text[closing] == '"' {
		if next := r.text[end]; next == r.separator || isLineEnd(next) {
			r.fields = append(r.fields, field{r.text[at+1 : closing], true})
			return end, nil
		}
	}
	length, hasDoubled := quotedLength(r.text[at:])
	if length < 0 {
		return len(r.text), fmt.Errorf("field %d: %w", len(r.fields)+1, errUnclosedQuote)
	}
	text := r.text[at+1 : at+length-1]
	if fieldEnd(text, 0, '\n') < len(text) {
		r.nextLine += countLines(text)
	}
	if hasDoubled {
		text = r.undouble(text)
	}
	r.fields = append(r.fields, field{text, true})
	end = fieldEnd(r.text, at+length, r.separator)
	if after := r.text[at+length : end]; after != "" && strings.Trim(after, " ") != "" {
		err = fmt.Errorf(`field %d: text follows its closing quote: write a quote inside quotes as ""`, len(r.fields))
	}
	return end, err
}

func (r *records) undouble(text string) string {
	start := len(r.undoubled)
	for i := 0; i < len(text); i++ {
		r.undoubled = append(r.undoubled, text[i])
		if text[i] == '"' {
			i++
		}
	}
	return textual.View(r.undoubled[start:])
}

// filled counts the fields that are not blank.
func (r *records) filled() (count int) {
	for _, f := range r.fields {
		if !f.isBlank() {
			count++
		}
	}
	return count
}

func (r *records) isEmpty() bool {
	for _, f := range r.fields {
		if !f.isBlank() {
			return false
		}
	}
	return true
}
