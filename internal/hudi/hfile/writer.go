package hfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"
)

// maxBlockBytes bounds a block of several records. Java stops reading a block
// short by the length of its checksums, and so loses the last records of a large one.
const maxBlockBytes = 64 << 10

// MaxKeyBytes is the length of the longest key.
const MaxKeyBytes = math.MaxInt16

const comparator = "org.apache.hudi.io.storage.HoodieHBaseKVComparator"

// Writer writes one HFile. It holds one block, and the first key of each.
type Writer struct {
	out    io.Writer
	codec  Codec
	schema string
	zip    *gzip.Writer
	err    error

	offset  int64
	records uint64
	// block holds the records that are not written yet.
	block             []byte
	firstKey, lastKey []byte // cell keys: of the block, and of the file
	// index has an entry for each data block so far.
	index           []byte
	blocks          uint64
	lastBlockOffset int64
}

// NewWriter starts a file whose values have an Avro schema.
func NewWriter(out io.Writer, schema string, codec Codec) *Writer {
	return &Writer{out: out, schema: schema, codec: codec, lastBlockOffset: -1}
}

// Add appends a record. Keys must ascend, as bytes: readers silently miss records otherwise.
func (w *Writer) Add(key, value []byte) error {
	if len(key) > MaxKeyBytes {
		return fmt.Errorf("a key of %d bytes is too long for an HFile, which holds %d", len(key), MaxKeyBytes)
	}
	if w.records > 0 && bytes.Compare(key, w.lastKey[2:len(w.lastKey)-len(keySuffix)]) <= 0 {
		return fmt.Errorf("the key %q is out of order", key)
	}
	w.lastKey = binary.BigEndian.AppendUint16(w.lastKey[:0], uint16(len(key)))
	w.lastKey = append(append(w.lastKey, key...), keySuffix...)
	const framingBytes = 4 + 4 + 1
	if len(w.block)+framingBytes+len(w.lastKey)+len(value) > maxBlockBytes {
		w.endDataBlock()
	}
	if len(w.block) == 0 {
		w.firstKey = append(w.firstKey[:0], w.lastKey...)
	}
	w.block = binary.BigEndian.AppendUint32(w.block, uint32(len(w.lastKey)))
	w.block = binary.BigEndian.AppendUint32(w.block, uint32(len(value)))
	w.block = append(w.block, w.lastKey...)
	w.block = append(w.block, value...)
	w.block = append(w.block, 0)
	w.records++
	return w.err
}

func (w *Writer) endDataBlock() {
	if len(w.block) == 0 {
		return
	}
	start := w.offset
	w.writeBlock(dataMagic, w.lastBlockOffset, w.block)
	w.index = binary.BigEndian.AppendUint64(w.index, uint64(start))
	w.index = binary.BigEndian.AppendUint32(w.index, uint32(w.offset-start))
	w.index = appendHadoopVarint(w.index, len(w.firstKey))
	w.index = append(w.index, w.firstKey...)
	w.blocks++
	w.lastBlockOffset = start
	w.block = w.block[:0]
}

// appendHadoopVarint appends a number that is not negative, as Hadoop's WritableUtils does.
func appendHadoopVarint(dst []byte, n int) []byte {
	if n <= math.MaxInt8 {
		return append(dst, byte(n))
	}
	size := (bits.Len(uint(n)) + 7) / 8
	dst = append(dst, byte(0x90-size))
	return append(dst, binary.BigEndian.AppendUint64(nil, uint64(n))[8-size:]...)
}

func (w *Writer) writeBlock(magic string, previous int64, payload []byte) {
	stored := w.compress(payload)
	covered := headerBytes + len(stored)
	// The checksum type is "none", but the room for checksums must be there.
	checksums := make([]byte, 4*((covered+bytesPerChecksum-1)/bytesPerChecksum))
	header := binary.BigEndian.AppendUint32([]byte(magic), uint32(len(stored)+len(checksums)))
	header = binary.BigEndian.AppendUint32(header, uint32(len(payload)))
	header = binary.BigEndian.AppendUint64(header, uint64(previous))
	header = append(header, 0)
	header = binary.BigEndian.AppendUint32(header, bytesPerChecksum)
	header = binary.BigEndian.AppendUint32(header, uint32(covered))
	w.write(header)
	w.write(stored)
	w.write(checksums)
}

func (w *Writer) compress(payload []byte) []byte {
	if w.codec != Gzip || w.err != nil {
		return payload
	}
	if w.zip == nil {
		w.zip = gzip.NewWriter(nil)
	}
	var stored bytes.Buffer
	w.zip.Reset(&stored)
	_, err := w.zip.Write(payload)
	w.err = errors.Join(err, w.zip.Close())
	return stored.Bytes()
}

func (w *Writer) write(data []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(data)
	}
	w.offset += int64(len(data))
}

// Close ends the file, and returns its size.
func (w *Writer) Close() (int64, error) {
	w.endDataBlock()
	indexOffset := w.offset
	w.writeBlock(indexMagic, -1, w.index)
	w.writeBlock(indexMagic, -1, nil) // Java needs the index of meta blocks, though there are none
	infoOffset := w.offset
	w.writeBlock(infoMagic, -1, w.fileInfo())
	w.write(w.trailer(indexOffset, infoOffset))
	return w.offset, w.err
}

func (w *Writer) fileInfo() []byte {
	zero := make([]byte, 4)
	var message []byte
	for _, entry := range []struct {
		name  string
		value []byte
	}{
		{schemaName, []byte(w.schema)},
		{"hfile.LASTKEY", w.lastKey},
		{"KEY_VALUE_VERSION", binary.BigEndian.AppendUint32(nil, 1)},
		{"MAX_MEMSTORE_TS_KEY", make([]byte, 8)},
		// Hudi 0.15 fails without these two.
		{"hfile.AVG_KEY_LEN", zero},
		{"hfile.AVG_VALUE_LEN", zero},
	} {
		if len(entry.value) == 0 { // an empty file has no last key
			continue
		}
		pair := appendBytesField(nil, fieldName, []byte(entry.name))
		pair = appendBytesField(pair, fieldValue, entry.value)
		message = appendBytesField(message, fieldPair, pair)
	}
	return protowire.AppendBytes([]byte(infoPrefix), message)
}

func (w *Writer) trailer(indexOffset, infoOffset int64) []byte {
	var message []byte
	add := func(field protowire.Number, value uint64) {
		message = protowire.AppendVarint(protowire.AppendTag(message, field, protowire.VarintType), value)
	}
	add(fieldInfoOffset, uint64(infoOffset))
	add(fieldIndexOffset, uint64(indexOffset))
	add(fieldIndexEntries, w.blocks)
	add(fieldMetaEntries, 0)
	add(fieldRecords, w.records)
	add(fieldIndexLevels, 1)
	add(fieldFirstBlock, uint64(min(w.lastBlockOffset, 0)))
	add(fieldLastBlock, uint64(w.lastBlockOffset))
	message = appendBytesField(message, fieldComparator, []byte(comparator))
	add(fieldCodec, uint64(w.codec))

	trailer := make([]byte, trailerBytes)
	copy(trailer, protowire.AppendBytes([]byte(trailerMagic), message))
	trailer[trailerBytes-1] = version
	return trailer
}

func appendBytesField(message []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), value)
}
