package timeline

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"
)

// ledgerVersion is the version of the ledger that this code writes.
//
// A writer drops the fields that it does not know, and stamps no higher version
// than its own. So a lower version tells a later release which of its fields to
// work out again. What cannot be worked out again needs a name in Requires.
const ledgerVersion = 1

// Ledger is what each decision hands on to the next: the facts that Hudi's own
// files cannot keep safe from a late writer, or keep at all.
type Ledger struct {
	// Version is 0 if State, Schema and LiveFiles were never stored or have been dropped.
	Version int `json:"version,omitempty"`
	// Requires names the features that a writer must have.
	Requires []string `json:"requires,omitempty"`

	// Time is the last time that a decision took.
	Time string `json:"time,omitempty"`
	// Commits counts Weir's commits, and paces upkeep.
	Commits int64 `json:"commits,omitempty"`
	// Checkpoints are those of Weir's last commit, LastCommit. They outlive its
	// archival by another engine.
	Checkpoints map[string]string `json:"checkpoints,omitempty"`
	LastCommit  string            `json:"lastCommit,omitempty"`
	// Schema is the Avro schema of LastCommit.
	Schema string `json:"schema,omitempty"`
	// State lists Weir's own files as LastCommit left them, retired ones included.
	State []StateFile `json:"state,omitempty"`
	// LiveFiles is the root of the stored list of live files. Package fileview gives it meaning.
	LiveFiles json.RawMessage `json:"liveFiles,omitempty"`

	// Dead are the times of writes whose files must never count.
	Dead spans `json:"dead,omitempty"`
	// Disowned are the attempts, as time_token, that shared writes left out of
	// their commits. Their files must never count either.
	Disowned spans `json:"disowned,omitempty"`

	// Floor is the time before which everything is archived.
	Floor string `json:"floor,omitempty"`
	// LastArchived is the greatest completion time of an archived commit.
	LastArchived string `json:"lastArchived,omitempty"`
	// ArchiveLog numbers the last archive file of a version 6 table.
	ArchiveLog int `json:"archiveLog,omitempty"`

	// Cleaned is the time before which versions may be gone.
	Cleaned string `json:"cleaned,omitempty"`
	// Examined is the time up to which the cleaner has looked, with the
	// savepoints named in Spared in force.
	Examined string   `json:"examined,omitempty"`
	Spared   []string `json:"spared,omitempty"`
	// Archival loses a commit's completion time. So the cleaner records that all
	// commits before instant Ageing were complete at wall time AgeingSince, and
	// counts their age from then.
	Ageing      string    `json:"ageing,omitempty"`
	AgeingSince time.Time `json:"ageingSince,omitzero"`
}

// maxDead bounds the ledger. A write is forgotten when this many have died after it.
const maxDead = 1000

// A span is a run of times. Through is empty if it is just From.
type span struct {
	From    string `json:"from"`
	Through string `json:"through,omitempty"`
}

func (s span) contains(time string) bool { return s.From <= time && time <= max(s.From, s.Through) }

// spans are sorted and disjoint.
type spans []span

func (all spans) search(time string) (int, bool) {
	return slices.BinarySearchFunc(all, time, func(s span, time string) int { return cmp.Compare(s.From, time) })
}

// around returns the span that contains a time, or the zero span.
func (all spans) around(time string) span {
	i, found := all.search(time)
	if found {
		return all[i]
	}
	if i > 0 && all[i-1].contains(time) {
		return all[i-1]
	}
	return span{}
}

func (all spans) contains(time string) bool { return all.around(time) != span{} }

// with adds a span that covers or misses each of the others, or lies within one.
func (all spans) with(s span) spans {
	if s.Through == "" && all.contains(s.From) {
		return all
	}
	all = slices.DeleteFunc(slices.Clone(all), func(old span) bool { return s.contains(old.From) })
	i, _ := all.search(s.From)
	all = slices.Insert(all, i, s)
	return all[max(0, len(all)-maxDead):]
}
