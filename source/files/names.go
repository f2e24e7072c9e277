package files

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// deleteFlag is the column that turns a row into a delete.
const deleteFlag = "_hoodie_is_deleted"

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// names maps what people call a column to a name that Hudi allows.
type names struct {
	exact    map[string]bool
	expected map[string]string // by folded name
	only     []string
	mu       sync.Mutex
	invented map[string]string // by lower case
}

func newNames(expected, only []string) *names {
	n := &names{exact: map[string]bool{}, expected: map[string]string{}, invented: map[string]string{}, only: only}
	for _, name := range slices.Backward(expected) {
		n.exact[name], n.expected[fold(name)] = true, name
	}
	return n
}

// legal drops accents, and puts "_" for the other characters that Hudi refuses.
func legal(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(strings.TrimSpace(text)))
	name := strings.Join(slices.DeleteFunc(notInName.Split(text, -1), func(part string) bool { return part == "" }), "_")
	if name == "" {
		return text // for the table to refuse
	}
	if unicode.IsDigit(rune(name[0])) {
		return "_" + name
	}
	return name
}

// fold makes "Order ID", "orderId" and "order_id" equal. A leading "_" counts,
// since "_id" often stands beside "id".
func fold(text string) string {
	name := strings.ToLower(legal(text))
	return name[:min(1, len(name))] + strings.ReplaceAll(name[min(1, len(name)):], "_", "")
}

func (n *names) expects(text string) bool { return n.expected[fold(text)] != "" }

// column returns the name for a header's field or a JSON member, or "" if it
// is not read. A new name keeps the letter case that it first had.
func (n *names) column(text string) string {
	name := text
	if !n.exact[text] {
		if name = n.expected[fold(text)]; name == "" {
			name = n.invent(legal(text))
		}
	}
	if n.only != nil && !slices.Contains(n.only, name) {
		return ""
	}
	return name
}

func (n *names) invent(name string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	lower := strings.ToLower(name)
	if _, ok := n.invented[lower]; !ok {
		n.invented[lower] = strings.Clone(name)
	}
	return n.invented[lower]
}

// columnsOf returns the columns that hold a table's fields, such as "day(at)" or "a.b".
func columnsOf(fields ...[]string) (columns []string) {
	for _, name := range slices.Concat(fields...) {
		if _, inner, ok := strings.Cut(name, "("); ok {
			name = strings.TrimSuffix(inner, ")")
		}
		name, _, _ = strings.Cut(name, ".")
		columns = append(columns, name)
	}
	return columns
}
