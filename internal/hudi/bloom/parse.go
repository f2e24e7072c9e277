package bloom

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// A SIMPLE filter is a header and its bits, least significant first:
//
//	int32 -1 | int32 hashes | byte 1 | int32 bits | ...
//
// A DYNAMIC_V0 filter is the header, three more int32 (keys a row, keys in the
// last row, rows), then each row as a SIMPLE filter. Integers are big-endian.
const (
	headerBytes        = 13
	dynamicHeaderBytes = headerBytes + 12
	version            = math.MaxUint32
	murmurHash         = 1
	// maxHashes is far past any useful error rate; it bounds the work of a look-up.
	maxHashes = 256
)

var errMalformed = errors.New("malformed bloom filter")

func rowBytes(size uint32) int { return (int(size) + 7) / 8 }

// Parse reads a footer's filter. An empty type code means SIMPLE.
func Parse[T string | []byte](typeCode string, text T) (*Filter, error) {
	if typeCode != "" && typeCode != TypeSimple && typeCode != TypeDynamic {
		return nil, fmt.Errorf("unknown bloom filter type %q", typeCode)
	}
	raw, err := base64.StdEncoding.AppendDecode(nil, []byte(text))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if len(raw) < headerBytes || binary.BigEndian.Uint32(raw) != version || raw[8] != murmurHash {
		return nil, errMalformed
	}
	f := &Filter{
		hashes:  int(binary.BigEndian.Uint32(raw[4:])),
		size:    binary.BigEndian.Uint32(raw[9:]),
		dynamic: typeCode == TypeDynamic,
		raw:     raw,
	}
	if f.hashes < 1 || f.hashes > maxHashes || f.size < 1 || f.size > math.MaxInt32 {
		return nil, errMalformed
	}
	header, rows := string(raw[:headerBytes]), 1
	if f.dynamic && len(raw) >= dynamicHeaderBytes {
		rows, raw = int(binary.BigEndian.Uint32(raw[dynamicHeaderBytes-4:])), raw[dynamicHeaderBytes:]
	}
	each := headerBytes + rowBytes(f.size)
	if rows < 1 || len(raw) != rows*each {
		return nil, errMalformed
	}
	for ; len(raw) > 0; raw = raw[each:] {
		if string(raw[:headerBytes]) != header {
			return nil, errMalformed
		}
		f.rows = append(f.rows, raw[headerBytes:each])
	}
	return f, nil
}
