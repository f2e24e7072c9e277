package encode

import (
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These mirror package format, whose statistics lack the flags that mark a
// shortened bound and are always written into page headers.

type footer struct {
	Version      int32                              `thrift:"1,required"`
	Schema       thrift.Slice[format.SchemaElement] `thrift:"2,required"`
	NumRows      int64                              `thrift:"3,required"`
	RowGroups    []rowGroupMeta                     `thrift:"4,required"`
	KeyValues    []KeyValue                         `thrift:"5,optional"`
	CreatedBy    string                             `thrift:"6,optional"`
	ColumnOrders thrift.Slice[format.ColumnOrder]   `thrift:"7,optional"`
}

// KeyValue is an entry of a footer's metadata.
type KeyValue struct {
	Key   string `thrift:"1,required"`
	Value []byte `thrift:"2,optional"`
}

type rowGroupMeta struct {
	Columns        []chunkEntry `thrift:"1,required"`
	TotalByteSize  int64        `thrift:"2,required"`
	NumRows        int64        `thrift:"3,required"`
	FileOffset     int64        `thrift:"5,optional"`
	CompressedSize int64        `thrift:"6,optional"`
}

type chunkEntry struct {
	FileOffset        int64     `thrift:"2,required"`
	Meta              chunkMeta `thrift:"3,optional"`
	OffsetIndexOffset int64     `thrift:"4,optional"`
	OffsetIndexLength int32     `thrift:"5,optional"`
	ColumnIndexOffset int64     `thrift:"6,optional"`
	ColumnIndexLength int32     `thrift:"7,optional"`
}

type chunkMeta struct {
	Type             format.Type                `thrift:"1,required"`
	Encodings        []format.Encoding          `thrift:"2,required"`
	Path             []string                   `thrift:"3,required"`
	Codec            format.CompressionCodec    `thrift:"4,required"`
	NumValues        int64                      `thrift:"5,required"`
	UncompressedSize int64                      `thrift:"6,required"`
	CompressedSize   int64                      `thrift:"7,required"`
	DataPageOffset   int64                      `thrift:"9,required"`
	DictionaryOffset int64                      `thrift:"11,optional"`
	Statistics       statistics                 `thrift:"12,optional,writezero"`
	EncodingStats    []format.PageEncodingStats `thrift:"13,optional"`
	Sizes            sizeStatistics             `thrift:"16,optional"`
}

type statistics struct {
	NullCount int64               `thrift:"3,writezero"`
	Max       thrift.Null[[]byte] `thrift:"5,optional"`
	Min       thrift.Null[[]byte] `thrift:"6,optional"`
	MaxExact  thrift.Null[bool]   `thrift:"7,optional"`
	MinExact  thrift.Null[bool]   `thrift:"8,optional"`
	NaNCount  thrift.Null[int64]  `thrift:"9,optional"`
}

type sizeStatistics struct {
	ByteArrayBytes int64 `thrift:"1,optional"`
}

type pageHeader struct {
	Type             format.PageType                          `thrift:"1,required"`
	UncompressedSize int32                                    `thrift:"2,required"`
	CompressedSize   int32                                    `thrift:"3,required"`
	CRC              int32                                    `thrift:"4,required"`
	Data             thrift.Null[dataPageHeader]              `thrift:"5,optional"`
	Dictionary       thrift.Null[format.DictionaryPageHeader] `thrift:"7,optional"`
}

type dataPageHeader struct {
	NumValues   int32           `thrift:"1,required"`
	Encoding    format.Encoding `thrift:"2,required"`
	DefEncoding format.Encoding `thrift:"3,required"`
	RepEncoding format.Encoding `thrift:"4,required"`
}

var compact = new(thrift.CompactProtocol)

// start is the offset of the chunk's first page.
func (m *chunkMeta) start() int64 {
	if m.DictionaryOffset > 0 {
		return m.DictionaryOffset
	}
	return m.DataPageOffset
}
