package engine

import (
	"fmt"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
)

const (
	retentionKey    = "weir.retention"
	retentionFormat = "%d commits and %g seconds"
)

// Retention says how long a replaced file stays: until both limits have passed.
// Zero switches a limit off.
type Retention struct {
	Commits int
	Age     time.Duration
}

// DefaultRetention lets a running query keep its files.
var DefaultRetention = Retention{Commits: 10, Age: 15 * time.Minute}

func (r *Retention) check() error {
	if r != nil && (r.Commits < 0 || r.Age < 0) {
		return fmt.Errorf("a retention of %d commits and %v: neither can be negative", r.Commits, r.Age)
	}
	return nil
}

func (r *Retention) storeIn(p *props.Properties) {
	if r != nil {
		p.Set(retentionKey, fmt.Sprintf(retentionFormat, r.Commits, r.Age.Seconds()))
	}
}

// Retention is that of the options, or else the stored one, so that a writer
// with default options does not cut another's history.
func (t *Table) Retention() Retention {
	if t.options.Retention != nil {
		return *t.options.Retention
	}
	last := t.Last()
	if last == nil {
		return DefaultRetention
	}
	var commits int
	var seconds float64
	if _, err := fmt.Sscanf(last.Properties().Get(retentionKey), retentionFormat, &commits, &seconds); err != nil {
		return DefaultRetention
	}
	return Retention{commits, time.Duration(seconds * float64(time.Second))}
}
