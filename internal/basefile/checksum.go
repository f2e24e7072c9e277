package basefile

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"sort"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// headerStep is how much is added to a page header that does not parse yet.
const headerStep = 64

// pageChecker follows the reads of one column chunk, which arrow-go makes in
// order, and checks the pages' checksums, which it does not.
type pageChecker struct {
	next, end int64 // of the chunk's unread bytes
	header    []byte
	body      int // bytes of the page still to come
	sum       uint32
	want      thrift.Null[int32]
}

// checkers are those of a row group's chunks, in file order.
type checkers []pageChecker

func (r *Reader) checkers(group int, leaves []int) (cs checkers) {
	for _, leaf := range leaves {
		at := r.ChunkRange(group, leaf)
		cs = append(cs, pageChecker{next: at.Offset, end: at.Offset + at.Length})
	}
	slices.SortFunc(cs, func(a, b pageChecker) int { return cmp.Compare(a.end, b.end) })
	return cs
}

func (cs checkers) check(data []byte, offset int64) error {
	i := sort.Search(len(cs), func(i int) bool { return cs[i].end > offset })
	if i == len(cs) || cs[i].next != offset {
		return nil
	}
	c := &cs[i]
	data = data[:min(int64(len(data)), c.end-offset)]
	c.next += int64(len(data))
	for len(data) > 0 {
		if c.body == 0 {
			data = c.readHeader(data)
			continue
		}
		n := min(c.body, len(data))
		c.sum, c.body, data = crc32.Update(c.sum, crc32.IEEETable, data[:n]), c.body-n, data[n:]
		if c.body == 0 && c.want.Valid && int32(c.sum) != c.want.V {
			return fmt.Errorf("damaged Parquet file: the page that ends at byte %d fails its checksum", c.next-int64(len(data)))
		}
	}
	return nil
}

// readHeader takes bytes until a header parses, and returns the rest. One that
// never does is left to arrow-go to report.
func (c *pageChecker) readHeader(data []byte) []byte {
	had := len(c.header)
	taken := min(len(data), had+headerStep)
	c.header = append(c.header, data[:taken]...)
	var header struct {
		Size int32              `thrift:"3,required"`
		CRC  thrift.Null[int32] `thrift:"4,optional"`
	}
	in := new(thrift.CompactProtocol).NewReaderFromBytes(c.header)
	if err := thrift.NewDecoder(in).Decode(&header); err != nil || in.BytesRead() < had {
		return data[taken:]
	}
	c.header, c.body, c.sum, c.want = c.header[:0], max(0, int(header.Size)), 0, header.CRC
	return data[in.BytesRead()-had:]
}
