package main

import (
	"context"
	"encoding/csv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/table"
)

func newScanCommand() *cobra.Command {
	// Each batch is released once it is written, so a few buffers serve for all.
	flags := tableFlags{allocator: memory.OffHeap}
	var options table.ScanOptions
	var keys []string
	output := rowOutput{format: "csv"}
	cmd := &cobra.Command{
		Use:   "scan TABLE",
		Short: "Write the table's rows to standard output",
		Long: `Scan writes rows in no set order, in a form that upsert reads back exactly (CSV
with --guarded). A moment is an instant from 'weir timeline', or a time such as
2030-01-31T12:00:00Z.`,
		Example: `  weir scan ./orders --columns id,total --partition country=NO
  weir scan ./orders --key 17 --format jsonl
  weir scan ./orders --as-of 2030-01-31T12:00:00Z --format parquet > january.parquet`,
		Args: arguments,
	}
	flags.addRead(cmd)
	addChoice(cmd, &output.format, "format", "format of the output", "csv", "jsonl", "arrow", "parquet")
	cmd.Flags().BoolVar(&output.verbatim, "verbatim", false,
		"in CSV, put no apostrophe before text that a spreadsheet would run as a formula")
	cmd.Flags().StringSliceVar(&options.Columns, "columns", nil, "`columns` to write, in this order")
	cmd.Flags().BoolVar(&options.Meta, "meta", false, "put Hudi's five meta columns first")
	cmd.Flags().StringArrayVar(&options.Partitions, "partition", nil,
		"keep the partitions at or below a `path`; may be repeated")
	cmd.Flags().StringArrayVar(&keys, "key", nil,
		"keep the row with this `key`, its parts as a CSV line; may be repeated")
	cmd.Flags().StringVar(&options.AsOf, "as-of", "", "read the table as it was at a `moment`")
	cmd.Flags().StringVar(&options.Since, "since", "", "keep the rows written after a `moment`; deletes do not show")
	addWhere(cmd, &options.Where, "keep the rows that match")
	cmd.MarkFlagsMutuallyExclusive("columns", "meta")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.with(cmd, args[0], func(ctx context.Context, t *table.Table) (err error) {
			options.Keys, err = parseKeys(keys, t.Config().Key)
			if err != nil {
				return err
			}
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

func parseKeys(texts, fields []string) (keys [][]any, err error) {
	for _, text := range texts {
		parts := []string{text}
		if len(fields) > 1 {
			parts, err = csv.NewReader(strings.NewReader(text)).Read()
			if err != nil || len(parts) != len(fields) {
				return nil, usagef("--key %q: give values for %s, as a CSV line", text, strings.Join(fields, ","))
			}
		}
		key := make([]any, len(parts))
		for i, part := range parts {
			key[i] = part
		}
		keys = append(keys, key)
	}
	return keys, nil
}
