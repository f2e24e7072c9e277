package logfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// Origin says where a block that Weir writes comes from. Each of the block's
// entries must beat all that the slice had for its key.
type Origin struct {
	Instant string
	// Positions, unless nil, has the row of each entry's key in the base file of the
	// instant Base. They are left out unless they ascend.
	Positions []int32
	Base      string
}

// A block of Weir's has a seal in the header that Hudi's readers ignore: the prefix,
// and in hexadecimal the checksums of the content and of the other headers.
const (
	sealPrefix = "weir:"
	sealBytes  = len(sealPrefix) + 16
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// appendBlock appends a sealed block of so many entries.
func (o Origin) appendBlock(
	dst []byte, blockType Type, header Header, entries int, appendContent func([]byte) []byte,
) []byte {
	header[InstantTime] = o.Instant
	if entries > 0 && len(o.Positions) == entries && ascend(o.Positions) {
		header[Positions] = encodePositions(o.Positions)
		header[PositionsBase] = o.Base
	}
	header[Identifier] = strings.Repeat(" ", sealBytes)
	start := len(dst)
	dst, offsets := appendHead(dst, blockType, header)
	contentAt := len(dst)
	dst = appendContent(dst)
	ofContent := crc32.Checksum(dst[contentAt:], castagnoli)
	seal := fmt.Sprintf("%s%08x%08x", sealPrefix, ofContent, header.checksum(blockType))
	copy(dst[offsets[Identifier]:], seal)
	return appendTail(dst, start, contentAt)
}

func (h Header) checksum(blockType Type) uint32 {
	text := binary.BigEndian.AppendUint32(nil, uint32(blockType))
	for key := range LastKey + 1 {
		if key != Identifier {
			text = appendSized(text, []byte(h[key]))
		}
	}
	return crc32.Checksum(text, castagnoli)
}

// Sealed reports whether Weir wrote the block.
func (b Block) Sealed() bool { return strings.HasPrefix(b.Header[Identifier], sealPrefix) }

// seal returns the checksums of a sealed block. Those of a damaged seal match nothing.
func (b Block) seal() (content, header uint32) {
	both, _ := strconv.ParseUint(b.Header[Identifier][len(sealPrefix):], 16, 64)
	return uint32(both >> 32), uint32(both)
}

func (b Block) headerIntact() bool {
	if !b.Sealed() {
		return true
	}
	_, checksum := b.seal()
	return checksum == b.Header.checksum(b.Type)
}

// checkContent takes the checksum of the content as it was read.
func (b Block) checkContent(checksum uint32) error {
	if !b.Sealed() {
		return nil
	}
	if want, _ := b.seal(); checksum != want {
		return fmt.Errorf("%w: a block fails its checksum", ErrDamaged)
	}
	return nil
}
