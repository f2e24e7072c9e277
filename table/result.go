package table

import (
	"time"

	"github.com/weirlake/weir/internal/ops"
)

// Result describes a write.
type Result struct {
	// Instant names the commit. It is empty if there was nothing to commit.
	Instant string `json:"instant"`
	// Replayed means that the write's checkpoint had been committed before.
	Replayed bool `json:"replayed,omitempty"`
	// MirrorError says why the Iceberg mirror or its catalog entry does not show the
	// commit, or is an ErrMirrorWritten. The commit stands, and the next one catches up.
	MirrorError error `json:"mirror_error,omitempty"`

	// The counts are of keys: of rows that repeat one, only the winner counts.
	// A row that moves to another partition is updated. A late one lost to the
	// stored row's ordering value.
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
	Late     int64 `json:"late"`
	// Repeated is the input rows beyond the first of each key.
	Repeated int64 `json:"repeated"`

	// Files is the number of files written, and BytesWritten their size. Of
	// their pages, BytesCopied came unchanged from the old files and BytesEncoded
	// went through the codec.
	Files        int   `json:"files"`
	BytesWritten int64 `json:"bytes_written"`
	BytesCopied  int64 `json:"bytes_copied"`
	BytesEncoded int64 `json:"bytes_encoded"`
	// Logs is how many of the files are logs, and LogsCompacted how many a compaction folded in.
	Logs          int `json:"logs,omitempty"`
	LogsCompacted int `json:"logs_compacted,omitempty"`
	// Replaced is the number of files that an overwrite, a drop or a compaction
	// took out of the table.
	Replaced int `json:"replaced,omitempty"`
	// Plan is the files that a dry run would have written.
	Plan []PlannedFile `json:"plan,omitempty"`
	// BytesSpilled went to the temporary directory.
	BytesSpilled int64 `json:"bytes_spilled"`
	// PeakReserved is the most that the write's tasks had of the budget at once.
	PeakReserved int64 `json:"peak_reserved"`

	// Attempts is above 1 if the write lost to another and ran again.
	Attempts int     `json:"attempts"`
	Stages   Stages  `json:"stages"`
	Rounds   []Round `json:"rounds"`
}

// Stages is the time that a write spent on each step, over all its attempts.
// An insert, whose steps overlap, counts them as Merge.
type Stages struct {
	Prepare time.Duration `json:"prepare_ns"`
	Locate  time.Duration `json:"locate_ns"`
	Plan    time.Duration `json:"plan_ns"`
	Merge   time.Duration `json:"merge_ns"`
	Commit  time.Duration `json:"commit_ns"`
}

// PlannedFile is a file that a dry run would have written.
type PlannedFile struct {
	Partition string `json:"partition"`
	// Replaces is the path of the file's last version, if it has one.
	Replaces string `json:"replaces,omitempty"`
	// Bytes is an estimate of its size.
	Bytes int64 `json:"bytes"`
	// Log says that it is a log, which replaces nothing.
	Log bool `json:"log,omitempty"`
}

// Round is one measurement of the task pool.
type Round struct {
	// Tasks is the most that could run at once.
	Tasks int `json:"tasks"`
	// Utilisation is the share of their time in which their merging and encoding
	// ran, rather than waited for storage, the budget or a core.
	Utilisation float64 `json:"utilisation"`
}

// jsonError is an error that JSON spells as its message.
type jsonError struct{ error }

func (e jsonError) Unwrap() error                { return e.error }
func (e jsonError) MarshalText() ([]byte, error) { return []byte(e.Error()), nil }

func resultOf(o *ops.Outcome) *Result {
	r := &Result{
		Instant:       o.Instant,
		Replayed:      o.Replayed,
		Inserted:      o.Counts.Inserted,
		Updated:       o.Counts.Updated,
		Deleted:       o.Counts.Deleted,
		Late:          o.Counts.Late,
		Repeated:      o.Counts.Repeated,
		Files:         o.Files,
		Logs:          o.Logs,
		LogsCompacted: o.Folded,
		BytesWritten:  o.BytesWritten,
		BytesCopied:   o.Costs.Copied,
		BytesEncoded:  o.Costs.Encoded,
		Replaced:      o.Replaced,
		BytesSpilled:  o.Costs.Spilled,
		PeakReserved:  o.Costs.PeakReserved,
		Attempts:      o.Attempts,
		Stages:        Stages(o.Stages),
	}
	if o.MirrorError != nil {
		r.MirrorError = jsonError{o.MirrorError}
	}
	for _, f := range o.Plan {
		r.Plan = append(r.Plan, PlannedFile{Partition: f.Partition, Replaces: f.Replaces, Bytes: f.Bytes, Log: f.Log})
	}
	for _, round := range o.Costs.Rounds {
		r.Rounds = append(r.Rounds, Round{Tasks: round.Tasks, Utilisation: round.Utilisation})
	}
	return r
}
