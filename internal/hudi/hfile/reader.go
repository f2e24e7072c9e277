package hfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

// ErrDamaged marks an HFile that is cut short or does not parse.
var ErrDamaged = errors.New("the HFile is damaged")

// maxPlainBytes bounds a block that is read. Hudi aims at 1 MiB, and a record
// that lists a million files takes under 100 MiB.
const maxPlainBytes = 256 << 20

// Reader reads the records of an HFile in order, holding one block at a time.
type Reader struct {
	// Schema is the Avro schema of the values.
	Schema string

	file io.ReaderAt
	// end is where the trailer starts.
	end   int64
	codec Codec
	// unread counts the records that the trailer promises and Next has not returned.
	unread uint64
	// next is the offset of the next block, and block the unread part of the current one.
	next  int64
	block []byte
}

// NewReader reads a file's trailer and schema.
func NewReader(file io.ReaderAt, size int64) (*Reader, error) {
	if size < trailerBytes {
		return nil, damaged("it is too short for a trailer")
	}
	r := &Reader{file: file, end: size - trailerBytes}
	trailer, err := r.read(r.end, trailerBytes)
	if err != nil {
		return nil, err
	}
	message, ok := messageAfter(trailer, trailerMagic)
	if !ok || trailer[trailerBytes-1] != version {
		return nil, damaged("it has no trailer of version 3")
	}
	numbers, _ := parseMessage(message)
	r.codec = Codec(numbers[fieldCodec])
	r.unread = numbers[fieldRecords]
	if r.codec != Gzip && r.codec != Uncompressed {
		return nil, damaged("its codec is not one that Hudi reads")
	}
	return r, r.readSchema(int64(numbers[fieldInfoOffset]))
}

func (r *Reader) readSchema(infoOffset int64) error {
	magic, payload, _, err := r.readBlock(infoOffset)
	if err != nil {
		return err
	}
	message, ok := messageAfter(payload, infoPrefix)
	if magic != infoMagic || !ok {
		return damaged("its file info is not where the trailer says")
	}
	_, fields := parseMessage(message)
	for _, pair := range fields[fieldPair] {
		_, parts := parseMessage(pair)
		if string(slices.Concat(parts[fieldName]...)) == schemaName {
			r.Schema = string(slices.Concat(parts[fieldValue]...))
		}
	}
	return nil
}

// Next returns the next record, or io.EOF. Its bytes are never overwritten.
func (r *Reader) Next() (key, value []byte, err error) {
	if r.unread == 0 {
		return nil, nil, io.EOF
	}
	for len(r.block) == 0 {
		// Large files have index blocks between their data blocks.
		magic, payload, next, err := r.readBlock(r.next)
		if err != nil {
			return nil, nil, err
		}
		r.next = next
		if magic == dataMagic {
			r.block = payload
		}
	}
	const lengthsBytes = 4 + 4 + 2
	if len(r.block) < lengthsBytes {
		return nil, nil, damaged("a record is cut short")
	}
	valueStart := 8 + int64(binary.BigEndian.Uint32(r.block))
	valueEnd := valueStart + int64(binary.BigEndian.Uint32(r.block[4:]))
	keyEnd := lengthsBytes + int64(binary.BigEndian.Uint16(r.block[8:]))
	if keyEnd > valueStart || valueEnd >= int64(len(r.block)) {
		return nil, nil, damaged("a record is longer than its block")
	}
	key = r.block[lengthsBytes:keyEnd]
	value = r.block[valueStart:valueEnd]
	r.block = r.block[valueEnd+1:]
	r.unread--
	return key, value, nil
}

// readBlock returns the block at an offset, and the offset of the one after it.
func (r *Reader) readBlock(offset int64) (magic string, payload []byte, next int64, err error) {
	if offset < 0 || offset > r.end-headerBytes {
		return "", nil, 0, damaged("a block is missing")
	}
	header, err := r.read(offset, headerBytes)
	if err != nil {
		return "", nil, 0, err
	}
	next = offset + headerBytes + int64(binary.BigEndian.Uint32(header[8:]))
	plainBytes := int64(binary.BigEndian.Uint32(header[12:]))
	storedBytes := int64(binary.BigEndian.Uint32(header[29:])) - headerBytes
	if storedBytes < 0 || offset+headerBytes+storedBytes > next || next > r.end || plainBytes > maxPlainBytes {
		return "", nil, 0, damaged("a block has impossible lengths")
	}
	payload, err = r.read(offset+headerBytes, storedBytes)
	if err != nil {
		return "", nil, 0, err
	}
	if r.codec == Gzip {
		payload, err = inflate(payload, plainBytes)
	}
	if err != nil || int64(len(payload)) != plainBytes {
		return "", nil, 0, damaged("a block does not have the content that its header gives")
	}
	return string(header[:8]), payload, next, nil
}

func (r *Reader) read(offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(r.file, offset, length), data)
	return data, err
}

// inflate reads one byte more than it expects, so that gzip reaches its checksum.
func inflate(stored []byte, plainBytes int64) ([]byte, error) {
	zip, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(zip, plainBytes+1))
}

func damaged(reason string) error { return fmt.Errorf("%w: %s", ErrDamaged, reason) }

// messageAfter returns the protobuf message that follows a prefix and a length.
func messageAfter(data []byte, prefix string) ([]byte, bool) {
	rest, found := bytes.CutPrefix(data, []byte(prefix))
	message, n := protowire.ConsumeBytes(rest)
	return message, found && n >= 0
}

// parseMessage returns the integer fields and the byte fields of a protobuf
// message, as far as it parses. Callers notice the fields that are missing.
func parseMessage(message []byte) (map[protowire.Number]uint64, map[protowire.Number][][]byte) {
	numbers := map[protowire.Number]uint64{}
	fields := map[protowire.Number][][]byte{}
	for {
		field, kind, n := protowire.ConsumeField(message)
		if n < 0 {
			return numbers, fields
		}
		_, _, tagBytes := protowire.ConsumeTag(message)
		switch value := message[tagBytes:n]; kind {
		case protowire.VarintType:
			numbers[field], _ = protowire.ConsumeVarint(value)
		case protowire.BytesType:
			content, _ := protowire.ConsumeBytes(value)
			fields[field] = append(fields[field], content)
		}
		message = message[n:]
	}
}
