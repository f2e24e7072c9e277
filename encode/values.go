package encode

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

var errMalformedPage = errors.New("malformed page")

var (
	deltaInts     delta.BinaryPackedEncoding
	deltaLengths  delta.LengthByteArrayEncoding
	deltaPrefixes delta.ByteArrayEncoding
	packedIndices rle.DictionaryEncoding
)

// directEncoding chooses the encoding of a chunk without a dictionary, from a
// sample. Each keeps bytes from the codec, which is where the time goes.
func (l *Leaf) directEncoding(sample *Vector) format.Encoding {
	switch l.physical {
	case format.Int32, format.Int64:
		return format.DeltaBinaryPacked
	case format.ByteArray:
		if sharesPrefixes(sample) {
			return format.DeltaByteArray
		}
		return format.DeltaLengthByteArray
	default:
		return format.Plain
	}
}

// sharesPrefixes reports whether most values begin with over half of the one
// before, as serial keys do.
func sharesPrefixes(v *Vector) bool {
	n, shared := min(v.Len(), 256), 0
	for i := 1; i < n; i++ {
		a, b := v.Value(i-1), v.Value(i)
		if half := len(b)/2 + 1; half <= min(len(a), len(b)) && string(a[:half]) == string(b[:half]) {
			shared++
		}
	}
	return 2*shared > n
}

// appendValues appends to plain.
func (c *pageCoder) appendValues(v *Vector, physical format.Type, encoding format.Encoding) (err error) {
	var verbatim []byte
	switch {
	case encoding == format.DeltaLengthByteArray:
		// Writing just the lengths spares a copy of the bytes.
		c.lengths = reuse(c.lengths)
		lengths := extend(&c.lengths, v.Len())
		for i, end := range v.offsets[1:] {
			lengths[i] = int32(end - v.offsets[i])
		}
		c.values, err = deltaInts.EncodeInt32(c.values, lengths)
		verbatim = v.data
	case encoding == format.Plain && physical != format.Boolean && physical != format.ByteArray:
		c.values, verbatim = c.values[:0], v.data
	default:
		c.values, err = encodeValues(c.values, v, physical, encoding)
	}
	c.plain = append(append(c.plain, c.values...), verbatim...)
	return err
}

func encodeValues(dst []byte, v *Vector, physical format.Type, encoding format.Encoding) ([]byte, error) {
	switch {
	case encoding == format.RLEDictionary:
		return encodeIndices(dst, v.indices())
	case encoding == format.DeltaBinaryPacked && v.width == 4:
		return deltaInts.EncodeInt32(dst, unsafecast.Slice[int32](v.data))
	case encoding == format.DeltaBinaryPacked:
		return deltaInts.EncodeInt64(dst, unsafecast.Slice[int64](v.data))
	case encoding == format.DeltaByteArray:
		return deltaPrefixes.EncodeByteArray(dst, v.data, v.offsets)
	case physical == format.Boolean:
		dst = append(dst[:0], make([]byte, (len(v.data)+7)/8)...)
		for i, b := range v.data {
			dst[i/8] |= b << (i % 8)
		}
		return dst, nil
	default: // the byte arrays of a dictionary
		dst = dst[:0]
		for i := range v.Len() {
			value := v.Value(i)
			dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(value))), value...)
		}
		return dst, nil
	}
}

// encodeIndices finds the bit width several times as fast as packedIndices.
func encodeIndices(dst []byte, indices []int32) ([]byte, error) {
	var all uint64
	for _, pair := range unsafecast.Slice[uint64](indices) {
		all |= pair
	}
	if len(indices) > 0 {
		all |= uint64(indices[len(indices)-1])
	}
	encoding := rle.Encoding{BitWidth: bits.Len32(uint32(all | all>>32))}
	dst, err := encoding.EncodeInt32(dst, indices)
	return slices.Insert(dst, 0, byte(encoding.BitWidth)), err
}

// decodeValues puts n values into a vector that has none.
func decodeValues(v *Vector, src []byte, n int, physical format.Type, encoding format.Encoding) (err error) {
	switch {
	case n == 0:
		return nil
	case encoding == format.RLEDictionary:
		err = decodeInts(v, src, packedIndices.DecodeInt32)
		v.data = v.data[:min(len(v.data), n*v.width)] // the last group of eight may be padded
	case encoding == format.DeltaBinaryPacked && v.width == 4:
		err = decodeInts(v, src, deltaInts.DecodeInt32)
	case encoding == format.DeltaBinaryPacked:
		err = decodeInts(v, src, deltaInts.DecodeInt64)
	case encoding == format.DeltaLengthByteArray:
		v.data, v.offsets, err = deltaLengths.DecodeByteArray(v.data, src, v.offsets)
	case encoding == format.DeltaByteArray:
		v.data, v.offsets, err = deltaPrefixes.DecodeByteArray(v.data, src, v.offsets)
	case physical == format.Boolean:
		unpackBits(extend(&v.data, n), src, 0, 0)
	case physical == format.ByteArray:
		for range n {
			end := offsetBytes + binary.LittleEndian.Uint32(src)
			v.appendValue(src[offsetBytes:end])
			src = src[end:]
		}
	default:
		v.data = append(v.data, src...)
	}
	if err == nil && v.Len() != n {
		return errMalformedPage
	}
	return err
}

func decodeInts[T int32 | int64](v *Vector, src []byte, decode func([]T, []byte) ([]T, error)) error {
	values, err := decode(unsafecast.Slice[T](v.data), src)
	v.data = unsafecast.Slice[byte](values)
	return err
}

// appendEncodedLevels appends the levels and their length, if the column has
// any. It also returns its scratch buffer.
func appendEncodedLevels(dst, scratch, levels []byte, maxLevel byte) (_, _ []byte, err error) {
	if maxLevel > 0 {
		encoding := rle.Encoding{BitWidth: bits.Len8(maxLevel)}
		scratch, err = encoding.EncodeLevels(scratch, levels)
		dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(scratch))), scratch...)
	}
	return dst, scratch, err
}

// decodeLevels reads n levels from the front of src.
func decodeLevels(dst, src []byte, n int, maxLevel byte) (levels, rest []byte, err error) {
	if maxLevel == 0 {
		return dst, src, nil
	}
	end := 4 + binary.LittleEndian.Uint32(src)
	encoding := rle.Encoding{BitWidth: bits.Len8(maxLevel)}
	levels, err = encoding.DecodeLevels(dst, src[4:end])
	if err != nil {
		return nil, nil, err
	}
	if len(levels) < n {
		return nil, nil, errMalformedPage
	}
	return levels[:n], src[end:], nil
}
