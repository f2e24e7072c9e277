package spill

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"

	"github.com/weirlake/weir/memory"
)

// block is the entries of one flush, sorted by bucket.
type block struct {
	data    []byte // nil if spilled
	spilled extent
	// ends lists the buckets that have entries. If it is nil, the spilled data is
	// followed by the start of every bucket up to buckets, and the end of that.
	ends    []bucketEnd
	buckets int
}

type bucketEnd struct{ bucket, end int32 }

const startBytes = 4

func (b *block) spill(to *File, keepEnds bool) (err error) {
	var starts []byte
	if !keepEnds {
		var start int32
		for _, e := range b.ends {
			for ; b.buckets <= int(e.bucket); b.buckets++ {
				starts = binary.LittleEndian.AppendUint32(starts, uint32(start))
			}
			start = e.end
		}
		starts = binary.LittleEndian.AppendUint32(starts, uint32(start))
		b.ends = nil
	}
	b.spilled, err = to.append(func(w io.Writer) error {
		_, err := w.Write(b.data)
		if err == nil {
			_, err = w.Write(starts)
		}
		return err
	})
	memory.Free(b.data)
	b.data = nil
	return err
}

// locate returns where the entries of buckets [lo, hi) are in the block.
func (b *block) locate(in *File, lo, hi int) (start, end int, err error) {
	if b.ends != nil {
		return b.startOf(lo), b.startOf(hi), nil
	}
	hi = min(hi, b.buckets)
	if lo >= hi {
		return 0, 0, nil
	}
	starts := make([]byte, (hi-lo+1)*startBytes)
	_, err = in.reader(b.spilled).ReadAt(starts, b.spilled.length-int64(b.buckets+1-lo)*startBytes)
	start = int(binary.LittleEndian.Uint32(starts))
	end = int(binary.LittleEndian.Uint32(starts[len(starts)-startBytes:]))
	return start, end, err
}

func (b *block) startOf(bucket int) int {
	i, _ := slices.BinarySearchFunc(b.ends, int32(bucket), func(e bucketEnd, bucket int32) int {
		return cmp.Compare(e.bucket, bucket)
	})
	if i == 0 {
		return 0
	}
	return int(b.ends[i-1].end)
}
