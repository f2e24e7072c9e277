package logfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/weirlake/weir/internal/hudi/props"
)

// ErrDamaged marks a log file that is cut short or does not parse. Hudi's own
// readers skip such a block, and so lose its rows.
var ErrDamaged = errors.New("the log file is damaged")

// ErrUnsupported marks a block that is whole, but of a kind that Weir cannot read.
var ErrUnsupported = props.ErrUnsupported

// Block is a block whose content has not been read yet.
type Block struct {
	Type    Type
	Header  Header
	Content *io.SectionReader
}

// Bytes reads the whole content.
func (b Block) Bytes() ([]byte, error) {
	content := make([]byte, b.Content.Size())
	return content, readAt(b.Content, content, 0)
}

// readAt fills p. A file that ends early is shorter than it was when committed.
func readAt(file io.ReaderAt, p []byte, offset int64) error {
	n, err := file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: it is cut short", ErrDamaged)
	}
	return err
}

// ReadBlocks finds the blocks of a file, and checks their frames. It makes about one
// small read for each block.
func ReadBlocks(file io.ReaderAt, size int64) ([]Block, error) {
	var blocks []Block
	for c := (&cursor{file: file, end: size}); c.offset < size; {
		start := c.offset
		block := c.block()
		if c.err != nil {
			return nil, fmt.Errorf("the block at byte %d: %w", start, c.err)
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// cursor reads a file's fields in order. After an error it returns zeros.
type cursor struct {
	file        io.ReaderAt
	offset, end int64
	err         error
	// ahead is what has been read from aheadAt on.
	ahead   []byte
	aheadAt int64
}

const readAhead = 8 << 10

func (c *cursor) block() Block {
	start := c.offset
	c.expect(string(c.bytes(uint64(len(magic)))) == magic, "it does not start as a block does")
	length := c.uint64()
	restStart := c.offset
	c.expect(c.uint32() == formatVersion, "its format version is unknown")
	block := Block{Type: Type(c.uint32())}
	block.Header = c.header()
	block.Content = c.section(c.uint64())
	c.header() // the footer holds nothing that a reader needs
	lengthSoFar := uint64(c.offset - start)
	c.expect(c.uint64() == lengthSoFar && length == uint64(c.offset-restStart), "its lengths disagree")
	c.expect(block.headerIntact(), "its header fails its checksum")
	return block
}

func (c *cursor) header() Header {
	header := Header{}
	for entries := c.uint32(); entries > 0 && c.err == nil; entries-- {
		key := Key(c.uint32())
		header[key] = string(c.bytes(uint64(c.uint32())))
	}
	return header
}

func (c *cursor) expect(holds bool, otherwise string) {
	if !holds && c.err == nil {
		c.err = fmt.Errorf("%w: %s", ErrDamaged, otherwise)
	}
}

// section passes over some bytes, and returns a reader of them.
func (c *cursor) section(length uint64) *io.SectionReader {
	c.expect(length <= uint64(c.end-c.offset), "it is cut short")
	if c.err != nil {
		length = 0
	}
	section := io.NewSectionReader(c.file, c.offset, int64(length))
	c.offset += int64(length)
	return section
}

func (c *cursor) bytes(length uint64) []byte {
	c.expect(length <= uint64(c.end-c.offset), "it is cut short")
	if c.err == nil && c.offset+int64(length) > c.aheadAt+int64(len(c.ahead)) {
		c.ahead, c.aheadAt = make([]byte, min(int64(length)+readAhead, c.end-c.offset)), c.offset
		c.err = readAt(c.file, c.ahead, c.offset)
	}
	if c.err != nil {
		return nil
	}
	data := c.ahead[c.offset-c.aheadAt:][:length]
	c.offset += int64(length)
	return data
}

func (c *cursor) uint32() uint32 {
	if data := c.bytes(4); c.err == nil {
		return binary.BigEndian.Uint32(data)
	}
	return 0
}

func (c *cursor) uint64() uint64 {
	if data := c.bytes(8); c.err == nil {
		return binary.BigEndian.Uint64(data)
	}
	return 0
}
