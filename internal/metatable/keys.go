package metatable

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"unicode/utf16"

	"github.com/cespare/xxhash/v2"

	"github.com/weirlake/weir/internal/fileview"
)

// partitionsKey is the key, in the index of files, of the list of partitions.
const partitionsKey = "__all_partitions__"

// hashSeed is Hudi's seed of 32 bits, as Java widens it.
const hashSeed = 0xffffffffdabadaba

// partitionName spells a partition of the data table. An unpartitioned table has one.
func partitionName(partition string) string { return cmp.Or(partition, ".") }

func hashName(name string) string {
	digest := xxhash.NewWithSeed(hashSeed)
	_, _ = digest.WriteString(name) // it never fails
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, digest.Sum64()))
}

// The key of statistics is the hash of their column, followed by one of these.
func partitionSuffix(partition string) string { return hashName(partitionName(partition)) }

func fileSuffix(f fileview.File) string {
	sum := md5.Sum([]byte(f.Name))
	return partitionSuffix(f.Partition) + base64.StdEncoding.EncodeToString(sum[:])
}

// groupOf returns which of an index's file groups holds a key. It goes by Java's hash of a string.
func groupOf(key string, groups int) int {
	var hash int32
	for _, r := range key {
		if utf16.RuneLen(r) == 2 {
			high, low := utf16.EncodeRune(r)
			hash = 31*hash + high
			r = low
		}
		hash = 31*hash + r
	}
	wide := int64(hash)
	return int(max(wide, -wide) % int64(groups))
}
