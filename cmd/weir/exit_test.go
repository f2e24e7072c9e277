package main

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

func TestExitCodesTellWhetherToTryAgain(t *testing.T) {
	for cause, want := range map[error]int{
		table.ErrBadInput:      exitFailed,
		table.ErrSchemaChanged: exitConflict,
		store.ErrUnavailable:   exitUnavailable,
		// An outage at the moment of the commit may have let it through.
		errors.Join(store.ErrUnavailable, table.ErrCommitUnknown): exitCommitUnknown,
	} {
		if got := exitCode(t.Context(), fmt.Errorf("writing: %w", cause)); got != want {
			t.Errorf("%v gives exit code %d, want %d", cause, got, want)
		}
	}
}
