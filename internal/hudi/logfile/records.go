package logfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/weirlake/weir/memory"
)

// contentVersion leads the content of Avro and delete blocks.
const contentVersion = 3

// AvroContent returns the content of an Avro block with these encoded records.
// Hudi's releases have raised the version without changing the form.
func AvroContent(version uint32, records [][]byte) []byte {
	content := binary.BigEndian.AppendUint32(nil, version)
	content = binary.BigEndian.AppendUint32(content, uint32(len(records)))
	for _, record := range records {
		content = appendSized(content, record)
	}
	return content
}

// EachRecord visits the encoded rows of an Avro block, reading about bufferBytes at
// a time. Each is valid during its call. Damage may show only after some were visited.
func (b Block) EachRecord(bufferBytes int, visit func(record []byte) error) error {
	r := &contentReader{block: b, buffer: memory.Alloc(int(min(int64(bufferBytes), b.Content.Size())))}
	defer func() { memory.Free(r.buffer) }()
	head, err := r.next(8)
	if err != nil {
		return err
	}
	for rows := binary.BigEndian.Uint32(head[4:]); rows > 0; rows-- {
		length, err := r.next(4)
		if err != nil {
			return err
		}
		record, err := r.next(int(binary.BigEndian.Uint32(length)))
		if err != nil {
			return err
		}
		if err := visit(record); err != nil {
			return err
		}
	}
	if len(r.unread) > 0 || r.offset < b.Content.Size() {
		return fmt.Errorf("%w: a block has more rows than it counts", ErrDamaged)
	}
	return nil
}

// contentReader reads a block's content in order, and checks it on reaching the end.
type contentReader struct {
	block    Block
	buffer   []byte
	unread   []byte // in buffer
	offset   int64  // of what follows unread
	checksum uint32
}

func (r *contentReader) next(length int) ([]byte, error) {
	if length > len(r.unread) {
		if err := r.fill(length); err != nil {
			return nil, err
		}
	}
	data := r.unread[:length]
	r.unread = r.unread[length:]
	return data, nil
}

// fill makes at least so many bytes unread.
func (r *contentReader) fill(length int) error {
	left := r.block.Content.Size() - r.offset
	if int64(length-len(r.unread)) > left {
		return fmt.Errorf("%w: a block ends within a row", ErrDamaged)
	}
	if length > len(r.buffer) {
		defer memory.Free(r.buffer)
		r.buffer = memory.Alloc(length)
	}
	kept := copy(r.buffer, r.unread)
	r.unread = r.buffer[:min(int64(len(r.buffer)), int64(kept)+left)]
	if err := readAt(r.block.Content, r.unread[kept:], r.offset); err != nil {
		return err
	}
	r.offset += int64(len(r.unread) - kept)
	r.checksum = crc32.Update(r.checksum, castagnoli, r.unread[kept:])
	if r.offset < r.block.Content.Size() {
		return nil
	}
	return r.block.checkContent(r.checksum)
}
