package metatable

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"github.com/weirlake/weir/internal/hudi/hfile"
	"github.com/weirlake/weir/internal/hudi/logfile"
)

// gzipFrom is the size of the values below which a block is not worth a compressor's tables.
const gzipFrom = 16 << 10

// A source gives one index's records for a change. It is called for each file
// group, and ends with a flush.
type source func(*blockWriter) error

// A blockWriter writes the log of one file group. It ignores the keys of other groups.
type blockWriter struct {
	out           io.Writer
	index, time   string
	group, groups int

	entries []entry
	removed []string
	// These count what has been flushed.
	records, deletes int64
}

type entry struct {
	key   string
	value []byte
}

func (b *blockWriter) owns(key string) bool { return groupOf(key, b.groups) == b.group }

func (b *blockWriter) add(key string, r *record) error {
	value, err := r.encode()
	b.addEncoded(key, value)
	return err
}

func (b *blockWriter) addEncoded(key string, value []byte) {
	if b.owns(key) {
		b.entries = append(b.entries, entry{key, value})
	}
}

func (b *blockWriter) remove(key string) {
	if b.owns(key) {
		b.removed = append(b.removed, key)
	}
}

// flush writes a block of the records so far, and one of the removed keys.
func (b *blockWriter) flush() error {
	own, err := ownSchemas()
	if err != nil {
		return err
	}
	var blocks []byte
	if len(b.entries) > 0 {
		content, err := encodeHFile(own.forFiles, b.entries)
		if err != nil {
			return err
		}
		header := logfile.Header{logfile.InstantTime: b.time, logfile.Schema: own.forFiles}
		blocks = logfile.AppendBlock(blocks, logfile.HFileBlock, header, content)
	}
	if len(b.removed) > 0 {
		slices.Sort(b.removed)
		header := logfile.Header{logfile.InstantTime: b.time}
		content := logfile.AppendDeleteContent(nil, b.index, b.removed)
		blocks = logfile.AppendBlock(blocks, logfile.DeleteBlock, header, content)
	}
	b.records += int64(len(b.entries))
	b.deletes += int64(len(b.removed))
	b.entries, b.removed = b.entries[:0], b.removed[:0]
	_, err = b.out.Write(blocks)
	return err
}

func encodeHFile(schema string, entries []entry) ([]byte, error) {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	size := 0
	for _, e := range entries {
		size += len(e.key) + len(e.value)
	}
	codec := hfile.Uncompressed
	if size >= gzipFrom {
		codec = hfile.Gzip
	}
	var content bytes.Buffer
	w := hfile.NewWriter(&content, schema, codec)
	for _, e := range entries {
		if err := w.Add([]byte(e.key), e.value); err != nil {
			return nil, err
		}
	}
	_, err := w.Close()
	return content.Bytes(), err
}
