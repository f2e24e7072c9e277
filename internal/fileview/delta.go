package fileview

import "github.com/weirlake/weir/timeline"

// StateFile is an immutable file of Weir's own that belongs to a commit.
type StateFile = timeline.StateFile

// Delta is one change of a table's files as plain data: a commit, a clean, a
// rollback or a restore.
type Delta struct {
	// Action and Instant name the instant that completes.
	Action  timeline.Action
	Instant string
	// Before is the Version of the timeline that a commit directly followed. It is
	// known only to followers, and is "" if the snapshot that they get may hold more
	// than that version and this delta.
	Before string

	// Operation is Hudi's name for what a commit does, and Schema is the table's
	// Avro schema after it.
	Operation, Schema string
	// Written are the files that a commit adds, with their column statistics.
	Written []Written
	// Replaced are the live files of the groups that a commit takes out of the
	// table. They stay in storage until a clean.
	Replaced []File

	// Deleted are the files that a clean, a rollback or a restore removes from storage.
	Deleted []File
	// Undone are the times of the writes that a rollback or a restore takes back.
	Undone []string
}
