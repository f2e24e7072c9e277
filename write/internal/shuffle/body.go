package shuffle

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/verdict"
)

var errMalformed = errors.New("a part is malformed: do all workers run the same release?")

// body reads a part's body. After an error it gives zeros, and has no more.
type body struct {
	rest []byte
	err  error
}

func (b *body) more() bool { return len(b.rest) > 0 }

func (b *body) fail() { b.rest, b.err = nil, errMalformed }

func appendNumber(dst []byte, n int32) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func (b *body) number() int32 {
	n, size := binary.Uvarint(b.rest)
	if size <= 0 || n > math.MaxInt32 {
		b.fail()
		return 0
	}
	b.rest = b.rest[size:]
	return int32(n)
}

func appendText[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(appendNumber(dst, int32(len(text))), text...)
}

func (b *body) text() []byte {
	size := int(b.number())
	if size > len(b.rest) {
		b.fail()
		return nil
	}
	text := b.rest[:size]
	b.rest = b.rest[size:]
	return text
}

// appendStoredKey appends a key's row in its file, whether a log has deleted it, the
// key, and its ordering value.
func appendStoredKey(dst []byte, k keyed.Spooled) []byte {
	dst = appendNumber(dst, k.Row())
	var flags keyed.Flags
	if k.Has(keyed.Deletes) {
		flags = keyed.Deletes
	}
	dst = appendNumber(dst, int32(flags))
	dst = appendText(dst, k.Key())
	return appendText(dst, k.Ordering())
}

func (b *body) storedKey() (e keyed.Entry) {
	e.Row = b.number()
	e.Flags = keyed.Flags(b.number()) & keyed.Deletes
	e.Key = b.text()
	e.Ordering = b.text()
	if max(len(e.Key), len(e.Ordering)) > keyed.MaxBytes+1 {
		b.fail()
	}
	return e
}

// appendVerdict appends a verdict without its row. An insert names its partition by
// path, and any other verdict its group by its number in the job.
func appendVerdict(dst []byte, v verdict.Verdict, partition string) []byte {
	dst = appendNumber(dst, int32(v.Kind))
	dst = appendNumber(dst, v.Layer)
	if v.Kind == verdict.Insert {
		return appendText(appendNumber(dst, v.Stack), partition)
	}
	return appendNumber(appendNumber(dst, v.Group), v.OldRow)
}

func (b *body) verdict() (v verdict.Verdict, partition []byte) {
	v.Kind = verdict.Kind(b.number())
	v.Layer = b.number()
	switch v.Kind {
	case verdict.Insert:
		v.Stack = b.number()
		partition = b.text()
	case verdict.Replace, verdict.Drop:
		v.Group = b.number()
		v.OldRow = b.number()
	default:
		b.fail()
	}
	return v, partition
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
func (b *body) rows(mem arrowmemory.Allocator) (arrow.RecordBatch, error) {
	stream, err := ipc.NewReader(bytes.NewReader(b.rest), ipc.WithAllocator(mem))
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
