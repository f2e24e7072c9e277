package encode

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
)

// Codec compresses pages.
type Codec = format.CompressionCodec

// ParseCodec returns the codec of a name.
func ParseCodec(name string) (Codec, error) {
	switch strings.ToLower(name) {
	case "zstd":
		return format.Zstd, nil
	case "snappy":
		return format.Snappy, nil
	case "gzip":
		return format.Gzip, nil
	case "none":
		return format.Uncompressed, nil
	}
	return 0, fmt.Errorf("unknown compression %q: use zstd, snappy, gzip or none", name)
}

// entropyBytes is the size from which a page can repay the table of an entropy coder.
const entropyBytes = 256

// codecs is one worker's codec state. It is not pooled, so that the number of
// workers bounds it.
type codecs struct {
	// zstdWriters[1] entropy-codes data without repeats, which is all that
	// compresses random text such as UUIDs, and is wasted on packed bits.
	zstdWriters [2]*zstd.Encoder
	zstdReader  *zstd.Decoder
	gzipWriter  *gzip.Writer
	gzipReader  gzip.Reader
}

// compress overwrites dst. packed says that src is unlikely to shrink.
func (c *codecs) compress(codec Codec, dst, src []byte, packed bool) (out []byte, err error) {
	switch codec {
	case format.Zstd:
		writer := &c.zstdWriters[1]
		packed = packed || len(src) < entropyBytes
		if packed {
			writer = &c.zstdWriters[0]
		}
		if *writer == nil {
			*writer, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
				zstd.WithAllLitEntropyCompression(!packed), zstd.WithEncoderConcurrency(1),
				zstd.WithWindowSize(128<<10),
				zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
			if err != nil {
				return nil, err
			}
		}
		return (*writer).EncodeAll(src, dst[:0]), nil
	case format.Snappy:
		return s2.EncodeSnappy(dst[:cap(dst)], src), nil
	case format.Gzip:
		buf := bytes.NewBuffer(dst[:0])
		if c.gzipWriter == nil {
			c.gzipWriter = gzip.NewWriter(buf)
		}
		c.gzipWriter.Reset(buf)
		if _, err = c.gzipWriter.Write(src); err == nil {
			err = c.gzipWriter.Close()
		}
		return buf.Bytes(), err
	default:
		return append(dst[:0], src...), nil
	}
}

// decompress fills dst, which has the size that the page's header states.
func (c *codecs) decompress(codec Codec, dst, src []byte) (out []byte, err error) {
	switch codec {
	case format.Zstd:
		if c.zstdReader == nil {
			c.zstdReader, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
			if err != nil {
				return nil, err
			}
		}
		return c.zstdReader.DecodeAll(src, dst[:0])
	case format.Snappy:
		return s2.Decode(dst, src)
	case format.Gzip:
		if err = c.gzipReader.Reset(bytes.NewReader(src)); err == nil {
			_, err = io.ReadFull(&c.gzipReader, dst)
		}
		return dst, err
	default:
		return append(dst[:0], src...), nil
	}
}
