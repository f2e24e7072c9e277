// Package hfile reads and writes HFiles of version 3, in which Hudi's metadata
// table keeps its records, sorted by key (HFileWriterImpl, HFileReaderImpl).
//
// A file is data blocks, meta blocks, the root index, the meta index, the file
// info and a trailer. Integers are big-endian, and the numbers here are sizes:
//
//	block:   magic:8  stored length with checksums:4  plain length:4  previous block:8
//	         checksum type:1  bytes a checksum covers:4  length without checksums:4
//	         payload  checksums
//	record:  length of the cell key:4  length of the value:4  cell key  value  zero:1
//	cell key:  length:2  key  suffix:10
//	trailer: magic:8  a protobuf message after its length  zeros  version:4
package hfile

const (
	dataMagic    = "DATABLK*"
	indexMagic   = "IDXROOT2"
	infoMagic    = "FILEINF2"
	trailerMagic = `TRABLK"$`
	// infoPrefix comes before the file info's protobuf message.
	infoPrefix = "PBUF"

	headerBytes      = 33
	trailerBytes     = 4096
	version          = 3
	bytesPerChecksum = 16384

	// keySuffix is what HBase has after a row key: no family, the latest time, and a put.
	keySuffix = "\x00\x7f\xff\xff\xff\xff\xff\xff\xff\x04"
	// schemaName is the entry of the file info that holds the values' Avro schema.
	schemaName = "schema"
)

// The fields of the trailer's message.
const (
	fieldInfoOffset   = 1
	fieldIndexOffset  = 2
	fieldIndexEntries = 5
	fieldMetaEntries  = 6
	fieldRecords      = 7
	fieldIndexLevels  = 8
	fieldFirstBlock   = 9
	fieldLastBlock    = 10
	fieldComparator   = 11
	fieldCodec        = 12
)

// The fields of the file info's message: repeated pairs.
const (
	fieldPair  = 1
	fieldName  = 1
	fieldValue = 2
)

// Codec compresses each block. Hudi reads only these two.
type Codec uint64

// The codecs, as the trailer numbers them.
const (
	Gzip         Codec = 1
	Uncompressed Codec = 2
)
