package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// Exit codes. Scripts depend on them.
const (
	exitOK            = 0
	exitFailed        = 1
	exitUsage         = 2
	exitNoTable       = 3
	exitUnsupported   = 4
	exitConflict      = 5
	exitCommitUnknown = 6
	exitUnavailable   = 7
	exitInterrupted   = 130
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// errOutputClosed means that whoever read standard output has had enough.
var errOutputClosed = errors.New("standard output is closed")

// outputError marks a closed pipe, which a broken connection to a store must
// not be taken for.
func outputError(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return errOutputClosed
	}
	return err
}

func exitCode(ctx context.Context, err error) int {
	switch {
	case err == nil, errors.Is(err, errOutputClosed):
		return exitOK
	case errors.Is(err, table.ErrCommitUnknown):
		return exitCommitUnknown
	case ctx.Err() != nil:
		return exitInterrupted
	case errors.As(err, new(usageError)):
		return exitUsage
	case errors.Is(err, table.ErrNotFound):
		return exitNoTable
	case errors.Is(err, table.ErrUnsupported):
		return exitUnsupported
	case errors.Is(err, table.ErrConflict), errors.Is(err, table.ErrCheckpointMoved),
		errors.Is(err, table.ErrSchemaChanged):
		return exitConflict
	case errors.Is(err, store.ErrUnavailable):
		return exitUnavailable
	}
	return exitFailed
}

// report prints a command's error and returns its exit code.
func report(ctx context.Context, cmd *cobra.Command, err error) int {
	code := exitCode(ctx, err)
	switch code {
	case exitOK:
	case exitInterrupted:
		if errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)) {
			cmd.PrintErrln("weir: interrupted")
		} else {
			cmd.PrintErrln("weir: interrupted:", err)
		}
	case exitUsage:
		cmd.PrintErrf("weir: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
	default:
		cmd.PrintErrln("weir:", err)
	}
	return code
}
