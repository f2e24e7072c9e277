package kafka

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/textual"
)

// placeholder recognises what Debezium sends for a large value that an update
// left alone. Its form follows the column's type.
type placeholder struct {
	bytes []byte
	texts map[string]bool // JSON strings: for text, bytes, a UUID and an hstore
	parts object
}

func newPlaceholder(setting string) (*placeholder, error) {
	p := &placeholder{bytes: []byte(cmp.Or(setting, "__debezium_unavailable_value")), texts: map[string]bool{}}
	if digits, isHex := strings.CutPrefix(setting, "hex:"); isHex {
		var err error
		if p.bytes, err = hex.DecodeString(digits); err != nil || digits == "" {
			return nil, fmt.Errorf("the placeholder %q is not hexadecimal", setting)
		}
	}
	text := string(p.bytes)
	id := uuid.UUID(md5.Sum(p.bytes)) // Java's name-based UUID has no namespace
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	for _, form := range []string{
		text, base64.StdEncoding.EncodeToString(p.bytes), hex.EncodeToString(p.bytes), id.String(),
		fmt.Sprintf("{%q:%q}", text, text),
	} {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(form); err != nil {
			return nil, err
		}
		p.texts[strings.TrimSpace(quoted.String())] = true
	}
	return p, nil
}

// is tests a JSON value. An array or a map holds one text, or a number for each byte.
func (p *placeholder) is(value string) bool {
	if value[0] != '[' && value[0] != '{' {
		return value[0] == '"' && p.texts[value]
	}
	p.parts.split(value)
	if len(p.parts) == 1 && p.texts[p.parts[0].value] {
		return true
	}
	if value[0] != '[' || len(p.parts) != len(p.bytes) {
		return false
	}
	for i, part := range p.parts {
		if n, err := strconv.ParseFloat(strings.Trim(part.value, `"`), 64); err != nil || n != float64(int8(p.bytes[i])) {
			return false
		}
	}
	return true
}

// isDecoded tests an array as it was rewritten, which is how decimals show their numbers.
func (p *placeholder) isDecoded(rewritten []byte, original member) bool {
	if original.value[0] != '[' {
		return false
	}
	_, value, _ := strings.Cut(textual.View(rewritten), `":`)
	return value[0] == '[' && p.is(value)
}
