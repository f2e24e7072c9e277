package table

import (
	"time"

	"github.com/weirlake/weir/write"
)

// Result describes a write.
type Result struct {
	// Instant names the commit. It is empty if there was nothing to commit.
	Instant string `json:"instant"`
	// Replayed means that the write's checkpoint had been committed before.
	Replayed bool `json:"replayed,omitempty"`

	// The counts are of keys: of rows that repeat one, only the winner counts.
	// A row that moves to another partition is updated. A late one lost to the
	// stored row's ordering value.
	Inserted int64 `json:"inserted"`
	Updated  int64 `json:"updated"`
	Deleted  int64 `json:"deleted"`
	Late     int64 `json:"late"`
	// Repeated is the input rows beyond the first of each key.
	Repeated int64 `json:"repeated"`

	// Files is the number of base files written, and BytesWritten their size. Of
	// their pages, BytesCopied came unchanged from the old files and BytesEncoded
	// went through the codec.
	Files        int   `json:"files"`
	BytesWritten int64 `json:"bytes_written"`
	BytesCopied  int64 `json:"bytes_copied"`
	BytesEncoded int64 `json:"bytes_encoded"`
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

// PlannedFile is a file's partition, the path that it replaces and its likely size.
type PlannedFile = write.Planned

// Round is one measurement of the task pool: its count and its utilisation.
type Round = write.Round

func (r *Result) setCosts(c write.Costs) {
	r.BytesCopied, r.BytesEncoded, r.BytesSpilled, r.PeakReserved, r.Rounds = c.Copied, c.Encoded, c.Spilled, c.PeakReserved, c.Rounds
}

func (r *Result) setCounts(c write.Counts) {
	r.Inserted, r.Updated, r.Deleted, r.Late, r.Repeated = c.Inserted, c.Updated, c.Deleted, c.Late, c.Repeated
}
