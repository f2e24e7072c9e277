package files

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weirlake/weir/internal/textual"
)

// headerRows is how far down a header is looked for.
const headerRows = 30

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`^"?sep=([[:ascii:]])"?[\r\n]`)

var totalLabel = regexp.MustCompile(`(?i)^((grand )?totals?|sum):?$`)

// header is the row of a CSV file that names its columns.
type header struct {
	dialect
	texts []string
	// columns has the name of each field's column, or "" if it is not read.
	columns []string
	// bytes and lines lead to the first row of data.
	bytes, lines int
	known, named int // counts of fields
}

// betterThan prefers the row with more of the names that the caller expects.
// Failing those, the first row with several fields is the header.
func (h header) betterThan(other header) bool {
	switch {
	case h.known != other.known:
		return h.known > other.known
	case h.separator == other.separator:
		return h.named > other.named && (other.named == 0 || h.known == 0 && other.named == 1)
	}
	return h.named > other.named
}

// findHeader tries each separator on the start of a file.
func (in *Input) findHeader(sample string, newline byte) (best header, err error) {
	separators, skip := ",;\t|", 0
	if match := separatorLine.FindStringSubmatch(sample); match != nil {
		separators, skip = match[1], 1
	}
	if in.options.Separator != 0 {
		separators = string(in.options.Separator)
	}
	for _, separator := range []byte(separators) {
		if h := in.headerWith(dialect{separator: separator, newline: newline, padded: true}, sample, skip); h.betterThan(best) {
			best = h
		}
	}
	if best.named == 0 {
		return best, errors.New("no header row can be read: is a quote not closed?")
	}
	if err := (chunk{text: sample[:best.bytes], line: 1}).checkEncoding(newline); err != nil {
		return best, err
	}
	if err := in.nameColumns(&best); err != nil {
		return best, atLine(best.lines, err)
	}
	return best, nil
}

func (in *Input) headerWith(d dialect, sample string, skip int) (best header) {
	r := records{dialect: d, rest: sample, next: 1}
	widestTitle := 0
	for row := 0; row < headerRows && r.rest != ""; row++ {
		start := r.rest
		if r.read() != nil {
			break
		}
		h := header{dialect: d, bytes: len(sample) - len(r.rest), lines: r.next - 1, named: r.filled(len(r.fields))}
		// Only rows with fewer values can be a title, so that no data is skipped.
		if row < skip || h.named <= widestTitle {
			continue
		}
		for _, f := range r.fields {
			h.texts = append(h.texts, strings.Clone(f.text))
			if in.names.expects(f.text) {
				h.known++
			}
		}
		line := start[:len(start)-len(r.rest)]
		h.padded = strings.Contains(line, string(d.separator)+" ") || strings.Contains(line, " "+string(d.separator))
		if widestTitle = h.named; h.betterThan(best) {
			best = h
		}
	}
	return best
}

func (in *Input) nameColumns(h *header) error {
	if h.known == 0 && len(in.options.Key) > 0 {
		return fmt.Errorf("the first row must name the columns, %s among them, but has %s",
			strings.Join(in.options.Key, " and "), textual.Excerpt(strings.Join(h.texts, string(h.separator))))
	}
	taken := map[string]string{}
	for _, text := range h.texts {
		column := in.names.column(text)
		if earlier, twice := taken[column]; twice && column != "" {
			return fmt.Errorf("%s and %s both name the column %s: rename one", textual.Excerpt(earlier), textual.Excerpt(text), column)
		}
		taken[column], h.columns = text, append(h.columns, column)
	}
	return nil
}

// eachRow passes the rows of a chunk, each with the header's fields at least.
// It skips empty rows, and the header where joined files repeat it.
func (h *header) eachRow(c chunk, visit func(*records) error) error {
	r := &records{dialect: h.dialect, rest: c.text, next: c.line}
	var nameless []int
	width := 0
	for i, text := range h.texts {
		if strings.TrimSpace(text) == "" {
			nameless = append(nameless, i)
		} else {
			width = i + 1
		}
	}
	for r.rest != "" {
		if err := r.read(); err != nil {
			return err
		}
		if r.filled(1) == 0 || h.isRepeatedBy(r.fields) {
			continue
		}
		err := h.check(r.fields, width, nameless)
		if err == nil && c.last && isTotal(r) {
			err = fmt.Errorf("%q looks like a row of totals: remove it, or quote the word if it is data", r.fields[0].text)
		}
		if err == nil {
			err = visit(r)
		}
		if err != nil {
			return atLine(r.line, err)
		}
	}
	return nil
}

// isTotal knows a spreadsheet's last row: a label, sums and gaps.
func isTotal(r *records) bool {
	label := r.fields[0]
	return !label.quoted && strings.TrimLeft(r.rest, " \r\n"+string(r.separator)) == "" &&
		totalLabel.MatchString(label.text) && r.filled(len(r.fields)) < len(r.fields)
}

// isRepeatedBy is false for one column, where a value may well equal its name.
func (h *header) isRepeatedBy(fields []field) bool {
	return h.named > 1 && slices.EqualFunc(fields, h.texts, func(f field, text string) bool {
		return strings.TrimPrefix(f.text, "\ufeff") == text
	})
}

func (h *header) check(fields []field, width int, nameless []int) error {
	if len(fields) < width || len(fields) > len(h.texts) && slices.ContainsFunc(fields[len(h.texts):], func(f field) bool { return !f.blank() }) {
		return fmt.Errorf("the row has %d fields, and the header on line %d has %d, separated by %q", len(fields), h.lines, width, h.separator)
	}
	for _, i := range nameless {
		if i < len(fields) && !fields[i].blank() {
			return fmt.Errorf("field %d has the value %s, but no name in the header: name the column or remove it", i+1, textual.Excerpt(fields[i].text))
		}
	}
	return nil
}

func checkSeparator(separator byte) error {
	if separator >= utf8.RuneSelf || strings.IndexByte("\" \r\n", separator) >= 0 {
		return fmt.Errorf("%q cannot separate fields", separator)
	}
	return nil
}
