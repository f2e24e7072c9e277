package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/table"
)

func newScanCommand() *cobra.Command {
	var flags tableFlags
	var options table.ScanOptions
	output := rowOutput{format: "csv"}
	cmd := &cobra.Command{Use: "scan TABLE", Short: "Write the table's rows to standard output", Args: arguments}
	flags.addRead(cmd)
	addChoice(cmd, &output.format, "format", "format of the output", "csv", "jsonl", "arrow", "parquet")
	cmd.Flags().StringSliceVar(&options.Columns, "columns", nil, "`columns` to write, in this order")
	cmd.Flags().BoolVar(&options.Meta, "meta", false, "put Hudi's five meta columns first")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.with(cmd, args[0], func(ctx context.Context, t *table.Table) error {
			rows, err := t.Scan(ctx, &options)
			if err != nil {
				return err
			}
			defer rows.Release()
			return output.write(cmd.OutOrStdout(), rows)
		})
	}
	return cmd
}
