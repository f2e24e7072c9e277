package shuffle

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
)

// Emit sends a part to a bucket or a target, and may keep it.
type Emit = func(to int, part []byte) error

// A part is what crosses a shuffle:
//
//	digest (16 bytes) | partHeader (8 bytes a field) | body, in Snappy
//
// The digest covers the job's seed, so a part of another job is refused.
type partHeader struct {
	Kind, To int64
	// Source is a position in the input, a slice or a bucket. Of the rows or
	// verdicts that it sends to To, the part has Count, from First on. A part
	// of keys or tombstones has its number as First, and counts as one.
	Source, First, Count int64
	// Before and After hash the rows that an input has sent to To, without and with
	// this part's. They tell apart inputs at one position, however each was cut.
	Before, After uint64
	// Ends is the id of the input whose last part for To this is, or 0. Such a part
	// may be empty.
	Ends uint64
}

// The kinds of part, and their bodies.
const (
	rowsPart       = iota // an Arrow stream of input rows
	keysPart              // stored keys
	verdictsPart          // verdicts, then an Arrow stream of the rows that they place
	tombstonesPart        // new tombstones
)

const (
	digestBytes = 16
	headerBytes = digestBytes + 64
)

func (w *Worker) digest(part []byte) [digestBytes]byte {
	return xxh3.Hash128Seed(part[digestBytes:], binary.LittleEndian.Uint64(w.job.Seed[:])).Bytes()
}

func (w *Worker) send(emit Emit, h partHeader, body []byte) error {
	room := make([]byte, headerBytes+s2.MaxEncodedLen(len(body)))
	if _, err := binary.Encode(room[digestBytes:], binary.LittleEndian, h); err != nil {
		return err
	}
	compressed := s2.EncodeSnappy(room[headerBytes:], body)
	part := bytes.Clone(room[:headerBytes+len(compressed)])
	digest := w.digest(part)
	copy(part, digest[:])
	return emit(int(h.To), part)
}

// readHeader reports whether a part is whole, and of this job.
func (w *Worker) readHeader(part []byte) (h partHeader, ok bool) {
	if len(part) < headerBytes || w.digest(part) != [digestBytes]byte(part) {
		return h, false
	}
	_, err := binary.Decode(part[digestBytes:], binary.LittleEndian, &h)
	return h, err == nil
}

// received is a part that waits on disk for the others.
type received struct {
	header partHeader
	// digest tells apart the parts of inputs that share a position. Other kinds have none.
	digest [digestBytes]byte
	blob   spill.Blob
}

func (r received) body() (*body, error) {
	compressed, err := r.blob.Read()
	if err != nil {
		return nil, err
	}
	data, err := s2.Decode(nil, compressed)
	return &body{rest: data}, err
}

// inbox is the parts of one task, without repeats, in an order that does not depend
// on their arrival.
type inbox struct {
	parts  []received
	file   *spill.File
	budget *memory.Budget
	charge int64
}

// receive spills a task's parts. The caller closes the result.
func (w *Worker) receive(ctx context.Context, parts iter.Seq[[]byte], to int, kinds ...int64) (*inbox, error) {
	if err := checkNumber("bucket or target", to, w.job.Buckets); err != nil {
		return nil, err
	}
	in := &inbox{file: spill.NewFile(w.resources.TempDir), budget: w.resources.Budget}
	if err := w.fill(ctx, in, parts, to, kinds); err != nil {
		in.close()
		return nil, err
	}
	// The task's lists of parts and of slices, with the garbage collector's headroom.
	const partBytes, sliceBytes = 256, 384
	in.charge = int64(partBytes*len(in.parts) + sliceBytes*len(w.job.Slices))
	in.budget.Hold(memory.Index, in.charge)
	return in, nil
}

func (w *Worker) fill(ctx context.Context, in *inbox, parts iter.Seq[[]byte], to int, kinds []int64) error {
	for part := range parts {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		h, ok := w.readHeader(part)
		if !ok || h.To != int64(to) || !slices.Contains(kinds, h.Kind) {
			return fmt.Errorf("task %d got a part that is damaged, or was sent to another task or job", to)
		}
		blob, err := in.file.Put(part[headerBytes:])
		if err != nil {
			return err
		}
		r := received{header: h, blob: blob}
		if h.Kind == rowsPart {
			r.digest = [digestBytes]byte(part)
		}
		in.parts = append(in.parts, r)
	}
	slices.SortFunc(in.parts, compareParts)
	in.parts = slices.CompactFunc(in.parts, func(a, b received) bool { return compareParts(a, b) == 0 })
	return checkJoints(in.parts)
}

func compareParts(a, b received) int {
	return cmp.Or(
		cmp.Compare(a.header.Kind, b.header.Kind),
		cmp.Compare(a.header.Source, b.header.Source),
		cmp.Compare(a.header.First, b.header.First),
		cmp.Compare(a.header.Count, b.header.Count),
		bytes.Compare(a.digest[:], b.digest[:]),
	)
}

// ofKind returns the parts of one kind.
func (in *inbox) ofKind(kind int64) []received {
	byKind := func(r received, kind int64) int { return cmp.Compare(r.header.Kind, kind) }
	lo, _ := slices.BinarySearchFunc(in.parts, kind, byKind)
	hi, _ := slices.BinarySearchFunc(in.parts, kind+1, byKind)
	return in.parts[lo:hi]
}

func (in *inbox) close() {
	in.budget.Drop(memory.Index, in.charge)
	in.file.Close()
}

// checkJoints refuses a gap between a source's parts, and an overlap of verdicts.
// An input that is read again in other batches is cut elsewhere, so a mix of the
// two attempts would lose or repeat rows.
func checkJoints(parts []received) error {
	type joint struct {
		rows int64
		hash uint64
	}
	var ends map[joint]bool
	var previous partHeader
	for i, r := range parts {
		h := r.header
		if i == 0 || h.Kind != previous.Kind || h.Source != previous.Source {
			ends = map[joint]bool{{}: true}
		}
		if h.Kind != keysPart && !ends[joint{h.First, h.Before}] {
			return fmt.Errorf("task %d got parts from source %d that do not fit together: "+
				"one was lost, or an input came in other batches when it was read again", h.To, h.Source)
		}
		if h.Kind != rowsPart { // a row that comes twice is settled by its key
			clear(ends)
		}
		ends[joint{h.First + h.Count, h.After}] = true
		previous = h
	}
	return nil
}

// endedRows counts the rows of the inputs whose last part is there. checkJoints
// has then seen the parts before it.
func endedRows(parts []received) (rows int64) {
	seen := map[uint64]bool{0: true}
	for _, r := range parts {
		if !seen[r.header.Ends] {
			seen[r.header.Ends] = true
			rows += r.header.First + r.header.Count
		}
	}
	return rows
}

func totalCount(parts []received) (count int64) {
	for _, r := range parts {
		count += r.header.Count
	}
	return count
}
