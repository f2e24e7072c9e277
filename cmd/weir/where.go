package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/internal/sqltext"
	"github.com/weirlake/weir/table"
	"github.com/weirlake/weir/where"
)

const conditionHelp = `

A condition is SQL: comparisons of a column with a value, IN, BETWEEN and
IS NULL, joined by AND, OR and NOT. Text and times stand in single quotes.`

// whereFlag parses a condition as the command line is read.
type whereFlag struct{ filter **where.Filter }

func addWhere(cmd *cobra.Command, filter **where.Filter, usage string) {
	cmd.Flags().Var(whereFlag{filter}, "where", usage)
	cmd.Long += conditionHelp
}

func (whereFlag) String() string { return "" }
func (whereFlag) Type() string   { return "condition" }

func (f whereFlag) Set(text string) (err error) {
	if *f.filter != nil {
		return errors.New("give it once, and join conditions with AND or OR")
	}
	*f.filter, err = sqltext.Where(text)
	return err
}

// withDeleteWhere lets the delete command take a condition in place of its files.
func (w *fileWrite) withDeleteWhere(cmd *cobra.Command) *cobra.Command {
	var filter *where.Filter
	addWhere(cmd, &filter, "delete the rows that match, in place of the keys in files")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hasFiles := len(args) > 1
		switch {
		case hasFiles == (filter != nil):
			return usagef("give either a FILE of keys or --where")
		case hasFiles:
			return w.run(cmd, args)
		}
		return changeRows(cmd, args[0], &w.tableFlags, w.out, func(t *table.Table) (*table.Result, error) {
			return t.DeleteWhere(cmd.Context(), filter, &w.write)
		})
	}
	return cmd
}

func newUpdateCommand() *cobra.Command {
	var flags tableFlags
	var options table.WriteOptions
	var filter *where.Filter
	var assignments []string
	cmd := &cobra.Command{
		Use:   "update TABLE",
		Short: "Set columns in the rows that match a condition, in one commit",
		Long:  "Update gives columns new values, and leaves the other columns as they are stored.",
		Example: `  weir update ./orders --set "status = 'closed'" --where "at < '2031-01-01'"
  weir update ./orders --set "email = NULL, name = NULL" --where "customer = 17" --dry-run`,
		Args: arguments,
	}
	addWhere(cmd, &filter, "update the rows that match")
	cmd.Flags().StringArrayVar(&assignments, "set", nil,
		"`column=value`, with a value as in a condition; may be repeated")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("where"), cmd.MarkFlagRequired("set")))
	addDryRun(cmd, &options)
	flags.addWrite(cmd)
	out := newPrinter(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		values := map[string]any{}
		for _, text := range assignments {
			if err := sqltext.Set(text, values); err != nil {
				return usagef("--set: %v", err)
			}
		}
		return changeRows(cmd, args[0], &flags, out, func(t *table.Table) (*table.Result, error) {
			return t.UpdateWhere(cmd.Context(), filter, values, &options)
		})
	}
	return cmd
}

// changeRows runs a write that takes no input, and prints its result.
func changeRows(
	cmd *cobra.Command, url string, flags *tableFlags, out *printer,
	change func(*table.Table) (*table.Result, error),
) error {
	began := time.Now()
	return flags.with(cmd, url, func(_ context.Context, t *table.Table) error {
		result, err := change(t)
		if err != nil {
			return err
		}
		return out.result(result, began)
	})
}
