package files

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/textual"
)

// headerRows is how far down a header is looked for.
const headerRows = 30

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`^"?sep=([[:ascii:]])"?[\r\n]`)

var totalLabel = regexp.MustCompile(`(?i)^((grand )?totals?|sum):?$`)

// header is the row of a CSV file that names its columns. That of JSON Lines is the zero value.
type header struct {
	dialect
	texts []string
	// bytes and lines lead to the first row of data.
	bytes, lines int
	// named counts the fields that are not blank, and expected those that the options name.
	named, expected int
	// width counts the fields up to the last named one. Any others come from a trailing separator.
	width int
}

// names returns a name, or "", for each column.
func (h *header) names() []string {
	names := make([]string, h.width)
	for i := range names {
		names[i] = strings.TrimSpace(h.texts[i])
	}
	return names
}

// isPadded reports whether a space follows every separator.
func (h *header) isPadded() bool {
	startsTight := func(text string) bool { return !strings.HasPrefix(text, " ") }
	return h.width > 1 && !slices.ContainsFunc(h.texts[1:h.width], startsTight)
}

// betterThan prefers the row with more of the names that the caller expects.
// Failing those, the first row with several fields is the header.
func (h *header) betterThan(other header) bool {
	switch {
	case h.expected != other.expected:
		return h.expected > other.expected
	case h.separator == other.separator:
		otherIsTitle := other.named == 0 || h.expected == 0 && other.named == 1 && other.width == 1
		return h.named > other.named && otherIsTitle
	}
	return h.named > other.named
}

// findHeader tries each separator on the start of a file.
func (f *file) findHeader(sample string) (best header, err error) {
	separators, skip := ",;\t|", 0
	if match := separatorLine.FindStringSubmatch(sample); match != nil {
		separators, skip = match[1], 1
	}
	if f.Separator != 0 {
		separators = string(f.Separator)
	}
	for _, separator := range []byte(separators) {
		if h := f.headerWith(dialect{separator, f.Trim}, sample, skip); h.betterThan(best) {
			best = h
		}
	}
	if best.named == 0 {
		return best, errs.BadInput("no header row can be read: is a quote not closed?")
	}
	if err := f.checkEncoding(sample[:best.bytes]); err != nil {
		return best, atLine(best.lines, err)
	}
	if best.expected == 0 && len(f.Key) > 0 && !f.directoryHasKey() {
		row := textual.Excerpt(strings.Join(best.texts, string(best.separator)))
		return best, atLine(best.lines, fmt.Errorf(
			"the first row must name the columns, %s among them, but has %s", strings.Join(f.Key, " and "), row))
	}
	return best, nil
}

func (f *file) directoryHasKey() bool {
	isKey := func(d directoryValue) bool { return slices.Contains(f.Key, d.name) }
	return !f.IgnoreDirectories && slices.ContainsFunc(directoryValues(f.directory), isKey)
}

// headerWith returns the best of the first rows, after some that are skipped.
func (f *file) headerWith(d dialect, sample string, skip int) (best header) {
	r := records{dialect: d, text: sample, nextLine: 1}
	widestTitle := 0
	for row := 0; row < headerRows && r.more(); row++ {
		if r.read() != nil {
			break
		}
		h := header{dialect: d, bytes: r.end, lines: r.nextLine - 1, named: r.filled()}
		// Only rows with fewer values can be a title, so that no data is skipped.
		if row < skip || h.named <= widestTitle {
			continue
		}
		widestTitle = h.named
		for i, cell := range r.fields {
			h.texts = append(h.texts, strings.Clone(cell.text))
			if !cell.isBlank() {
				h.width = i + 1
			}
			if f.expects(cell.text) {
				h.expected++
			}
		}
		if h.betterThan(best) {
			best = h
		}
	}
	return best
}

// isRepeatedBy is false for one column, where a value may well equal its name.
func (h *header) isRepeatedBy(fields []field) bool {
	return h.named > 1 && slices.EqualFunc(fields, h.texts, func(f field, text string) bool {
		return strings.TrimPrefix(f.text, "\ufeff") == text
	})
}

// check refuses a row that does not have the header's shape.
func (h *header) check(r *records, isLastChunk bool) error {
	fields := r.fields
	hasValue := func(f field) bool { return !f.isBlank() }
	if len(fields) < h.width || slices.ContainsFunc(fields[h.width:], hasValue) {
		return fmt.Errorf("the row has %d fields, and the header on line %d has %d, separated by %q",
			len(fields), h.lines, h.width, h.separator)
	}
	if isLastChunk && isTotal(r) {
		return fmt.Errorf("%q looks like a row of totals: remove it, or quote the word if it is data", fields[0].text)
	}
	return nil
}

// isTotal knows a spreadsheet's last row: a label, sums and gaps.
func isTotal(r *records) bool {
	label := r.fields[0]
	isLast := strings.TrimLeft(r.text[r.end:], " \r\n"+string(r.separator)) == ""
	return isLast && !label.quoted && totalLabel.MatchString(label.text) && r.filled() < len(r.fields)
}

// eachRecord passes the rows of a chunk of CSV. It skips empty ones, and the header
// where joined files repeat it. A row that is bad, or that visit refuses, goes to onBad.
func (f *file) eachRecord(c chunk, visit func(*records) error, onBad badRowFunc) error {
	h := &f.header
	r := &records{dialect: h.dialect, text: c.text, nextLine: c.line}
	encodingIsBad := f.checkEncoding(c.text) != nil
	for r.more() {
		err := r.read()
		if errors.Is(err, errUnclosedQuote) {
			return atLine(r.line, err) // no later row can be told
		}
		if err == nil && (r.isEmpty() || h.isRepeatedBy(r.fields)) {
			continue
		}
		if err == nil && encodingIsBad {
			err = f.checkEncoding(r.record())
		}
		if err == nil {
			err = h.check(r, c.last)
		}
		if err == nil {
			err = visit(r)
		}
		if err != nil {
			if err := onBad(r.line, r.record(), err); err != nil {
				return err
			}
		}
	}
	return nil
}
