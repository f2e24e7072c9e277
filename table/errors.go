package table

import (
	"errors"

	"github.com/weirlake/weir/internal/hoodie"
	"github.com/weirlake/weir/internal/props"
)

// Errors to test for with errors.Is.
var (
	// ErrNotFound means that the URL holds no table.
	ErrNotFound = hoodie.ErrNotFound
	// ErrExists means that Create found a table.
	ErrExists = hoodie.ErrExists
	// ErrUnsupported means that Weir cannot handle the table correctly. The
	// message names the setting.
	ErrUnsupported = props.ErrUnsupported
	// ErrConflict means that other writers won every attempt. Nothing was
	// committed.
	ErrConflict = hoodie.ErrConflict
	// ErrCommitUnknown means that storage failed at the moment of the commit.
	// The table has all of it or none; a Checkpoint makes a repeat safe.
	ErrCommitUnknown = hoodie.ErrCommitUnknown
	// ErrGone means that the version of the table that a scan asks for was
	// cleaned, or undone by a restore.
	ErrGone = hoodie.ErrGone
	// ErrCheckpointMoved means that the table's checkpoint is not the one that
	// the write starts from. Nothing was committed.
	ErrCheckpointMoved = errors.New("the checkpoint has moved")
)
