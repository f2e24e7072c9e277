// Package logfile reads and writes Hudi's log files, which hold the changes of a
// merge-on-read table, the metadata table's records and the archive of version 6.
//
// A log file is blocks back to back, with no checksum (HoodieLogFormatWriter).
// Integers are big-endian, and the numbers here are their sizes:
//
//	"#HUDI#"  length of the rest:8  format version:4  block type:4
//	header:   entries:4  { key:4  length:4  text }
//	content:  length:8  bytes
//	footer:   entries:4  { as in the header }
//	length of all before this:8
package logfile

import (
	"encoding/binary"
	"maps"
	"slices"
)

const (
	magic         = "#HUDI#"
	formatVersion = 1
)

// Type says what a block's content is.
type Type uint32

// The types of block.
const (
	CommandBlock Type = 0
	DeleteBlock  Type = 1
	AvroBlock    Type = 3
	HFileBlock   Type = 4
	ParquetBlock Type = 5
)

// Key names an entry of a block's header.
type Key uint32

// The keys of a header.
const (
	// InstantTime is the time of the commit that wrote the block.
	InstantTime Key = 0
	// TargetInstantTime is the time of the commit that a command block rolls back.
	TargetInstantTime Key = 1
	// Schema is the Avro schema of the block's rows.
	Schema Key = 2
	// CommandType is "0" for a rollback.
	CommandType Key = 3
	// CompactedTimes lists the commits whose blocks this one replaces.
	CompactedTimes Key = 4
	// Positions has the rows of a base file that the block's entries belong to.
	Positions Key = 5
	// Identifier means nothing to Hudi's readers.
	Identifier Key = 6
	// IsPartial is "true" if the rows have only some of the table's columns.
	IsPartial Key = 7
	// PositionsBase is the instant of the base file that Positions are of.
	PositionsBase Key = 8

	// LastKey is the greatest key that Hudi has defined.
	LastKey = PositionsBase
)

// Header describes a block's content.
type Header map[Key]string

// AppendBlock appends a whole block to dst.
func AppendBlock(dst []byte, blockType Type, header Header, content []byte) []byte {
	start := len(dst)
	dst, _ = appendHead(dst, blockType, header)
	return appendTail(append(dst, content...), start, len(dst))
}

// appendHead appends what comes before the content, and tells where each header's text is.
func appendHead(dst []byte, blockType Type, header Header) (_ []byte, offsets map[Key]int) {
	dst = append(dst, magic...)
	dst = binary.BigEndian.AppendUint64(dst, 0)
	dst = binary.BigEndian.AppendUint32(dst, formatVersion)
	dst = binary.BigEndian.AppendUint32(dst, uint32(blockType))
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(header)))
	offsets = map[Key]int{}
	for _, key := range slices.Sorted(maps.Keys(header)) {
		dst = binary.BigEndian.AppendUint32(dst, uint32(key))
		dst = appendSized(dst, []byte(header[key]))
		offsets[key] = len(dst) - len(header[key])
	}
	return binary.BigEndian.AppendUint64(dst, 0), offsets
}

// appendTail ends the block that begins at start, and fills in the lengths of its head.
func appendTail(dst []byte, start, contentAt int) []byte {
	binary.BigEndian.PutUint64(dst[contentAt-8:], uint64(len(dst)-contentAt))
	const footerEntries = 0
	dst = binary.BigEndian.AppendUint32(dst, footerEntries)
	dst = binary.BigEndian.AppendUint64(dst, uint64(len(dst)-start))
	lengthAt := start + len(magic)
	binary.BigEndian.PutUint64(dst[lengthAt:], uint64(len(dst)-lengthAt-8))
	return dst
}

// appendSized appends data after its length.
func appendSized(dst, data []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(data))), data...)
}
