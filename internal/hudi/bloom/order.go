package bloom

import (
	"bytes"
	"cmp"
)

// CompareUTF16 orders UTF-8 texts as Java orders strings. That is byte order,
// except that U+E000 to U+FFFF come after the characters that need surrogates.
func CompareUTF16(a, b []byte) int {
	const block = 16 // long keys, such as URLs, mostly begin alike
	for len(a) >= block && len(b) >= block && [block]byte(a) == [block]byte(b) {
		a, b = a[block:], b[block:]
	}
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return cmp.Compare(utf16Rank(a[i]), utf16Rank(b[i]))
		}
	}
	return cmp.Compare(len(a), len(b))
}

func utf16Rank(b byte) int {
	if b == 0xEE || b == 0xEF { // the first bytes of U+E000 to U+FFFF
		return int(b) + 0x100
	}
	return int(b)
}

// InRange reports whether a footer's key range admits a key. Spark's upsert
// orders the range as UTF-16, and its bulk insert and clustering as UTF-8.
func InRange(key, low, high []byte) bool {
	return CompareUTF16(low, key) <= 0 && CompareUTF16(key, high) <= 0 ||
		bytes.Compare(low, key) <= 0 && bytes.Compare(key, high) <= 0
}
