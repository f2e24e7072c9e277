package table

import (
	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/ops"
)

// Errors to test for with errors.Is.
var (
	// ErrBadInput means that the input is at fault, so that sending it again
	// cannot help. Nothing was committed.
	ErrBadInput = errs.ErrBadInput
	// ErrNotFound means that the URL holds no table.
	ErrNotFound = engine.ErrNotFound
	// ErrExists means that Create found a table.
	ErrExists = engine.ErrExists
	// ErrUnsupported means that Weir cannot handle the table correctly. The
	// message names the setting.
	ErrUnsupported = props.ErrUnsupported
	// ErrDamaged means that the table's stored settings are cut short or make no sense.
	ErrDamaged = props.ErrDamaged
	// ErrMissingFile means that a file of the table is gone from the store. The
	// message names it.
	ErrMissingFile = engine.ErrMissingFile
	// ErrConflict means that other writers won every attempt. Nothing was
	// committed.
	ErrConflict = engine.ErrConflict
	// ErrCommitUnknown means that storage failed at the moment of the commit.
	// The table has all of it or none; a Checkpoint makes a repeat safe.
	ErrCommitUnknown = engine.ErrCommitUnknown
	// ErrGone means that the version of the table that a scan asks for was
	// cleaned, or undone by a restore.
	ErrGone = engine.ErrGone
	// ErrCheckpointMoved means that the table's checkpoint is not the one that
	// the write starts from. Nothing was committed.
	ErrCheckpointMoved = ops.ErrCheckpointMoved
	// ErrSchemaChanged means that another writer changed the table's columns or
	// settings after the input was read. Nothing was committed: send the rows again.
	ErrSchemaChanged = ops.ErrSchemaChanged
	// ErrNeedsRetype is an ErrBadInput that WriteOptions.Retype would let through.
	ErrNeedsRetype = ops.ErrNeedsRetype
)

var errNoReader = ops.ErrNoReader

// RowError is an ErrBadInput that one row caused. It gives the row's stream,
// number and column. Test for it with errors.As.
type RowError = errs.RowError
