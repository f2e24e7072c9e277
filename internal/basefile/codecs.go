package basefile

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

// decompress fills dst exactly.
func decompress(compression compress.Compression, dst, src []byte) error {
	if compression == compress.Codecs.Lz4 {
		if unpackHadoopLZ4(dst, src) {
			return nil
		}
		compression = compress.Codecs.Lz4Raw // what early C++ writers meant by the same code
	}
	codec, err := compress.GetCodec(compression)
	if err != nil {
		return err
	}
	out, err := compress.Decode(codec, dst, src)
	if err != nil || len(out) != len(dst) {
		return damaged("a page cannot be decompressed")
	}
	copy(dst, out) // a codec may have used a buffer of its own
	return nil
}

// unpackHadoopLZ4 reads Hadoop's framing: a frame is its unpacked length and then
// LZ4 blocks, each after its packed length. It reports whether they filled dst.
func unpackHadoopLZ4(dst, src []byte) bool {
	const lengthBytes = 4
	lz4, err := compress.GetCodec(compress.Codecs.Lz4Raw)
	if err != nil {
		return false
	}
	frameLeft := 0
	for len(src) >= lengthBytes {
		length := int(binary.BigEndian.Uint32(src))
		src = src[lengthBytes:]
		if frameLeft == 0 {
			frameLeft = length
			continue
		}
		if length > len(src) || frameLeft > len(dst) {
			return false
		}
		block, err := compress.Decode(lz4, dst[:frameLeft], src[:length])
		if err != nil {
			return false
		}
		src = src[length:]
		dst = dst[len(block):]
		frameLeft -= len(block)
	}
	return len(src) == 0 && len(dst) == 0
}
