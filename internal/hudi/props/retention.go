package props

import (
	"fmt"
	"math"
	"time"
)

const (
	retentionKey = "weir.retention"
	// retentionFormat cannot change: a writer of the first release that does not
	// recognise it cleans by the default retention.
	retentionFormat = "%d commits and %g seconds"

	tombstoneExpiryKey = "weir.tombstones.expiry"
	// DefaultTombstoneExpiry applies to a table that stores none.
	DefaultTombstoneExpiry = 30 * 24 * time.Hour
)

// Retention says how long a replaced file stays: until both limits have passed.
// Zero switches a limit off.
type Retention struct {
	Commits int
	Age     time.Duration
}

// DefaultRetention lets a running query keep its files.
var DefaultRetention = Retention{Commits: 10, Age: 15 * time.Minute}

// Check refuses a negative limit. A nil retention passes.
func (r *Retention) Check() error {
	if r != nil && (r.Commits < 0 || r.Age < 0) {
		return fmt.Errorf("a retention of %d commits and %v: neither can be negative", r.Commits, r.Age)
	}
	return nil
}

// Retention is the stored one, or DefaultRetention.
func (p *Properties) Retention() Retention {
	r, _ := p.parseRetention() // Parse has refused a bad one
	return r
}

// SetRetention stores a retention.
func (p *Properties) SetRetention(r Retention) error {
	if err := r.Check(); err != nil {
		return err
	}
	p.Set(retentionKey, fmt.Sprintf(retentionFormat, r.Commits, r.Age.Seconds()))
	return nil
}

func (p *Properties) parseRetention() (Retention, error) {
	if !p.has(retentionKey) {
		return DefaultRetention, nil
	}
	var r Retention
	var seconds float64
	// The line end makes Sscanf refuse more text after the format.
	_, err := fmt.Sscanf(p.trimmed(retentionKey)+"\n", retentionFormat+"\n", &r.Commits, &seconds)
	if err != nil || r.Commits < 0 || seconds < 0 || math.IsNaN(seconds) {
		return r, fmt.Errorf(`%s is %q, not like "10 commits and 900 seconds"`, retentionKey, p.Get(retentionKey))
	}
	// The longest Duration, which programs give for "always", would overflow on the way back.
	r.Age = math.MaxInt64
	if seconds < r.Age.Seconds() {
		r.Age = time.Duration(math.Round(seconds * float64(time.Second)))
	}
	return r, nil
}

// TombstoneExpiry is how long the table remembers a delete.
func (p *Properties) TombstoneExpiry() time.Duration {
	expiry, _ := p.duration(tombstoneExpiryKey, DefaultTombstoneExpiry) // Parse has refused a bad one
	return expiry
}

// SetTombstoneExpiry stores how long the table remembers a delete.
func (p *Properties) SetTombstoneExpiry(expiry time.Duration) error {
	if expiry <= 0 {
		return fmt.Errorf("a tombstone expiry of %v: it must be above zero", expiry)
	}
	p.Set(tombstoneExpiryKey, expiry.String())
	return nil
}

// duration reads a key that holds a time above zero.
func (p *Properties) duration(key string, ifAbsent time.Duration) (time.Duration, error) {
	if !p.has(key) {
		return ifAbsent, nil
	}
	d, err := time.ParseDuration(p.trimmed(key))
	if err != nil || d <= 0 {
		return 0, fmt.Errorf(`%s is %q, not a time above zero like "720h"`, key, p.Get(key))
	}
	return d, nil
}
