package write

import "sync"

// Meter adds up what one call cost, over all its attempts.
type Meter struct {
	mu       sync.Mutex
	reserved int64
	costs    Costs
}

// Costs are a Meter's readings.
type Costs struct {
	Copied, Encoded, Spilled, PeakReserved int64
	Rounds                                 []Round
}

// Costs returns the readings so far.
func (m *Meter) Costs() Costs {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.costs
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
