package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/table"
)

// The values of --key-scope.
const tableScope, partitionScope = "table", "partition"

// alterFlags are the flags of weir alter. Those that fit a field of the
// alteration are stored straight in it.
type alterFlags struct {
	cmd           *cobra.Command
	change        table.Alteration
	keep          table.Retention
	keyScope      string
	lastWriteWins bool
	sparkUpgrades bool
}

func newAlterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "alter TABLE",
		Short: "Change the table's columns or stored settings",
		Long: "Alter changes the columns or the settings that are given, and prints them all.\n" +
			"Other writers may be running.",
		Example: `  weir alter ./orders --rename town=city --drop notes --retype zip:string
  weir alter ./orders --keep-commits 100 --keep-for 24h
  weir alter ./orders --type merge-on-read --max-log-age 15m
  weir alter ./orders --key-scope table --spark-index GLOBAL_BLOOM`,
	}
	f := &alterFlags{cmd: cmd}
	f.addSettings()
	f.addColumns()
	alter := func(ctx context.Context, t *table.Table, _ []string) (any, string, error) {
		change, err := f.alteration(t.Retention())
		if err != nil {
			return nil, "", usageError{err}
		}
		if err := t.Alter(ctx, change); err != nil {
			return nil, "", err
		}
		if f.changesColumns() {
			result, text := describeColumns(t.Schema())
			return result, text, nil
		}
		result := map[string]any{"config": t.Config(), "retention": t.Retention()}
		return result, aligned(func(w io.Writer) { printSettings(w, t.Config(), t.Retention()) }), nil
	}
	return onTable(cmd, (*tableFlags).addRead, alter)
}

func (f *alterFlags) addSettings() {
	flags := f.cmd.Flags()
	flags.IntVar(&f.keep.Commits, "keep-commits", 0,
		"commits for which a replaced file stays; 0 switches this limit off")
	flags.DurationVar(&f.keep.Age, "keep-for", 0, "time for which a replaced file stays; 0 switches this limit off")
	flags.DurationVar(&f.change.TombstoneExpiry, "tombstone-expiry", 0, "time for which a delete keeps older rows out")
	addType(f.cmd, &f.change.Type, "convert the table; copy-on-write first compacts it")
	addMaxLogAge(f.cmd, &f.change.MaxLogAge)
	addChoice(f.cmd, &f.keyScope, "key-scope", "where a key is unique; table first checks the keys",
		tableScope, partitionScope)
	flags.StringSliceVar(&f.change.OrderBy, "order-by", nil,
		"`columns` whose greater value wins between rows of one key")
	flags.BoolVar(&f.lastWriteWins, "last-write-wins", false, "let the later row win, whatever its values")
	f.cmd.MarkFlagsMutuallyExclusive("order-by", "last-write-wins")
	flags.StringVar(&f.change.SparkIndex, "spark-index", "", "`index` that Spark is told to use, such as GLOBAL_BLOOM")
	flags.StringVar(&f.change.PartitionTimeZone, "partition-time-zone", "",
		"`zone` in which Spark has formatted times into paths, if the table stores none")
	flags.BoolVar(&f.sparkUpgrades, "spark-upgrades", false,
		"let Spark raise a table version of 6 or 8; =false stops it")
}

// alteration turns the flags into a change. A limit of the retention that is not given keeps its stored value.
func (f *alterFlags) alteration(stored table.Retention) (table.Alteration, error) {
	change, given := f.change, f.cmd.Flags().Changed
	if given("keep-commits") {
		stored.Commits = f.keep.Commits
		change.Retention = &stored
	}
	if given("keep-for") {
		stored.Age = f.keep.Age
		change.Retention = &stored
	}
	if given("tombstone-expiry") && change.TombstoneExpiry <= 0 {
		return change, errors.New("--tombstone-expiry must be above zero")
	}
	if given("max-log-age") && change.MaxLogAge <= 0 {
		return change, errors.New("--max-log-age must be above zero")
	}
	if given("order-by") && len(change.OrderBy) == 0 {
		return change, errors.New("--order-by needs a column; for none, use --last-write-wins")
	}
	if f.lastWriteWins {
		change.OrderBy = []string{}
	}
	if given("key-scope") {
		change.KeysPerPartition = new(f.keyScope == partitionScope)
	}
	if given("spark-upgrades") {
		change.SparkUpgrades = &f.sparkUpgrades
	}
	return change, nil
}

// linesTo returns a function that writes a name and its values, if it has any, as two cells for aligned.
func linesTo(w io.Writer) func(name string, values ...string) {
	return func(name string, values ...string) {
		if text := strings.Join(values, ", "); text != "" {
			_, _ = fmt.Fprintf(w, "%s\t%s\n", name, text)
		}
	}
}

// printSettings writes a line for each stored setting.
func printSettings(w io.Writer, cfg table.Config, keep table.Retention) {
	line := linesTo(w)
	line("table", cfg.Name, fmt.Sprint("version ", cfg.Version))
	line("type", string(cfg.Type))
	if cfg.Type == table.MergeOnRead {
		line("max log age", cfg.MaxLogAge.String())
	}
	line("key", cfg.Key...)
	if cfg.KeysPerPartition {
		line("key scope", partitionScope)
	} else {
		line("key scope", tableScope)
	}
	if len(cfg.OrderBy) == 0 {
		line("merge rule", "the last write wins")
	}
	line("order by", cfg.OrderBy...)
	line("partition by", cfg.PartitionBy...)
	line("retention", count(keep.Commits, "commit"), keep.Age.String())
	line("tombstone expiry", cfg.TombstoneExpiry.String())
	line("spark index", cfg.SparkIndex)
	if cfg.Iceberg {
		line("iceberg mirror", "on")
	}
	line("catalog", cfg.Catalog)
	if cfg.SparkUpgrades {
		line("spark upgrades", "allowed")
	}
}
