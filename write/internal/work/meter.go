package work

import (
	"fmt"
	"sync"
)

// Meter adds up what one call cost, over all its attempts.
type Meter struct {
	// Progress, if set, hears of each step. Calls do not overlap.
	Progress func(stage string, done, total int64)

	stage       string
	done, total int64
	mu          sync.Mutex
	reserved    int64
	err         error
	costs       Costs
}

// Costs are a Meter's readings.
type Costs struct {
	// Copied and Encoded are the bytes of the pages written, by their origin.
	Copied, Encoded int64
	// Spilled went to the temporary directory.
	Spilled int64
	// PeakReserved is the most that the tasks had of the budget at once.
	PeakReserved int64
	Rounds       []Round
}

// Round is one measurement of the pool of tasks.
type Round struct {
	// Tasks is the most that could run at once.
	Tasks int `json:"tasks"`
	// Utilisation is the share of their time in which their merging and encoding
	// ran, rather than waited for storage, the budget or a core.
	Utilisation float64 `json:"utilisation"`
}

// Costs returns the readings so far.
func (m *Meter) Costs() Costs {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.costs
}

// Begin starts a stage of some steps, or of an unknown number if that is 0.
func (m *Meter) Begin(stage string, total int64) {
	m.record(func(*Costs) {
		m.stage = stage
		m.done = 0
		m.total = total
	})
	m.Advance(0)
}

// Advance counts steps of the present stage.
func (m *Meter) Advance(steps int64) {
	m.record(func(*Costs) {
		// Progress is the caller's code, on a goroutine that it cannot guard.
		defer func() {
			if r := recover(); r != nil {
				m.err = fmt.Errorf("reporting progress: panic: %v", r)
			}
		}()
		m.done += steps
		if m.Progress != nil {
			m.Progress(m.stage, m.done, m.total)
		}
	})
}

// Err reports a failure of Progress.
func (m *Meter) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}

// Add counts the bytes of pages that were copied and encoded.
func (m *Meter) Add(copied, encoded int64) {
	m.record(func(c *Costs) {
		c.Copied += copied
		c.Encoded += encoded
	})
}

// AddRounds keeps the pool's measurements.
func (m *Meter) AddRounds(rounds []Round) {
	m.record(func(c *Costs) { c.Rounds = append(c.Rounds, rounds...) })
}

func (m *Meter) record(change func(*Costs)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.costs)
}

func (m *Meter) reserve(bytes int64) {
	m.record(func(c *Costs) {
		m.reserved += bytes
		c.PeakReserved = max(c.PeakReserved, m.reserved)
	})
}
