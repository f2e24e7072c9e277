// Package timeline is a table's history: Hudi's instants and their bodies, the
// protocol that adds to them, and their archive. It knows nothing of rows.
//
// Every change of a table is first a Decision: a numbered record, created only
// if absent, by a writer that has seen and carried out the one before it. The
// lock keeps writers out of each other's way; the records are what is safe.
package timeline

import (
	"fmt"
	"strings"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
)

// Action is what an instant does.
type Action string

// The actions that Weir writes.
const (
	Commit     Action = "commit"
	Replace    Action = "replacecommit"
	Clustering Action = "clustering" // completes as Replace
	Clean      Action = "clean"
	Rollback   Action = "rollback"
	Savepoint  Action = "savepoint"
	Restore    Action = "restore"
)

// The actions of merge-on-read tables. Only other engines compact logs into logs.
const (
	DeltaCommit   Action = "deltacommit"
	Compaction    Action = "compaction"    // completes as Commit
	LogCompaction Action = "logcompaction" // completes as DeltaCommit
)

// Writes reports whether the action adds base files or logs.
func (a Action) Writes() bool { return a.Plain() || a.Compacts() || a == Replace || a == Clustering }

// Plain reports whether the action is a write that has no plan.
func (a Action) Plain() bool { return a == Commit || a == DeltaCommit }

// Compacts reports whether the action has a CompactionPlan.
func (a Action) Compacts() bool { return a == Compaction || a == LogCompaction }

// WriteAction is the action of a plain write to a table.
func WriteAction(p *props.Properties) Action {
	if p.MergeOnRead() {
		return DeltaCommit
	}
	return Commit
}

func (a Action) archivable() bool { return a.Writes() || a == Clean || a == Rollback }

// State is how far an instant has come.
type State int

// The states, in order.
const (
	Requested State = iota
	Inflight
	Completed
)

func (s State) String() string { return [...]string{"REQUESTED", "INFLIGHT", "COMPLETED"}[s] }

// Instant is one action on a table.
type Instant struct {
	// Time, yyyyMMddHHmmssSSS, names the instant and orders file versions.
	Time string
	// Completion is empty while pending, and always in table version 6.
	Completion string
	Action     Action
	State      State
	// Modified is when the state was reached, by the store's clock.
	Modified time.Time

	files []string
}

// fileName spells an instant's state:
//
//	T.commit.requested   T.inflight           T_C.commit
//	T.<action>.requested T.<action>.inflight  T_C.<action>
func (in Instant) fileName() string {
	switch {
	case in.State == Requested:
		return in.Time + "." + string(in.Action) + ".requested"
	case in.State == Inflight && in.Action == Commit:
		return in.Time + ".inflight"
	case in.State == Inflight:
		return in.Time + "." + string(in.Action) + ".inflight"
	case in.Completion == "":
		return in.Time + "." + string(in.Action)
	}
	return in.Time + "_" + in.Completion + "." + string(in.Action)
}

func parseInstant(name string) (in Instant, ok bool) {
	times, rest, _ := strings.Cut(name, ".")
	in.Time, in.Completion, _ = strings.Cut(times, "_")
	if rest == "inflight" {
		rest = "commit.inflight"
	}
	action, state, _ := strings.Cut(rest, ".")
	in.Action = Action(action)
	switch state {
	case "requested":
		in.State = Requested
	case "inflight":
		in.State = Inflight
	case "":
		in.State = Completed
	default:
		return in, false
	}
	return in, digits(in.Time) && action != "" && action != "tmp"
}

func digits(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

const timeLayout = "20060102150405.000"

// FormatTime spells a moment as an instant time, in the moment's own zone.
func FormatTime(t time.Time) string { return strings.Replace(t.Format(timeLayout), ".", "", 1) }

// ParseTime reads an instant time of 17 digits, or an old one of 14.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	if len(text) == 14 {
		text += "999"
	}
	if len(text) != 17 || !digits(text) {
		return time.Time{}, fmt.Errorf("%q is not an instant time, which is spelled yyyyMMddHHmmssSSS", text)
	}
	return time.ParseInLocation(timeLayout, text[:14]+"."+text[14:], zone)
}

// Writes take their times without the lock, so they get the even milliseconds
// and everything else, compactions too, the odd ones: two actions never share a time.
const (
	forWrite    = 0
	forDecision = 1
)

// timeAfter returns the first time of a parity that is neither before now nor
// at or before last. It counts on the text, where no zone has gaps or repeats.
func timeAfter(last, now string, parity int) (string, error) {
	t, err := ParseTime(max(last, now), time.UTC)
	if err != nil {
		return "", fmt.Errorf("no instant can follow the timeline's last: %w", err)
	}
	if last >= now {
		t = t.Add(time.Millisecond)
	}
	if t.Nanosecond()/1e6%2 != parity {
		t = t.Add(time.Millisecond)
	}
	return FormatTime(t), nil
}
