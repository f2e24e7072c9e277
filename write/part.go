package write

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/klauspost/compress/s2"
	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/internal/spill"
)

// Emit sends a part to a bucket or a target, and may keep it.
type Emit func(to int, part []byte) error

// A part is what crosses a shuffle:
//
//	digest (16 bytes) | kind | to | source | number (8 bytes each) | body, in S2
//
// The digest covers the job's seed, so a part of another job is refused. The
// bodies are:
//
//	rowsPart      an Arrow stream of input rows
//	keysPart      for each key: row, key, ordering
//	verdictsPart  verdicts, then an Arrow stream of the rows that they place
type partHeader struct {
	Kind, To int64
	// Source is a position in the input, a file or a bucket, and Number counts
	// what it sent to To.
	Source, Number int64
}

const (
	rowsPart = iota
	keysPart
	verdictsPart

	digestBytes = 16
	headerBytes = digestBytes + 32
)

func (n *Node) digest(part []byte) [digestBytes]byte {
	return xxh3.Hash128Seed(part[digestBytes:], binary.LittleEndian.Uint64(n.job.Seed[:])).Bytes()
}

func (n *Node) send(emit Emit, h partHeader, body []byte) error {
	room := make([]byte, headerBytes+s2.MaxEncodedLen(len(body)))
	if _, err := binary.Encode(room[digestBytes:], binary.LittleEndian, h); err != nil {
		return err
	}
	part := bytes.Clone(room[:headerBytes+len(s2.Encode(room[headerBytes:], body))])
	digest := n.digest(part)
	copy(part, digest[:])
	return emit(int(h.To), part)
}

// received is a part that waits on disk for the others.
type received struct {
	partHeader
	digest [digestBytes]byte
	blob   spill.Blob
}

// receive spills a task's parts, and returns them in an order that does not
// depend on their arrival, without repeats.
func (n *Node) receive(ctx context.Context, file *spill.File, parts iter.Seq[[]byte], to int, kinds ...int64) (all []received, err error) {
	if err := checkNumber("bucket or target", to, n.job.Buckets); err != nil {
		return nil, err
	}
	for part := range parts {
		var r received
		if len(part) >= headerBytes {
			r.digest = n.digest(part)
			_, err = binary.Decode(part[digestBytes:], binary.LittleEndian, &r.partHeader)
		}
		if err != nil || len(part) < headerBytes || !bytes.HasPrefix(part, r.digest[:]) || r.To != int64(to) || !slices.Contains(kinds, r.Kind) {
			return nil, fmt.Errorf("task %d got a part that is damaged, or was sent to another task or job", to)
		}
		if r.blob, err = file.Put(part[headerBytes:]); cmp.Or(err, ctx.Err()) != nil {
			return nil, cmp.Or(err, context.Cause(ctx))
		}
		if r.Kind != rowsPart { // only inputs can share a source
			clear(r.digest[:])
		}
		all = append(all, r)
	}
	order := func(a, b received) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Number, b.Number), bytes.Compare(a.digest[:], b.digest[:]))
	}
	slices.SortFunc(all, order)
	return slices.CompactFunc(all, func(a, b received) bool { return order(a, b) == 0 }), nil
}

func (r received) body() (body, error) {
	data, err := r.blob.Read()
	if err != nil {
		return nil, err
	}
	return s2.Decode(nil, data)
}

// body is the unread rest of a part whose digest was right.
type body []byte

func appendNumber(dst []byte, n int32) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func (b *body) number() int32 {
	n, size := binary.Uvarint(*b)
	*b = (*b)[size:]
	return int32(n)
}

func appendText[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(appendNumber(dst, int32(len(text))), text...)
}

func (b *body) text() (text []byte) {
	size := b.number()
	text, *b = (*b)[:size], (*b)[size:]
	return text
}

func appendRows(dst []byte, s *arrow.Schema, batches ...arrow.RecordBatch) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	w := ipc.NewWriter(out, ipc.WithSchema(s))
	for _, batch := range batches {
		if err := w.Write(batch); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

// rows returns the batch that ends a body. The caller releases it.
func (b body) rows(w *Writer) (arrow.RecordBatch, error) {
	stream, err := ipc.NewReader(bytes.NewReader(b), ipc.WithAllocator(w.Allocator))
	if err != nil {
		return nil, err
	}
	defer stream.Release()
	batch, err := stream.Read()
	if err == nil {
		batch.Retain()
	}
	return batch, err
}
