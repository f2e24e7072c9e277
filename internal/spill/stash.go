package spill

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weirlake/weir/memory"
)

// Stash keeps Arrow batches of one schema.
type Stash struct {
	budget *memory.Budget
	file   *File
	header func() ([]byte, error) // the schema, as a stream's first message

	mu       sync.Mutex
	resident []*Parcel
	held     int64
	full     atomic.Bool
}

// Parcel is a stashed batch.
type Parcel struct {
	stash   *Stash
	batch   arrow.RecordBatch // nil if spilled
	charge  int64
	file    *File
	spilled extent
}

// NewStash returns an empty stash.
func NewStash(budget *memory.Budget, file *File, schema *arrow.Schema) *Stash {
	return &Stash{budget: budget, file: file, header: sync.OnceValues(func() ([]byte, error) {
		payload := ipc.GetSchemaPayload(schema, memory.OffHeap)
		defer payload.Release()
		var header bytes.Buffer
		_, err := payload.WritePayload(&header)
		return header.Bytes(), err
	})}
}

// Put retains the batch if the budget has room for charge. Once it has not, all
// batches spill, so no parcel may be read before the last Put. Batches that
// stayed would pin their buffers and keep the heap large for the whole write.
// Half their charge stays, since the runtime is slow to give their memory back.
func (s *Stash) Put(batch arrow.RecordBatch, charge int64) (*Parcel, error) {
	if !s.Full() && s.budget.TryHold(memory.Input, charge) {
		return s.retain(batch, charge), nil
	}
	s.full.Store(true)
	for p := s.takeResident(); p != nil; p = s.takeResident() {
		spilled, err := s.Spill(p.batch, s.file)
		if p.batch.Release(); err != nil {
			return nil, err
		}
		*p = *spilled
	}
	return s.Spill(batch, s.file)
}

func (s *Stash) takeResident() (p *Parcel) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.resident) - 1; last >= 0 {
		p, s.resident = s.resident[last], s.resident[:last]
		s.held -= p.charge / 2
		s.budget.Drop(memory.Input, p.charge/2)
	}
	return p
}

// Spill writes the batch to a file, which may live shorter than the stash.
func (s *Stash) Spill(batch arrow.RecordBatch, to *File) (*Parcel, error) {
	payload, err := ipc.GetRecordBatchPayload(batch, ipc.WithAllocator(memory.OffHeap))
	if err != nil {
		return nil, fmt.Errorf("spilling rows: %w", err)
	}
	defer payload.Release()
	spilled, err := to.append(func(w io.Writer) error {
		_, err := payload.WritePayload(w)
		return err
	})
	return &Parcel{stash: s, file: to, spilled: spilled}, err
}

// Keep retains the batch, room or not.
func (s *Stash) Keep(batch arrow.RecordBatch, charge int64) *Parcel {
	if !s.budget.TryHold(memory.Input, charge) {
		s.budget.Hold(memory.Input, charge)
		s.full.Store(true)
	}
	return s.retain(batch, charge)
}

// Full reports whether the budget has refused a batch.
func (s *Stash) Full() bool { return s.full.Load() }

func (s *Stash) retain(batch arrow.RecordBatch, charge int64) *Parcel {
	batch.Retain()
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &Parcel{stash: s, batch: batch, charge: charge}
	s.resident, s.held = append(s.resident, p), s.held+charge
	return p
}

// Close releases the batches. It may be called again.
func (s *Stash) Close() {
	for _, p := range s.resident {
		p.batch.Release()
	}
	s.budget.Drop(memory.Input, s.held)
	s.resident, s.held = nil, 0
}

// LoadBytes is the memory that Load takes for the parcel: 0 if it is resident.
func (p *Parcel) LoadBytes() int64 { return p.spilled.length }

// Load returns the batches of parcels with one schema, for Release.
func Load(parcels []*Parcel) (_ []arrow.RecordBatch, err error) {
	spilled, err := readSpilled(parcels)
	if err != nil {
		return nil, fmt.Errorf("reading spilled rows: %w", err)
	}
	if spilled != nil {
		defer spilled.Release()
	}
	batches := make([]arrow.RecordBatch, 0, len(parcels))
	for _, p := range parcels {
		batch := p.batch
		if batch == nil {
			if batch, err = spilled.Read(); err != nil {
				Release(batches)
				return nil, fmt.Errorf("reading spilled rows: %w", err)
			}
		}
		batch.Retain()
		batches = append(batches, batch)
	}
	return batches, nil
}

// readSpilled joins the spilled parcels into one stream, or returns nil.
func readSpilled(parcels []*Parcel) (*ipc.Reader, error) {
	messages := make([]io.Reader, 1)
	for _, p := range parcels {
		if p.batch == nil {
			messages = append(messages, p.file.reader(p.spilled))
		}
	}
	if len(messages) == 1 {
		return nil, nil
	}
	header, err := parcels[0].stash.header()
	if err != nil {
		return nil, err
	}
	messages[0] = bytes.NewReader(header)
	return ipc.NewReader(io.MultiReader(messages...), ipc.WithAllocator(memory.OffHeap))
}

// Release releases batches.
func Release(batches []arrow.RecordBatch) {
	for _, batch := range batches {
		batch.Release()
	}
}
