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

// Batches keeps Arrow batches of one schema, in memory or in a file.
type Batches struct {
	budget *memory.Budget
	file   *File
	header func() ([]byte, error) // the schema, as a stream's first message

	mu       sync.Mutex
	resident []*Batch
	held     int64
	full     atomic.Bool
}

// Batch is a batch in memory or in a file.
type Batch struct {
	owner   *Batches
	batch   arrow.RecordBatch // nil if spilled
	charge  int64
	file    *File
	spilled extent
}

// NewBatches returns an empty store of batches.
func NewBatches(budget *memory.Budget, file *File, schema *arrow.Schema) *Batches {
	return &Batches{budget: budget, file: file, header: sync.OnceValues(func() ([]byte, error) {
		payload := ipc.GetSchemaPayload(schema, memory.OffHeap)
		defer payload.Release()
		var header bytes.Buffer
		_, err := payload.WritePayload(&header)
		return header.Bytes(), err
	})}
}

// Put keeps the batch in memory if the budget has room for charge. Once it has
// not, the earlier batches spill too, so none may be loaded before the last Put.
// If they stayed, they would keep the heap large for the whole write. Half of
// their charge remains, since the runtime is slow to give their memory back.
func (s *Batches) Put(batch arrow.RecordBatch, charge int64) (*Batch, error) {
	if !s.Full() && s.budget.TryHold(memory.Input, charge) {
		return s.retain(batch, charge), nil
	}
	s.full.Store(true)
	for p := s.takeResident(); p != nil; p = s.takeResident() {
		spilled, err := s.Spill(p.batch, s.file)
		p.batch.Release()
		if err != nil {
			return nil, err
		}
		*p = *spilled
	}
	return s.Spill(batch, s.file)
}

func (s *Batches) takeResident() (p *Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if last := len(s.resident) - 1; last >= 0 {
		p, s.resident = s.resident[last], s.resident[:last]
		s.held -= p.charge / 2
		s.budget.Drop(memory.Input, p.charge/2)
	}
	return p
}

// Spill writes the batch to a file, which may live shorter than the store.
func (s *Batches) Spill(batch arrow.RecordBatch, to *File) (*Batch, error) {
	payload, err := ipc.GetRecordBatchPayload(batch, ipc.WithAllocator(memory.OffHeap))
	if err != nil {
		return nil, fmt.Errorf("spilling rows: %w", err)
	}
	defer payload.Release()
	spilled, err := to.append(func(w io.Writer) error {
		_, err := payload.WritePayload(w)
		return err
	})
	return &Batch{owner: s, file: to, spilled: spilled}, err
}

// Keep retains the batch, room or not.
func (s *Batches) Keep(batch arrow.RecordBatch, charge int64) *Batch {
	if !s.budget.TryHold(memory.Input, charge) {
		s.budget.Hold(memory.Input, charge)
		s.full.Store(true)
	}
	return s.retain(batch, charge)
}

// Full reports whether the budget has refused a batch.
func (s *Batches) Full() bool { return s.full.Load() }

func (s *Batches) retain(batch arrow.RecordBatch, charge int64) *Batch {
	batch.Retain()
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &Batch{owner: s, batch: batch, charge: charge}
	s.resident = append(s.resident, p)
	s.held += charge
	return p
}

// Close releases the batches. It may be called again.
func (s *Batches) Close() {
	for _, p := range s.resident {
		p.batch.Release()
	}
	s.budget.Drop(memory.Input, s.held)
	s.resident, s.held = nil, 0
}

// LoadBytes is the memory that Load takes for the batch: 0 if it is resident.
func (p *Batch) LoadBytes() int64 { return p.spilled.length }

// Load returns the rows of kept batches that have one schema. The caller releases them.
func Load(kept []*Batch) (_ []arrow.RecordBatch, err error) {
	spilled, err := readSpilled(kept)
	if err != nil {
		return nil, fmt.Errorf("reading spilled rows: %w", err)
	}
	if spilled != nil {
		defer spilled.Release()
	}
	batches := make([]arrow.RecordBatch, 0, len(kept))
	for _, p := range kept {
		batch := p.batch
		if batch == nil {
			batch, err = spilled.Read()
			if err != nil {
				Release(batches)
				return nil, fmt.Errorf("reading spilled rows: %w", err)
			}
		}
		batch.Retain()
		batches = append(batches, batch)
	}
	return batches, nil
}

// readSpilled joins the spilled batches into one stream, or returns nil.
func readSpilled(kept []*Batch) (*ipc.Reader, error) {
	messages := make([]io.Reader, 1)
	for _, p := range kept {
		if p.batch == nil {
			messages = append(messages, p.file.reader(p.spilled))
		}
	}
	if len(messages) == 1 {
		return nil, nil
	}
	header, err := kept[0].owner.header()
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
