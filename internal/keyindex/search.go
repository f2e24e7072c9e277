package keyindex

import (
	"hash/crc32"
	"io"
	"slices"

	"github.com/weirlake/weir/store"
)

// Zones are the rows of a file that can have some keys. Nil is all of them.
type Zones struct {
	// marked are in order, and covered is the number of rows that they speak for.
	marked  []int
	covered int
}

// Meet reports whether one of rows [lo, hi) can have a key.
func (z *Zones) Meet(lo, hi int) bool {
	if z == nil || hi > z.covered {
		return true
	}
	i, _ := slices.BinarySearch(z.marked, lo/ZoneRows)
	return i < len(z.marked) && z.marked[i]*ZoneRows < hi
}

// Search returns the zones of the keys with some hashes, which are sorted. It returns
// nil if the index is damaged.
func (p Place) Search(file store.File, hashes []uint32) (*Zones, error) {
	directory, err := read(file, nil, store.Range(p.directory()))
	if err != nil || crc32.Checksum(directory, castagnoli) != p.Checksum {
		return nil, err
	}
	bucketBits := p.bucketBits()
	ranges := make([]store.Range, len(hashes))
	for i, hash := range hashes {
		bucket, _ := split(hash, bucketBits)
		var start int64
		if bucket > 0 {
			start = int64(le.Uint32(directory[bucketRefBytes*(bucket-1):]))
		}
		end := int64(le.Uint32(directory[bucketRefBytes*bucket:]))
		if start > end || end > int64(p.Rows) {
			return nil, nil
		}
		ranges[i] = store.Range{Offset: p.Offset + entryBytes*start, Length: entryBytes * (end - start)}
	}
	unload, err := file.Load(slices.Compact(slices.Clone(ranges))...)
	if err != nil {
		return nil, err
	}
	defer unload()

	zones := &Zones{covered: p.Rows}
	var entries []byte
	for i, hash := range hashes {
		entries, err = read(file, entries, ranges[i])
		bucket, fingerprint := split(hash, bucketBits)
		if err != nil || crc32.Checksum(entries, castagnoli) != le.Uint32(directory[bucketRefBytes*bucket+4:]) {
			return nil, err
		}
		zones.mark(entries, fingerprint)
	}
	slices.Sort(zones.marked)
	return zones, nil
}

func (z *Zones) mark(entries []byte, fingerprint uint32) {
	for ; len(entries) >= entryBytes; entries = entries[entryBytes:] {
		if zone := le.Uint32(entries) ^ fingerprint; zone <= zoneMask {
			z.marked = append(z.marked, int(zone))
		}
	}
}

func read(file io.ReaderAt, buf []byte, r store.Range) ([]byte, error) {
	buf = slices.Grow(buf[:0], int(r.Length))[:r.Length]
	if len(buf) == 0 {
		return buf, nil
	}
	if n, err := file.ReadAt(buf, r.Offset); n < len(buf) {
		return nil, err
	}
	return buf, nil
}
