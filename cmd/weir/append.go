package main

import (
	"github.com/spf13/cobra"

	"github.com/weirlake/weir/table"
)

func newAppendCommand() *cobra.Command {
	// Keyless also refuses a table that has a key, in which an append could repeat one.
	w := &fileWrite{creates: true, config: table.Config{Keyless: true}, apply: (*table.Table).Insert}
	cmd := w.attach(&cobra.Command{
		Use:   "append TABLE FILE...",
		Short: "Add rows to a table that has no key, in one commit",
		Long: "Append adds every row, also one that equals a stored row. It creates a table\n" +
			"that is missing." + fileHelp,
		Example: "  weir append ./clicks today.jsonl --partition-by 'day(at)'",
	})
	for _, name := range []string{"key", "order-by", "keys-per-partition"} {
		cobra.CheckErr(cmd.Flags().MarkHidden(name))
	}
	return cmd
}
