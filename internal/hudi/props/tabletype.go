package props

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	copyOnWrite = "COPY_ON_WRITE"
	mergeOnRead = "MERGE_ON_READ"

	maxLogAgeKey = "weir.compaction.max.log.age"
	// DefaultMaxLogAge applies to a table that stores none.
	DefaultMaxLogAge = time.Hour

	logsFromKey = "weir.logs.from"
)

var copyOnWriteOnly = []requirement{
	{typeKey, copyOnWrite, "a table type other than copy-on-write and merge-on-read"},
}

// MergeOnRead reports whether changes may go to logs, which readers merge with the base files.
func (p *Properties) MergeOnRead() bool { return strings.EqualFold(p.trimmed(typeKey), mergeOnRead) }

// SetMergeOnRead changes the table's type. A table that is to be copy-on-write must have no logs.
func (p *Properties) SetMergeOnRead(on bool) {
	p.Set(typeKey, copyOnWrite)
	if on {
		p.Set(typeKey, mergeOnRead)
	}
}

// CheckType refuses the merge-on-read tables that Weir must not write.
func (p *Properties) CheckType() error {
	switch {
	case !p.MergeOnRead():
		return nil
	case p.Version == 6:
		return fmt.Errorf("%w: Weir reads merge-on-read tables of version 6, but writes only those of versions "+
			"8 and 9; use one of those, to which Spark can upgrade a table", ErrUnsupported)
	case p.Iceberg():
		return fmt.Errorf("%w: a table cannot both be merge-on-read and have an Iceberg mirror, which shows only "+
			"base files; use `weir alter --type copy-on-write` or `weir iceberg --off`", ErrUnsupported)
	}
	return nil
}

// MaxLogAge is how long a change may wait in a log before a compaction is due.
func (p *Properties) MaxLogAge() time.Duration {
	age, _ := p.duration(maxLogAgeKey, DefaultMaxLogAge) // Parse has refused a bad one
	return age
}

// SetMaxLogAge stores how long a change may wait in a log.
func (p *Properties) SetMaxLogAge(age time.Duration) error {
	if !p.MergeOnRead() {
		return errors.New("a maximum log age is for merge-on-read tables only")
	}
	if age <= 0 {
		return fmt.Errorf("a maximum log age of %v: it must be above zero", age)
	}
	p.Set(maxLogAgeKey, age.String())
	return nil
}

// LogsFrom is the commit after which the table last changed its merge rule or stopped
// being merge-on-read, or "". Earlier logs cannot be read under the present settings.
func (p *Properties) LogsFrom() string { return p.trimmed(logsFromKey) }

// SetLogsFrom stores LogsFrom.
func (p *Properties) SetLogsFrom(commit string) { p.Set(logsFromKey, commit) }
