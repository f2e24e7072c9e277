package metatable

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/hfile"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/timeline"
)

const (
	// The keys that move are spooled in about this many buckets, the same number for each file group.
	moveBuckets = 1024
	// blockKeyBytes is how many bytes of them make one block of a log, and
	// blockFootprint what it takes to sort and encode those.
	blockKeyBytes  = 2 << 20
	blockFootprint = 16 << 20
)

// What a commit does with a key in one file group. Of several, the greatest counts.
const (
	left = iota
	// stayed matters only where the commit also removes a duplicate of the key.
	stayed
	arrived
)

// keyMoves are the keys that a commit adds to file groups or takes from them.
type keyMoves struct {
	file  *spill.File
	spool *spill.Spool
	// groups is the number of the record index's file groups.
	groups int
	// locations holds the encoded record for each written file.
	locations [][]byte
	// unfit is set if a key is empty, or too long for an HFile.
	unfit atomic.Bool
}

// A move is spooled as: what happened:1  written file:4  length:2  key
const moveHeader = 7

func (m *keyMoves) close() {
	if m != nil {
		m.spool.Close()
		m.file.Close()
	}
}

func (m *keyMoves) bucketsPerGroup() int { return max(1, moveBuckets/m.groups) }

func (m *keyMoves) add(to *spill.Staging, key string, what byte, written int) {
	if len(key) == 0 || len(key) > hfile.MaxKeyBytes {
		m.unfit.Store(true)
		return
	}
	share := m.bucketsPerGroup()
	bucket := groupOf(key, m.groups)*share + int(xxhash.Sum64String(key)%uint64(share))
	move := to.Add(bucket, moveHeader+len(key))
	move[0] = what
	binary.LittleEndian.PutUint32(move[1:], uint32(written))
	binary.LittleEndian.PutUint16(move[5:], uint16(len(key)))
	copy(move[moveHeader:], key)
}

// movesKeys reports whether a change does more than update rows in their file groups.
func movesKeys(delta fileview.Delta) bool {
	if delta.Operation == timeline.OpCompact {
		return false
	}
	return len(delta.Replaced) > 0 || slices.ContainsFunc(delta.Written, changesKeys)
}

// againstRecordIndex returns the reason, if any, why the record index cannot be kept true.
func (c *Change) againstRecordIndex(l *layout) error {
	switch {
	case l.definitions[props.RecordIndex].Partitioned():
		return errors.New("it is partitioned")
	case l.undefined || len(l.groups[props.RecordIndex]) == 0:
		return errors.New("its definition or its files are lost")
	case !l.data.Properties().GlobalKeys:
		return errors.New("it holds one place for a key, and the table's keys are unique only in their partition")
	case c.Repairing:
		return errors.New("the keys of lost files are not known")
	case c.delta.Action == timeline.Restore:
		return errors.New("the table is restored")
	}
	return nil
}

// recordIndexSource returns the change's records, or what speaks against keeping the index.
func (c *Change) recordIndexSource(ctx context.Context, l *layout) (records source, against, err error) {
	against = c.againstRecordIndex(l)
	if against != nil || !movesKeys(c.delta) {
		return nil, against, nil
	}
	if c.moves == nil || c.moves.groups != len(l.groups[props.RecordIndex]) {
		if err := c.readMoves(ctx, l); err != nil {
			return nil, nil, err
		}
	}
	if c.moves.unfit.Load() {
		return nil, fmt.Errorf("it holds only keys of 1 to %d bytes", hfile.MaxKeyBytes), nil
	}
	return func(b *blockWriter) error {
		release, err := c.Budget.Reserve(ctx, blockFootprint+c.store().Traits().UploadBytes)
		if err != nil {
			return err
		}
		defer release()
		return c.moves.write(b)
	}, nil, nil
}

// readMoves finds the keys that move by comparing the change's files with those that they replace.
func (c *Change) readMoves(ctx context.Context, l *layout) error {
	c.moves.close()
	file := spill.NewFile(c.TempDir)
	m := &keyMoves{file: file, spool: spill.NewSpool(c.Budget, file), groups: len(l.groups[props.RecordIndex])}
	c.moves = m
	moment, err := timeline.ParseTime(c.delta.Instant, l.data.Zone())
	if err != nil {
		return err
	}
	for _, w := range c.delta.Written {
		r := record{Type: locationType, Location: locationOf(w.File.Group(), moment.UnixMilli())}
		value, err := r.encode()
		if err != nil {
			return err
		}
		m.locations = append(m.locations, value)
	}
	return c.compareFiles(ctx, l.data)
}

// write logs the moves of one file group of the index.
func (m *keyMoves) write(b *blockWriter) error {
	end := (b.group + 1) * m.bucketsPerGroup()
	for from := b.group * m.bucketsPerGroup(); from < end; {
		to := from + 1
		for to < end && m.spool.Size(from, to+1) <= blockKeyBytes {
			to++
		}
		spooled := make([]byte, 0, m.spool.Size(from, to))
		if err := m.spool.Each(from, to, func(some []byte) { spooled = append(spooled, some...) }); err != nil {
			return err
		}
		m.resolve(b, spooled)
		if err := b.flush(); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// resolve turns all moves of some keys into records.
func (m *keyMoves) resolve(b *blockWriter, spooled []byte) {
	var moves [][]byte
	for len(spooled) > 0 {
		size := moveHeader + int(binary.LittleEndian.Uint16(spooled[5:]))
		moves = append(moves, spooled[:size])
		spooled = spooled[size:]
	}
	slices.SortFunc(moves, func(a, b []byte) int {
		if order := bytes.Compare(a[moveHeader:], b[moveHeader:]); order != 0 {
			return order
		}
		return bytes.Compare(a, b)
	})
	first := 0
	for i, move := range moves {
		key := move[moveHeader:]
		if i+1 < len(moves) && bytes.Equal(moves[i+1][moveHeader:], key) {
			continue
		}
		if move[0] == left {
			b.remove(string(key))
		} else if move[0] == arrived || moves[first][0] == left {
			b.addEncoded(string(key), m.locations[binary.LittleEndian.Uint32(move[1:])])
		}
		first = i + 1
	}
}

// The encodings of a file group's id.
const (
	idAsUUID = 0
	idAsText = 1
)

func locationOf(g fileview.Group, millis int64) *location {
	const uuidLength = 36
	if len(g.ID) > uuidLength {
		id, idErr := uuid.Parse(g.ID[:uuidLength])
		counter, counterErr := strconv.ParseUint(g.ID[uuidLength+1:], 10, 31)
		l := &location{
			Partition: g.Partition, Millis: millis, Encoding: idAsUUID, Counter: int32(counter),
			High: int64(binary.BigEndian.Uint64(id[:8])), Low: int64(binary.BigEndian.Uint64(id[8:])),
		}
		if idErr == nil && counterErr == nil && l.group() == g {
			return l
		}
	}
	return &location{
		Partition: g.Partition, Millis: millis, Encoding: idAsText, ID: g.ID, High: -1, Low: -1, Counter: -1,
	}
}

func (l *location) group() fileview.Group {
	if l.Encoding != idAsUUID {
		return fileview.Group{Partition: l.Partition, ID: l.ID}
	}
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], uint64(l.High))
	binary.BigEndian.PutUint64(id[8:], uint64(l.Low))
	g := fileview.Group{Partition: l.Partition, ID: id.String()}
	if l.Counter >= 0 {
		g.ID += "-" + strconv.Itoa(int(l.Counter))
	}
	return g
}
