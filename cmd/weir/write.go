package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/spf13/cobra"

	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/table"
)

const fileHelp = `

A FILE is Parquet, Arrow IPC, CSV or JSON Lines, gzipped or not. It is named by
a path, a URL, a quoted pattern such as 's3://bucket/in/*.csv', or - for
standard input. Text is parsed by the table's types.`

// fileWrite is a command that writes files' rows to a table.
type fileWrite struct {
	tableFlags
	input   files.Options
	config  table.Config
	write   table.WriteOptions
	out     *printer
	creates bool
	apply   func(*table.Table, context.Context, []array.RecordReader, *table.WriteOptions) (*table.Result, error)
}

func newUpsertCommand() *cobra.Command {
	w := &fileWrite{creates: true, apply: (*table.Table).UpsertStreams}
	cmd := w.attach(&cobra.Command{
		Use:   "upsert TABLE FILE...",
		Short: "Insert new rows and replace stored ones, in one commit",
		Long:  "Upsert inserts the rows whose keys are new and replaces the others. With --key\nit creates a table that is missing." + fileHelp,
		Example: `  weir upsert ./orders orders.csv --key id --order-by updated_at --partition-by country
  weir upsert s3://lake/orders 'changes/*.parquet' --memory 256MiB
  weir upsert ./orders prices.csv --partial --dry-run`,
	})
	cmd.Flags().BoolVar(&w.write.Partial, "partial", false, "change only the values that the files have; a null keeps what is stored")
	return cmd
}

func newDeleteCommand() *cobra.Command {
	w := &fileWrite{input: files.Options{KeysOnly: true}, apply: (*table.Table).DeleteStreams}
	return w.attach(&cobra.Command{
		Use:     "delete TABLE FILE...",
		Short:   "Delete the rows whose keys are in the files",
		Long:    "Delete removes rows by key. If the files have the ordering columns too, a newer\nstored row stays." + fileHelp,
		Example: "  printf 'id\\n17\\n' | weir delete ./orders -",
	})
}

func newOverwriteCommand() *cobra.Command {
	var partitions bool
	w := &fileWrite{creates: true}
	w.apply = func(t *table.Table, ctx context.Context, streams []array.RecordReader, opts *table.WriteOptions) (*table.Result, error) {
		if partitions {
			return t.OverwritePartitions(ctx, streams, opts)
		}
		return t.Overwrite(ctx, streams, opts)
	}
	cmd := w.attach(&cobra.Command{
		Use:     "overwrite TABLE FILE...",
		Short:   "Replace all rows, or whole partitions, with those of the files",
		Long:    "Overwrite replaces the table's rows in one commit." + fileHelp,
		Example: "  weir overwrite ./orders norway.csv --partitions",
	})
	cmd.Flags().BoolVar(&partitions, "partitions", false, "replace only the partitions that the files have rows for")
	return cmd
}

func (w *fileWrite) attach(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.RunE = arguments, w.run
	if w.creates {
		addConfigFlags(cmd, &w.config)
		cmd.Flags().BoolVar(&w.write.Retype, "retype", false, "let the input turn a column of integers into floats or text; for text files, with --schema")
	}
	addInputFlags(cmd, &w.input)
	addDryRun(cmd, &w.write)
	w.addWrite(cmd)
	w.out = newPrinter(cmd)
	return cmd
}

func addDryRun(cmd *cobra.Command, opts *table.WriteOptions) {
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say which files would be written, and change nothing")
}

func (w *fileWrite) run(cmd *cobra.Command, args []string) (err error) {
	ctx, began := cmd.Context(), time.Now()
	target, err := findTarget(cmd, args[0], w.config, w.options(cmd))
	if err != nil {
		return err
	}
	defer target.close()
	if !w.creates && target.table == nil {
		return target.missing
	}
	if target.table == nil && len(w.config.Key) == 0 {
		return fmt.Errorf("%w: to create one, name its key with --key", target.missing)
	}
	in, err := files.Open(ctx, args[1:], w.inputOptions(cmd, target.table))
	if err != nil {
		return withFlagHint(err)
	}
	defer func() { _ = in.Close() }() // an error would make a durable commit look failed

	bar := newProgressBar(cmd, in.Progress)
	w.write.Progress = bar.update
	result, err := target.write(in.Schema(), func(t *table.Table) (*table.Result, error) {
		return w.apply(t, ctx, in.Streams(ctx), &w.write)
	})
	if bar.clear(); err != nil {
		return inFile(err, in.Names())
	}
	return w.out.result(result, began)
}

func (w *fileWrite) inputOptions(cmd *cobra.Command, t *table.Table) *files.Options {
	o, cfg := w.input, w.config
	if t != nil {
		o.Table, cfg = t.Schema(), t.Config()
	}
	o.Key, o.OrderBy, o.PartitionBy = cfg.Key, cfg.OrderBy, cfg.PartitionBy
	o.Stdin, o.TempDir, o.Workers = cmd.InOrStdin(), w.tempDir, w.memory.readers()
	return &o
}

// streamNumber is how the library says which of several inputs failed.
var streamNumber = regexp.MustCompile(`^input (\d+) of \d+:`)

// inFile makes an error name the file that it is about.
func inFile(err error, names []string) error {
	if fileErr := (*files.Error)(nil); errors.As(err, &fileErr) {
		return withFlagHint(fileErr)
	}
	if match := streamNumber.FindStringSubmatch(err.Error()); match != nil {
		if n, _ := strconv.Atoi(match[1]); n >= 1 && n <= len(names) {
			return fmt.Errorf("%s: %w", names[n-1], err)
		}
	}
	return withFlagHint(err)
}
