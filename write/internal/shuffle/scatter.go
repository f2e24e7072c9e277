package shuffle

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/write/internal/segment"
)

// A run of rows is cut into parts of about partBytes, if maxRunBytes allows. Like
// segments, runs do not depend on the budget.
const (
	partBytes   = 64 << 10
	maxRunBytes = 64 << 20
)

// scatter sorts rows into parts, a run of batches at a time.
type scatter struct {
	worker *Worker
	schema *arrow.Schema
	header partHeader
	emit   Emit

	run      []arrow.RecordBatch
	runBytes int64
	outboxes []outbox
	sent     int64
}

// outbox is the next part for one receiver.
type outbox struct {
	first         int64
	before, after uint64
	spans         []arrowutil.Span
	rows          int
	bytes         int64
	verdicts      []byte
	verdictCount  int
}

func (w *Worker) newScatter(s *arrow.Schema, kind, source int64, emit Emit) *scatter {
	header := partHeader{Kind: kind, Source: source}
	return &scatter{worker: w, schema: s, header: header, emit: emit, outboxes: make([]outbox, w.job.Buckets)}
}

func (s *scatter) runLimit() int64 { return min(int64(len(s.outboxes))*partBytes, maxRunBytes) }

// footprint is a run, on the heap, and a part in its several forms.
func (s *scatter) footprint() int64 { return 2*(s.runLimit()+segment.MaxBytes) + 4*segment.MaxBytes }

// begin takes over a batch, whose rows add then refers to.
func (s *scatter) begin(batch arrow.RecordBatch, bytes int64) (err error) {
	if s.runBytes >= s.runLimit() {
		err = s.flush()
	}
	const spanAndVerdictBytes = 32
	s.run = append(s.run, batch)
	s.runBytes += bytes + spanAndVerdictBytes*batch.NumRows()
	return err
}

func (s *scatter) add(to int, row int32, rowBytes int64) error {
	o := &s.outboxes[to]
	o.spans = arrowutil.AppendSpan(o.spans, arrowutil.Span{Batch: int32(len(s.run) - 1), Lo: row, Hi: row + 1})
	o.rows++
	o.bytes += rowBytes
	if o.rows < segment.MaxRows && o.bytes < segment.MaxBytes {
		return nil
	}
	return s.post(to)
}

// post sends a receiver's part. An empty one goes only to tell a receiver which has
// had rows that the input ends.
func (s *scatter) post(to int) error {
	o, h := s.outboxes[to], s.header
	tellsEnd := h.Ends != 0 && o.first > 0
	if o.rows == 0 && o.verdictCount == 0 && !tellsEnd {
		return nil
	}
	h.To = int64(to)
	h.First, h.Count = o.first, int64(max(o.rows, o.verdictCount))
	h.Before, h.After = o.before, o.after
	s.outboxes[to] = outbox{first: h.First + h.Count, before: o.after, after: o.after}
	var data []byte
	if h.Kind == verdictsPart {
		data = appendText(data, o.verdicts)
	}
	if o.rows > 0 {
		batch, err := arrowutil.Gather(memory.OffHeap, s.schema, s.run, o.spans)
		if err != nil {
			return err
		}
		defer batch.Release()
		data, err = appendRows(data, s.schema, batch)
		if err != nil {
			return err
		}
	}
	s.sent += h.Count
	return s.worker.send(s.emit, h, data)
}

// flush sends what is left of the run.
func (s *scatter) flush() error {
	defer s.close()
	for to := range s.outboxes {
		if err := s.post(to); err != nil {
			return err
		}
	}
	return nil
}

// end flushes an input's last parts, and returns its id: a hash of its position
// and of what it sent.
func (s *scatter) end() (id uint64, err error) {
	hashes := binary.LittleEndian.AppendUint64(nil, uint64(s.header.Source))
	for _, o := range s.outboxes {
		hashes = binary.LittleEndian.AppendUint64(hashes, o.after)
	}
	s.header.Ends = xxh3.Hash(hashes) | 1
	return s.header.Ends, s.flush()
}

func (s *scatter) close() {
	spill.Release(s.run)
	s.run, s.runBytes = nil, 0
}
