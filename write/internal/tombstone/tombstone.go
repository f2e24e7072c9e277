// Package tombstone remembers deletes, so that an older row which comes later does
// not bring its key back.
//
// A tombstone is the digest of a key, the delete's ordering value and the time when
// it was written. A table's tombstones are in a few sorted, immutable runs. A commit
// adds at most one, into which it merges the runs that are not much larger. Of several
// tombstones for a key the greatest counts, so it is harmless to read a run twice,
// or for two writers to merge the same one.
package tombstone

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/work"
)

const digestBytes = 16

// digest stands for a key. It is the start of a SHA-256, from which the key cannot
// be worked out, and for which no second key can be made up.
type digest [digestBytes]byte

// head is the part of a digest that chooses its bucket, page and fingerprint.
func head(d []byte) uint64 { return binary.BigEndian.Uint64(d) }

func bucketOf(d []byte) int { return int(head(d) >> (64 - keyed.BucketBits)) }

// Digester makes the digests of one input's keys.
type Digester struct {
	// salts has one for each partition, or only one if keys are table-wide.
	salts  []uint64
	scoped bool
}

// NewDigester takes the input's partitions, by id. The digests depend on the table's
// ordering fields and key scope. If those are altered, the old tombstones match no key.
func NewDigester(t *layout.Table, partitions []string) Digester {
	var rule []byte
	for _, path := range t.Properties.OrderingFields {
		field, _ := schema.Find(t.Schema.Arrow(), path) // the layout has found it before
		rule = fmt.Appendf(rule, "%s %s\n", path, field.Type)
	}
	salt := xxh3.Hash(rule)
	if !t.Scoped() {
		return Digester{salts: []uint64{salt}}
	}
	d := Digester{scoped: true}
	for _, path := range partitions {
		d.salts = append(d.salts, xxh3.HashStringSeed(path, salt))
	}
	return d
}

func (d Digester) of(k keyed.Spooled) digest {
	salt := d.salts[0]
	if d.scoped {
		salt = d.salts[k.Partition()]
	}
	var room [128]byte
	sum := sha256.Sum256(append(le.AppendUint64(room[:0], salt), k.Key()...))
	return digest(sum[:digestBytes])
}

// entry reads the tombstone at the front of some bytes:
//
//	digest (16) | Unix time in seconds (8) | length of the ordering value (2) | the value
type entry []byte

const entryHeaderBytes = digestBytes + 8 + 2

var le = binary.LittleEndian

func (e entry) digest() []byte           { return e[:digestBytes] }
func (e entry) written() int64           { return int64(le.Uint64(e[digestBytes:])) }
func (e entry) size() int                { return entryHeaderBytes + int(le.Uint16(e[digestBytes+8:])) }
func (e entry) ordering() ordering.Value { return e[entryHeaderBytes:e.size()] }

// cutEntries appends the entries that make up some bytes, and reports whether they are whole.
func cutEntries(dst []entry, data []byte) ([]entry, bool) {
	for len(data) > 0 {
		if len(data) < entryHeaderBytes || len(data) < entry(data).size() {
			return dst, false
		}
		size := entry(data).size()
		dst = append(dst, data[:size])
		data = data[size:]
	}
	return dst, true
}

// compareEntries sorts by digest, and puts the one that counts first.
func compareEntries(a, b entry) int {
	if order := bytes.Compare(a.digest(), b.digest()); order != 0 {
		return order
	}
	return cmp.Or(ordering.Compare(b.ordering(), a.ordering()), cmp.Compare(b.written(), a.written()))
}

// Set is the tombstones of a table at one moment.
type Set struct {
	env  *work.Env
	runs []*run
	// Tombstones that were written before cutoff have expired.
	now, cutoff int64
}

// remoteReads is the number of runs, or of ranges of keys, that are read at once from
// an object store.
const remoteReads = 8

// Open reads the directories of some runs. The caller closes the result.
func Open(
	ctx context.Context, env *work.Env, files []fileview.StateFile, now time.Time, expiry time.Duration,
) (*Set, error) {
	s := &Set{env: env, runs: make([]*run, len(files)), now: now.Unix(), cutoff: now.Add(-expiry).Unix()}
	// The runs are read for as long as ctx lasts, so they do not take the loop's context.
	err := work.ForEach(ctx, len(files), remoteReads, func(_ context.Context, i int) (err error) {
		s.runs[i], err = openRun(ctx, env, files[i])
		return err
	})
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close closes the runs.
func (s *Set) Close() {
	for _, r := range s.runs {
		if r != nil {
			r.close()
		}
	}
}

// Expired returns the runs in which every tombstone has expired.
func (s *Set) Expired() (files []fileview.StateFile) {
	for _, r := range s.runs {
		if r.newest < s.cutoff {
			files = append(files, r.file)
		}
	}
	return files
}

func (s *Set) liveRuns() (live []*run) {
	for _, r := range s.runs {
		if r.newest >= s.cutoff {
			live = append(live, r)
		}
	}
	return live
}
