package basefile

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// pageHeader has the parts of Parquet's that decoding needs. Statistics are skipped.
type pageHeader struct {
	Type             int32              `thrift:"1,required"`
	UncompressedSize int32              `thrift:"2,required"`
	Size             int32              `thrift:"3,required"`
	CRC              thrift.Null[int32] `thrift:"4,optional"`
	Data             *dataHeader        `thrift:"5,optional"`
	Dictionary       *dictionaryHeader  `thrift:"7,optional"`
	DataV2           *dataHeaderV2      `thrift:"8,optional"`
}

type dataHeader struct {
	Values             int32 `thrift:"1,required"`
	Encoding           int32 `thrift:"2,required"`
	DefinitionEncoding int32 `thrift:"3,required"`
	RepetitionEncoding int32 `thrift:"4,required"`
}

type dictionaryHeader struct {
	Values   int32 `thrift:"1,required"`
	Encoding int32 `thrift:"2,required"`
}

type dataHeaderV2 struct {
	Values          int32             `thrift:"1,required"`
	Nulls           int32             `thrift:"2,required"`
	Rows            int32             `thrift:"3,required"`
	Encoding        int32             `thrift:"4,required"`
	DefinitionBytes int32             `thrift:"5,required"`
	RepetitionBytes int32             `thrift:"6,required"`
	Compressed      thrift.Null[bool] `thrift:"7,optional"`
}

// The page types.
const (
	dataPage       = 0
	indexPage      = 1
	dictionaryPage = 2
	dataPageV2     = 3
)

// levelBytes is the start of the page's body that is never compressed.
func (h *pageHeader) levelBytes() int {
	if h.Type != dataPageV2 {
		return 0
	}
	return int(h.DataV2.DefinitionBytes) + int(h.DataV2.RepetitionBytes)
}

func (h *pageHeader) isCompressed() bool {
	return h.Type != dataPageV2 || !h.DataV2.Compressed.Valid || h.DataV2.Compressed.V
}

// pageStream hands the pages of one column chunk to arrow-go, and makes up for
// what that lacks. It checks sizes before they are allocated, verifies checksums,
// unpacks Hadoop's LZ4, and marks version 2 pages without values as uncompressed.
type pageStream struct {
	source  *bufio.Reader
	headers *thrift.Decoder
	codec   compress.Compression
	// The most that a page can have in the file, and unpacked.
	sizeLimit, uncompressedLimit int64

	valuesLeft int64 // in the pages that are not yet begun
	served     int64
	inWindow   bool
	// A page is served from pending, and then bodyLeft bytes straight from source.
	pending  []byte
	bodyLeft int
	header   pageHeader
	checksum uint32
}

func (r *Reader) openPages(group, leaf int) *pageStream {
	const (
		// Old releases of parquet-mr left a dictionary's header out of the chunk's length.
		missingHeader = 100
		// Some writers miscount a chunk's unpacked bytes, so a page of this size is always believed.
		believable = 64 << 20
	)
	chunk := r.footer.RowGroups[group].Columns[leaf].MetaData
	at := r.ChunkRange(group, leaf)
	if r.footer.WriterVersion().LessThan(metadata.Parquet816FixedVersion) {
		at.Length = min(at.Length+missingHeader, r.size-at.Offset)
	}
	var section io.Reader = io.NewSectionReader(r.source, at.Offset, at.Length)
	if r.window != nil {
		section = r.window.pagesOf(r.source, leaf)
	}
	source := bufio.NewReaderSize(section, int(min(r.buffer, at.Length)))
	return &pageStream{
		source:            source,
		headers:           thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(source)),
		codec:             compress.Compression(chunk.Codec),
		sizeLimit:         at.Length,
		uncompressedLimit: max(chunk.TotalUncompressedSize, believable),
		valuesLeft:        chunk.NumValues,
		inWindow:          r.window != nil,
	}
}

// fill reads until p is full or the chunk ends, as an io.ReaderAt must.
func (s *pageStream) fill(p []byte) (filled int, err error) {
	for filled < len(p) && err == nil {
		n := 0
		switch {
		case len(s.pending) > 0:
			n = copy(p[filled:], s.pending)
			s.pending = s.pending[n:]
		case s.bodyLeft > 0:
			n = min(s.bodyLeft, len(p)-filled)
			err = s.readBody(p[filled : filled+n])
		case s.valuesLeft > 0 && !s.atWindowEnd():
			err = s.startPage()
		default:
			err = io.EOF
		}
		filled += n
	}
	s.served += int64(filled)
	return filled, err
}

func (s *pageStream) startPage() error {
	if err := s.readHeader(); err != nil {
		return err
	}
	served := s.header
	var body []byte
	switch {
	case served.Type == indexPage:
		_, err := s.unpackedBody() // arrow-go would not skip its body
		return err
	case s.codec == compress.Codecs.Lz4:
		var err error
		body, err = s.unpackedBody()
		if err != nil {
			return err
		}
		served.Size = served.UncompressedSize
	case served.Type == dataPageV2 && int(served.Size) == served.levelBytes():
		served.DataV2.Compressed = thrift.Null[bool]{Valid: true} // no codec takes an empty input
	}
	header, err := thrift.Marshal(new(thrift.CompactProtocol), &served)
	s.pending = append(header, body...)
	return err
}

func (s *pageStream) readHeader() error {
	s.header = pageHeader{}
	h := &s.header
	if err := s.headers.Decode(h); err != nil {
		return s.cutShort(err)
	}
	values := int64(-1)
	switch {
	case h.Type == dataPage && h.Data != nil:
		values = int64(h.Data.Values)
	case h.Type == dataPageV2 && h.DataV2 != nil:
		values = int64(h.DataV2.Values)
	case h.Type == dictionaryPage && h.Dictionary != nil && h.Dictionary.Values <= h.UncompressedSize,
		h.Type == indexPage:
		values = 0
	}
	sizesFit := int64(h.Size) <= s.sizeLimit && int64(h.UncompressedSize) <= s.uncompressedLimit
	if values < 0 || values > s.valuesLeft || !sizesFit ||
		h.levelBytes() < 0 || h.levelBytes() > int(min(h.Size, h.UncompressedSize)) {
		return damaged("a page's header does not agree with the footer")
	}
	s.valuesLeft -= values
	s.bodyLeft = int(h.Size)
	s.checksum = 0
	return nil
}

// cutShort keeps the end of the bytes from being taken for the end of the pages.
func (s *pageStream) cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return damaged("a page cannot be read: %w", err)
}

// readBody reads the next bytes of the page, and verifies it after the last.
func (s *pageStream) readBody(p []byte) error {
	if _, err := io.ReadFull(s.source, p); err != nil {
		return s.cutShort(err)
	}
	s.bodyLeft -= len(p)
	if !s.header.CRC.Valid {
		return nil
	}
	s.checksum = crc32.Update(s.checksum, crc32.IEEETable, p)
	if s.bodyLeft == 0 && int32(s.checksum) != s.header.CRC.V {
		return damaged("a page fails its checksum")
	}
	return nil
}

// unpackedBody reads the whole page, and decompresses it.
func (s *pageStream) unpackedBody() ([]byte, error) {
	packed := make([]byte, s.bodyLeft)
	if err := s.readBody(packed); err != nil {
		return nil, err
	}
	levels := s.header.levelBytes()
	if !s.header.isCompressed() || len(packed) == levels {
		return packed, nil
	}
	body := make([]byte, s.header.UncompressedSize)
	copy(body, packed[:levels])
	return body, decompress(s.codec, body[levels:], packed[levels:])
}
