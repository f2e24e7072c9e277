package fileview

import "unicode/utf8"

// KeyRange bounds the record keys of a file. It is in Java's order, by UTF-16
// code unit, like the range in the file's footer. The zero value says nothing.
// The bounds need not be keys of the file.
type KeyRange struct{ Min, Max string }

// Known reports whether the range says anything. No record key is empty.
func (r KeyRange) Known() bool { return r.Max != "" }

const (
	// boundDetail is the number of bytes that a stored bound has beyond what both bounds share.
	boundDetail = 3
	maxBound    = 96
	// lastOrdered is the last character below which UTF-16 and Unicode agree on the order.
	lastOrdered = '\uD7FF'
)

// shortened returns a slightly wider range in which neither bound is a whole key.
// The list outlives files, and must not keep the key of a deleted row.
func (r KeyRange) shortened() KeyRange {
	if !utf8.ValidString(r.Min) || !utf8.ValidString(r.Max) {
		return KeyRange{}
	}
	shared := 0
	for shared < min(len(r.Min), len(r.Max)) && r.Min[shared] == r.Max[shared] {
		shared++
	}
	length := min(shared+boundDetail, maxBound)
	if r.Min == r.Max {
		length = min(length, len(r.Min)/2)
	}
	upper := successor(properPrefix(r.Max, length))
	if upper == "" {
		return KeyRange{}
	}
	return KeyRange{Min: properPrefix(r.Min, length), Max: upper}
}

// properPrefix cuts text to at most length bytes and less than all of it, between characters.
func properPrefix(text string, length int) string {
	length = max(0, min(length, len(text)-1))
	for length > 0 && !utf8.RuneStart(text[length]) {
		length--
	}
	return text[:length]
}

// successor returns a text above all that start with prefix, or "" if it finds none.
func successor(prefix string) string {
	for prefix != "" {
		last, size := utf8.DecodeLastRuneInString(prefix)
		prefix = prefix[:len(prefix)-size]
		if last < lastOrdered {
			return prefix + string(last+1)
		}
	}
	return ""
}
