package files

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weirlake/weir/internal/textual"
)

// dialect is how a text file is cut into records and fields. The standard
// library's reader allocates for each record, and does not tell "" from nothing.
type dialect struct {
	separator byte // 0 in JSON Lines
	newline   byte
	// padded means that spaces around fields are layout, as the header shows.
	padded bool
}

// wholeRecords returns the length of the records that end within text.
func (d dialect) wholeRecords(text string) (end int) {
	for at := 0; ; {
		quote := strings.IndexByte(text[at:], '"')
		if quote < 0 || d.separator == 0 {
			quote = len(text) - at
		}
		if last := strings.LastIndexByte(text[at:at+quote], d.newline); last >= 0 {
			end = at + last + 1
		}
		if at += quote; at == len(text) {
			return end
		}
		length := 1 // inside a field a quote is a character like any other
		if d.startsField(text[:at]) {
			if length, _ = quotedLength(text[at:]); length < 0 {
				return end
			}
		}
		at += length
	}
}

func (d dialect) startsField(before string) bool {
	if d.padded {
		before = strings.TrimRight(before, " ")
	}
	return before == "" || before[len(before)-1] == d.separator || before[len(before)-1] == d.newline
}

// quotedLength measures the quoted field that text starts with, or returns -1.
func quotedLength(text string) (length int, doubled bool) {
	for length = 1; ; length, doubled = length+1, true {
		quote := strings.IndexByte(text[length:], '"')
		if quote < 0 {
			return -1, false
		}
		if length += quote + 1; length == len(text) || text[length] != '"' {
			return length, doubled
		}
	}
}

type field struct {
	text   string
	quoted bool
}

// records reads CSV. Fields are valid until the next record.
type records struct {
	dialect
	rest string
	// line is where the record starts, and next where the following one does.
	line, next int
	fields     []field
	unquoted   []byte
}

// read moves to the next record, if rest is not empty.
func (r *records) read() error {
	r.line, r.fields, r.unquoted = r.next, r.fields[:0], r.unquoted[:0]
	r.next++
	line := r.currentLine()
	for {
		if r.padded {
			trimmed := strings.TrimLeft(line, " ")
			r.rest, line = r.rest[len(line)-len(trimmed):], trimmed
		}
		var length int
		if line != "" && line[0] == '"' {
			var err error
			if line, length, err = r.readQuoted(line); err != nil {
				return atLine(r.line, fmt.Errorf("field %d: %w", len(r.fields)+1, err))
			}
		} else {
			length = r.readPlain(line)
		}
		if r.rest = r.rest[min(length+1, len(r.rest)):]; length == len(line) {
			return nil
		}
		line = line[length+1:]
	}
}

func (r *records) currentLine() string {
	if end := strings.IndexByte(r.rest, r.newline); end >= 0 {
		return r.rest[:end]
	}
	return r.rest
}

func (r *records) readPlain(line string) (length int) {
	var text string
	if length = strings.IndexByte(line, r.separator); length >= 0 {
		text = line[:length]
	} else {
		length, text = len(line), strings.TrimRight(line, "\r")
	}
	if r.padded {
		text = strings.TrimRight(text, " ")
	}
	r.fields = append(r.fields, field{text: text})
	return length
}

// readQuoted skips the quoted text. It returns what is then left of the line,
// and where in that the field ends.
func (r *records) readQuoted(line string) (_ string, length int, err error) {
	quoted, doubled := quotedLength(r.rest)
	if quoted < 0 {
		return "", 0, errors.New("its quote is never closed")
	}
	text := r.rest[1 : quoted-1]
	if r.rest = r.rest[quoted:]; quoted <= len(line) {
		line = line[quoted:]
	} else {
		line, r.next = r.currentLine(), r.next+strings.Count(text, string(r.newline))
	}
	for length < len(line) && line[length] != r.separator {
		if line[length] != ' ' && line[length] != '\r' {
			return "", 0, errors.New(`text follows its closing quote: write a quote inside quotes as ""`)
		}
		length++
	}
	if doubled {
		text = r.undouble(text)
	}
	r.fields = append(r.fields, field{text, true})
	return line, length, nil
}

func (r *records) undouble(text string) string {
	start := len(r.unquoted)
	for i := 0; i < len(text); i++ {
		if r.unquoted = append(r.unquoted, text[i]); text[i] == '"' {
			i++
		}
	}
	return textual.View(r.unquoted[start:])
}

func (f field) blank() bool { return strings.TrimSpace(f.text) == "" }

// filled counts the fields that are not blank, up to a limit.
func (r *records) filled(limit int) (n int) {
	for i := 0; i < len(r.fields) && n < limit; i++ {
		if !r.fields[i].blank() {
			n++
		}
	}
	return n
}
