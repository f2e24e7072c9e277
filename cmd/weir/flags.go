package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/spf13/cobra"

	"github.com/weirlake/weir/table"
)

// tableFlags say how this process works on a table.
type tableFlags struct {
	memory      memoryFlag
	compression string
	tempDir     string
	verbose     bool
	allocator   arrowmemory.Allocator // nil for the heap
}

// addRead adds the flags of a command that writes no base file.
func (f *tableFlags) addRead(cmd *cobra.Command) {
	cmd.Flags().Var(&f.memory, "memory", "memory for the whole process, such as 256MiB (default: half the machine's)")
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "log retries and upkeep")
}

// addWrite adds the flags of a command that writes base files.
func (f *tableFlags) addWrite(cmd *cobra.Command) {
	f.addRead(cmd)
	addChoice(cmd, &f.compression, "compression", "codec of new files (default: the table's, or zstd)",
		"zstd", "snappy", "gzip", "none")
	cmd.Flags().StringVar(&f.tempDir, "temp-dir", "", "`directory` for input that exceeds the memory")
}

// options makes a new budget, so a command calls it once.
func (f *tableFlags) options(cmd *cobra.Command) *table.Options {
	level := slog.LevelWarn
	if f.verbose {
		level = slog.LevelDebug
	}
	return &table.Options{
		Budget:      f.memory.budget(),
		Compression: f.compression,
		TempDir:     f.tempDir,
		Allocator:   f.allocator,
		Logger:      slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})),
	}
}

// with runs a job on an existing table.
func (f *tableFlags) with(cmd *cobra.Command, url string, job func(context.Context, *table.Table) error) error {
	t, err := table.Open(cmd.Context(), url, f.options(cmd))
	if err != nil {
		return err
	}
	defer closeTable(cmd, t)
	return job(cmd.Context(), t)
}

// closeTable only warns, since an error would make a durable commit look failed.
func closeTable(cmd *cobra.Command, t *table.Table) {
	if err := t.Close(); err != nil && !errors.Is(err, context.Canceled) {
		cmd.PrintErrln("weir: warning:", err)
	}
}

// addConfigFlags adds the settings of a new table.
func addConfigFlags(cmd *cobra.Command, cfg *table.Config) {
	flags := cmd.Flags()
	flags.StringSliceVar(&cfg.Key, "key", nil, "`columns` that identify a row in a new table")
	flags.StringSliceVar(&cfg.OrderBy, "order-by", nil,
		"`columns` whose greater value wins between rows of one key (default: the later row)")
	flags.StringSliceVar(&cfg.PartitionBy, "partition-by", nil,
		"`columns` that choose a row's directory, or day(column), with hour, month or year too")
	flags.BoolVar(&cfg.KeysPerPartition, "keys-per-partition", false, "make a key unique only within its partition")
	addType(cmd, &cfg.Type, "type of a new table (default copy-on-write)")
	addMaxLogAge(cmd, &cfg.MaxLogAge)
	flags.IntVar(&cfg.Version, "table-version", 0, "Hudi table `version` of a new table: 9 (default), 8 or 6")
	flags.BoolVar(&cfg.Iceberg, "iceberg", false, "publish a new table as an Iceberg table too")
	flags.StringVar(&cfg.Catalog, "catalog", "", catalogUsage)
}

func addType(cmd *cobra.Command, to *table.Type, usage string) {
	addChoice(cmd, (*string)(to), "type", usage, string(table.CopyOnWrite), string(table.MergeOnRead))
}

func addMaxLogAge(cmd *cobra.Command, to *time.Duration) {
	cmd.Flags().DurationVar(to, "max-log-age", 0,
		"time after which a merge-on-read table compacts a change into its base files (default 1h)")
}

func addDeleteMissing(cmd *cobra.Command, to *bool) {
	cmd.Flags().BoolVar(to, "delete-missing", false, "also delete the stored rows whose keys the input lacks")
}

// choice is a flag with a few values, which the shell completes.
type choice struct {
	value   *string
	allowed []string
}

func addChoice(cmd *cobra.Command, value *string, name, usage string, allowed ...string) {
	cmd.Flags().Var(choice{value, allowed}, name, usage)
	complete := cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice) Set(text string) error {
	text = strings.ToLower(text)
	if !slices.Contains(c.allowed, text) {
		return fmt.Errorf("use one of: %s", strings.Join(c.allowed, " "))
	}
	*c.value = text
	return nil
}

// arguments checks a command's arguments against the names in its Use line.
func arguments(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
		return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	}
	if len(args) > len(names) && !strings.HasSuffix(cmd.Use, "...") {
		return fmt.Errorf("argument %d is one too many", len(names)+1) // not repeated: it may hold a password
	}
	return nil
}
