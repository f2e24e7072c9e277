package props

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrDamaged marks settings that were cut short or make no sense. Going on with
// a default in their place could duplicate rows or delete history.
var ErrDamaged = errors.New("the table's settings are damaged")

// Hudi's checksum covers only the table's name, so Weir frames the file with
// two comments. Java drops both when it rewrites the file, and edits by hand keep both.
const (
	firstLine = "#Written by Weir. The file is whole if it has its end mark."
	lastLine  = "#End mark"
)

func damaged(cause error) error {
	return fmt.Errorf("%w: %w; correct the file, or restore it from a copy", ErrDamaged, cause)
}

// checkText finds the damage that shows without parsing.
func checkText(data []byte) error {
	switch {
	case bytes.IndexByte(data, 0) >= 0:
		return errors.New("the file holds zero bytes where text should be")
	case bytes.HasPrefix(data, []byte(firstLine)):
		if !bytes.Contains(data, []byte("\n"+lastLine)) {
			return fmt.Errorf("the file is cut short, before the line %q", lastLine)
		}
	case !bytes.HasSuffix(data, []byte("\n")):
		return errors.New("the file is cut short: its last line has no line end")
	}
	return nil
}

// checkKeys finds lost lines, by the keys that the file's writer always stores.
func (p *Properties) checkKeys(data []byte) error {
	required := []string{nameKey, typeKey, layoutKey}
	if p.has(IDKey) || p.has(CompressionKey) || p.isFromFirstRelease(data) {
		required = append(required, IDKey, globalKeysKey, hiveStyleKey, urlEncodeKey, TimeZoneKey)
		if !p.is(keylessKey) {
			required = append(required, keyFieldsKey)
		}
		if p.KeyGenerator != NonPartitioned {
			required = append(required, partitionKey)
		}
		if p.lacksOrdering() {
			return errors.New("the table merges by event time, but its ordering field is missing")
		}
	}
	for _, key := range required {
		if p.trimmed(key) == "" {
			return fmt.Errorf("%s is missing", key)
		}
	}
	return nil
}

// isFromFirstRelease recognises a file that Weir wrote before it had an end
// mark, even if all of Weir's own keys, which come last, are cut off. Java
// starts the file with a comment, and a schema with its "type".
func (p *Properties) isFromFirstRelease(data []byte) bool {
	return bytes.HasPrefix(data, []byte(archiveKey+"=")) && strings.HasPrefix(p.Get(CreateSchemaKey), `{"fields":`)
}

// choices are the keys that take one of a few words, in any letter case.
var choices = []struct {
	key     string
	allowed []string
}{
	{globalKeysKey, []string{"TRUE", "FALSE"}},
	{hiveStyleKey, []string{"TRUE", "FALSE"}},
	{urlEncodeKey, []string{"TRUE", "FALSE"}},
	{TimeZoneKey, []string{"UTC", "LOCAL"}},
}

// checkValues refuses a value that would otherwise be read as the default.
func (p *Properties) checkValues() error {
	if p.has(checksumKey) && p.trimmed(checksumKey) != checksum(p.raw) {
		return fmt.Errorf("%s is %s, but the table's name gives %s", checksumKey, p.Get(checksumKey), checksum(p.raw))
	}
	for _, c := range choices {
		if p.has(c.key) && !slices.Contains(c.allowed, strings.ToUpper(p.trimmed(c.key))) {
			return fmt.Errorf("%s is %q, not %s", c.key, p.Get(c.key), strings.Join(c.allowed, " or "))
		}
	}
	_, retentionErr := p.parseRetention()
	_, expiryErr := p.duration(tombstoneExpiryKey, DefaultTombstoneExpiry)
	_, logAgeErr := p.duration(maxLogAgeKey, DefaultMaxLogAge)
	return errors.Join(retentionErr, expiryErr, logAgeErr)
}
