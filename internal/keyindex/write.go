package keyindex

import (
	"hash/crc32"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/memory"
)

// RowBytes is the memory that each row takes while its index is built: its hash, and its entry.
const RowBytes = 4 + entryBytes

// Write appends the index of a file's first rows, whose keys have these hashes.
func Write(file *encode.Writer, hashes []uint32) (Place, error) {
	p := Place{Offset: file.Size(), Rows: len(hashes)}
	data := memory.Alloc(int(p.Range().Length))
	defer memory.Free(data)
	p.Checksum = build(data, hashes, p.bucketBits())
	return p, file.WriteExtra(data)
}

// build fills data by a counting sort, and returns the directory's checksum.
func build(data []byte, hashes []uint32, bucketBits int) uint32 {
	next := make([]uint32, 1<<bucketBits)
	for _, hash := range hashes {
		bucket, _ := split(hash, bucketBits)
		next[bucket]++
	}
	var start uint32
	for bucket, entries := range next {
		next[bucket] = start
		start += entries
	}
	entries := unsafecast.Slice[[entryBytes]byte](data)
	for row, hash := range hashes {
		bucket, fingerprint := split(hash, bucketBits)
		le.PutUint32(entries[next[bucket]][:], fingerprint|uint32(row/ZoneRows))
		next[bucket]++
	}

	directory := data[entryBytes*len(hashes):][:0]
	start = 0
	for _, end := range next {
		directory = le.AppendUint32(directory, end)
		directory = le.AppendUint32(directory, crc32.Checksum(data[entryBytes*start:entryBytes*end], castagnoli))
		start = end
	}
	return crc32.Checksum(directory, castagnoli)
}

// Copy appends the old file's index, for a file in which none of its rows has moved.
func Copy(file *encode.Writer, old Place) (Place, error) {
	p := old
	p.Offset = file.Size()
	return p, file.CopyExtra(old.Range())
}
