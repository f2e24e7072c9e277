package engine

import "github.com/weirlake/weir/internal/hudi/props"

// Retention says how long a replaced file stays.
type Retention = props.Retention

// Retention is that of the options, or else the stored one, so that a writer
// with default options does not cut another's history.
func (t *Table) Retention() Retention {
	if t.options.Retention != nil {
		return *t.options.Retention
	}
	last := t.Last()
	if last == nil {
		return props.DefaultRetention
	}
	return last.Properties().Retention()
}
