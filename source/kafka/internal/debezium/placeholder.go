package debezium

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/parquet-go/jsonlite"
)

// placeholder recognises what Debezium sends for a large value that an update
// left alone. Its form follows the column's type.
type placeholder struct {
	texts   []string // as JSON strings: for text, bytes, a UUID and an hstore
	numbers []string // one for each byte, for an array of numbers
}

func newPlaceholder(setting string) (*placeholder, error) {
	bytes := []byte(cmp.Or(setting, "__debezium_unavailable_value"))
	if digits, isHex := strings.CutPrefix(setting, "hex:"); isHex {
		var err error
		bytes, err = hex.DecodeString(digits)
		if err != nil || digits == "" {
			return nil, fmt.Errorf("the placeholder %q is not hexadecimal", setting)
		}
	}
	text := string(bytes)
	hstore := fmt.Sprintf("{%q:%q}", text, text)
	encoded := base64.StdEncoding.EncodeToString(bytes)
	p := new(placeholder)
	for _, form := range []string{text, encoded, hex.EncodeToString(bytes), javaUUID(bytes), hstore} {
		p.texts = append(p.texts, jsonlite.Quote(form))
	}
	for _, b := range bytes {
		p.numbers = append(p.numbers, strconv.Itoa(int(int8(b))))
	}
	return p, nil
}

// javaUUID is Java's name-based UUID, which has no namespace.
func javaUUID(name []byte) string {
	id := uuid.UUID(md5.Sum(name))
	id[6] = id[6]&0x0f | 0x30 // the version
	id[8] = id[8]&0x3f | 0x80 // the variant
	return id.String()
}

// is tests a value. An array or a map holds one text, or a number for each byte.
func (p *placeholder) is(value *jsonlite.Value) bool {
	switch value.Kind() {
	case jsonlite.String:
		return p.isText(value)
	case jsonlite.Object:
		for _, first := range value.Object {
			return value.Len() == 1 && p.isText(first)
		}
	case jsonlite.Array:
		return value.Len() == 1 && p.isText(value.Index(0)) || p.isNumbers(value)
	}
	return false
}

func (p *placeholder) isText(value *jsonlite.Value) bool {
	return slices.Contains(p.texts, value.JSON())
}

func (p *placeholder) isNumbers(array *jsonlite.Value) bool {
	if array.Len() != len(p.numbers) {
		return false
	}
	for i, number := range p.numbers {
		if strings.TrimSuffix(array.Index(i).JSON(), ".0") != number {
			return false
		}
	}
	return true
}
