package logfile

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/bits"
)

// Positions are a 64-bit Roaring bitmap in base64. Only what Weir writes is read:
// one bucket, and no containers of runs. Integers are little-endian:
//
//	buckets:8 = 1  high bits:4 = 0  cookie:4  containers:4
//	{ high bits:2  count-1:2 }  { offset from the cookie:4 }  { values:2... or bitmap }
const (
	roaringCookie = 12346
	// A container of more values than mostListed is a bitmap.
	mostListed  = 4096
	bitmapBytes = 8192
	cookieAt    = 12
	roaringHead = cookieAt + 8
)

func ascend(positions []int32) bool {
	last := int32(-1)
	for _, position := range positions {
		if position <= last {
			return false
		}
		last = position
	}
	return true
}

func containerBytes(values int) int {
	if values > mostListed {
		return bitmapBytes
	}
	return 2 * values
}

func encodePositions(positions []int32) string {
	var containers [][]int32
	for start, end := 0, 0; start < len(positions); start = end {
		for end < len(positions) && positions[end]>>16 == positions[start]>>16 {
			end++
		}
		containers = append(containers, positions[start:end])
	}
	le := binary.LittleEndian
	data := le.AppendUint32(le.AppendUint64(nil, 1), 0)
	data = le.AppendUint32(le.AppendUint32(data, roaringCookie), uint32(len(containers)))
	for _, c := range containers {
		data = le.AppendUint16(le.AppendUint16(data, uint16(c[0]>>16)), uint16(len(c)-1))
	}
	offset := len(data) - cookieAt + 4*len(containers)
	for _, c := range containers {
		data = le.AppendUint32(data, uint32(offset))
		offset += containerBytes(len(c))
	}
	for _, c := range containers {
		body := make([]byte, containerBytes(len(c)))
		for i, position := range c {
			if low := uint16(position); len(c) > mostListed {
				body[low/8] |= 1 << (low % 8)
			} else {
				le.PutUint16(body[2*i:], low)
			}
		}
		data = append(data, body...)
	}
	return base64.StdEncoding.EncodeToString(data)
}

// HasPositionsIn reports whether the block gives its entries' rows in the base file of
// an instant. Only a sealed block's are believed, as nothing holds them to the keys.
func (b Block) HasPositionsIn(base string) bool {
	return b.Sealed() && b.Header[Positions] != "" && b.Header[PositionsBase] == base
}

// AppendPositions appends those rows to dst.
func (b Block) AppendPositions(dst []int32) ([]int32, error) {
	errBad := fmt.Errorf("%w: a block's positions do not parse", ErrDamaged)
	le := binary.LittleEndian
	data, err := base64.StdEncoding.DecodeString(b.Header[Positions])
	if err != nil || len(data) < roaringHead || le.Uint32(data[cookieAt:]) != roaringCookie {
		return nil, errBad
	}
	start, containers := len(dst), int64(le.Uint32(data[cookieAt+4:]))
	heads, at := take(data, roaringHead, 8*containers)
	for i := int64(0); i < containers && at != bad; i++ {
		high, values := int32(le.Uint16(heads[4*i:]))<<16, int(le.Uint16(heads[4*i+2:]))+1
		var body []byte
		body, at = take(data, at, int64(containerBytes(values)))
		for j := 0; j < len(body); j += 2 {
			word := le.Uint16(body[j:])
			if values <= mostListed {
				dst = append(dst, high|int32(word))
				continue
			}
			for ; word != 0; word &= word - 1 {
				dst = append(dst, high|int32(8*j+bits.TrailingZeros16(word)))
			}
		}
	}
	if at != len(data) || !ascend(dst[start:]) {
		return nil, errBad
	}
	return dst, nil
}
