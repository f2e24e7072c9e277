package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/table"
)

func newVerifyCommand() *cobra.Command {
	var flags tableFlags
	cmd := &cobra.Command{
		Use:   "verify TABLE",
		Short: "Read the whole table and check it",
		Long: `Verify checks that every committed file exists at its size, that keys are unique,
that statistics, key ranges and bloom filters are true, and that no dictionary
keeps a deleted value.`,
		Example: "  weir verify ./orders",
		Args:    arguments,
	}
	flags.addRead(cmd)
	out := newPrinter(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.with(cmd, args[0], func(ctx context.Context, t *table.Table) error {
			if err := t.Verify(ctx); err != nil {
				return err
			}
			return out.print(map[string]bool{"ok": true}, "ok")
		})
	}
	return cmd
}
