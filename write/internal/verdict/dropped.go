package verdict

import (
	"cmp"
	"encoding/binary"

	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/work"
)

// DroppedKeys has the keys of the stored rows that verdicts drop, since a log names
// a row by its key.
type DroppedKeys struct {
	// spool has a bucket for each group, and entries of row (4) | key length (4) | key.
	spool *spill.Spool
}

const droppedHeaderBytes = 8

// DroppedKey is the key of a Verdict's OldRow.
type DroppedKey struct {
	Row int32
	Key []byte
}

// NewDroppedKeys returns none so far. The set that has them closes them.
func NewDroppedKeys(env *work.Env, file *spill.File) *DroppedKeys {
	return &DroppedKeys{spill.NewSpool(env.Budget, file)}
}

// AddDroppedKey remembers the key of a dropped row, if the set keeps those.
func (w *Writer) AddDroppedKey(group, oldRow int32, key []byte) {
	if w.set.DroppedKeys == nil {
		return
	}
	entry := w.keys.Add(int(group), droppedHeaderBytes+len(key))
	binary.LittleEndian.PutUint32(entry, uint32(oldRow))
	binary.LittleEndian.PutUint32(entry[4:], uint32(len(key)))
	copy(entry[droppedHeaderBytes:], key)
}

// Size is the bytes that a group's keys take. Nil has none.
func (d *DroppedKeys) Size(group int32) int64 {
	if d == nil {
		return 0
	}
	return d.spool.Size(int(group), int(group)+1)
}

// Of returns a group's keys, by row.
func (d *DroppedKeys) Of(group int32) (keys []DroppedKey, err error) {
	if d.Size(group) == 0 {
		return nil, nil
	}
	all := make([]byte, 0, d.Size(group))
	err = d.spool.Each(int(group), int(group)+1, func(entries []byte) { all = append(all, entries...) })
	count := 0
	for at := 0; at < len(all); count++ {
		at += droppedHeaderBytes + int(binary.LittleEndian.Uint32(all[at+4:]))
	}
	keys = make([]DroppedKey, 0, count)
	for len(all) > 0 {
		end := droppedHeaderBytes + binary.LittleEndian.Uint32(all[4:])
		keys = append(keys, DroppedKey{int32(binary.LittleEndian.Uint32(all)), all[droppedHeaderBytes:end]})
		all = all[end:]
	}
	byRow := func(a, b DroppedKey) int { return cmp.Compare(a.Row, b.Row) }
	return spill.Sorted(keys, func(k DroppedKey) int32 { return k.Row }, byRow), err
}
