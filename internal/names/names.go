// Package names holds the one rule by which a name in the input finds its column.
//
// Hudi allows only ASCII letters, digits and "_" in a name, and people write
// "Margin %" or "名前". So a column has a stored name, which Legal makes, and the
// table remembers the header that it came from. The rule is the same for columns
// and struct fields, for every source, and for the names in flags and settings.
//
// A source hands the table its raw names. It needs this package only to learn
// the type that the table has for one of them: see Index.
package names

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// unnamed is the stored name of a column whose header is empty.
const unnamed = "unnamed"

var (
	legalName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	legalRun  = regexp.MustCompile(`[A-Za-z0-9_]+`)
)

// IsLegal reports whether Hudi allows a name as it is.
func IsLegal(name string) bool { return legalName.MatchString(name) }

// Legal returns the name under which a header is stored, if no other column has
// it. Accents go, and "_" joins what is left: "Prix d'été" gives Prix_d_ete. A
// header that this would leave without a word is spelled in code points.
func Legal(header string) string {
	if IsLegal(header) {
		return header
	}
	header = strings.TrimSpace(header)
	if header == "" {
		return unnamed
	}
	name := asciiWords(header)
	lostItsLetters := strings.ContainsFunc(header, unicode.IsLetter) && !strings.ContainsFunc(name, unicode.IsLetter)
	if name == "" || lostItsLetters {
		return codePoints(header)
	}
	return name
}

// asciiWords drops accents, and joins the runs of legal characters.
func asciiWords(header string) string {
	bare := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(header))
	name := strings.Join(legalRun.FindAllString(bare, -1), "_")
	if name != "" && unicode.IsDigit(rune(name[0])) {
		return "_" + name
	}
	return name
}

// codePoints spells "名前" as u540d_u524d.
func codePoints(header string) string {
	var parts []string
	for _, r := range norm.NFC.String(header) {
		parts = append(parts, fmt.Sprintf("u%04x", r))
	}
	return strings.Join(parts, "_")
}

// Fold returns a text that is equal for the spellings of one name, such as
// "Order ID", "orderId" and "order_id". It ignores letter case, the accents of
// Latin letters, and what only parts words. Signs such as "%" and "€" count. So do
// a leading "_", since _id often stands beside id, and a gap between two digits.
func Fold(name string) string {
	var folded strings.Builder
	name = strings.TrimSpace(name)
	if strings.HasPrefix(name, "_") {
		folded.WriteByte('_')
	}
	var last rune
	inGap := false
	for _, r := range norm.NFKD.String(name) {
		isAccent := unicode.Is(unicode.Mn, r) && unicode.Is(unicode.Latin, last)
		if isAccent {
			continue
		}
		if partsWords(r) {
			inGap = true
			continue
		}
		if inGap && unicode.IsDigit(last) && unicode.IsDigit(r) {
			folded.WriteByte('_')
		}
		// The way through upper case joins letters with two small forms, such as σ and ς.
		last = unicode.ToLower(unicode.ToUpper(r))
		inGap = false
		folded.WriteRune(last)
	}
	if folded.Len() == 0 {
		return name // "-" is not "."
	}
	return folded.String()
}

func partsWords(r rune) bool {
	return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || strings.ContainsRune(`_-.,:;/\()[]{}'’"?`, r)
}

// foldWithoutSigns is a coarser Fold, under which "Margin %" equals Margin. It
// is the last resort for a column whose header nobody recorded.
func foldWithoutSigns(name string) string {
	words := strings.ToLower(asciiWords(name))
	if words == "" {
		return name
	}
	return words[:1] + strings.ReplaceAll(words[1:], "_", "")
}
