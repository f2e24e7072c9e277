package main

import (
	"context"
	"fmt"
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
	apply   writeMethod
	// deadLetters names the file for bad rows.
	deadLetters string
}

type writeMethod func(*table.Table, context.Context, []array.RecordReader, *table.WriteOptions) (*table.Result, error)

func newUpsertCommand() *cobra.Command {
	w := &fileWrite{creates: true, apply: (*table.Table).UpsertStreams}
	cmd := w.attach(&cobra.Command{
		Use:   "upsert TABLE FILE...",
		Short: "Insert new rows and replace stored ones, in one commit",
		Long: "Upsert inserts the rows whose keys are new and replaces the others. With --key\n" +
			"it creates a table that is missing." + fileHelp,
		Example: `  weir upsert ./orders orders.csv --key id --order-by updated_at --partition-by country
  weir upsert s3://lake/orders 'changes/*.parquet' --memory 256MiB
  weir upsert ./orders prices.csv --partial --dry-run`,
	})
	cmd.Flags().BoolVar(&w.write.Partial, "partial", false,
		"change only the values that the files have; a null keeps what is stored")
	addDeleteMissing(cmd, &w.write.DeleteMissing)
	// A row that was set aside would count as missing.
	cmd.MarkFlagsMutuallyExclusive("delete-missing", "dead-letters")
	return cmd
}

func newDeleteCommand() *cobra.Command {
	w := &fileWrite{input: files.Options{KeysOnly: true}, apply: (*table.Table).DeleteStreams}
	return w.withDeleteWhere(w.attach(&cobra.Command{
		Use:   "delete TABLE [FILE]...",
		Short: "Delete the rows whose keys are in the files, or that match a condition",
		Long: "Delete removes rows by key. If the files have the ordering columns too, a newer\n" +
			"stored row stays." + fileHelp,
		Example: `  printf 'id\n17\n' | weir delete ./orders -
  weir delete ./orders --where "email = 'a@example.org'"`,
	}))
}

func newOverwriteCommand() *cobra.Command {
	var partitions bool
	w := &fileWrite{creates: true, apply: (*table.Table).Overwrite}
	cmd := w.attach(&cobra.Command{
		Use:     "overwrite TABLE FILE...",
		Short:   "Replace all rows, or whole partitions, with those of the files",
		Long:    "Overwrite replaces the table's rows in one commit." + fileHelp,
		Example: "  weir overwrite ./orders norway.csv --partitions",
	})
	cmd.Flags().BoolVar(&partitions, "partitions", false, "replace only the partitions that the files have rows for")
	cmd.PreRun = func(*cobra.Command, []string) {
		if partitions {
			w.apply = (*table.Table).OverwritePartitions
		}
	}
	return cmd
}

func (w *fileWrite) attach(cmd *cobra.Command) *cobra.Command {
	cmd.Args = arguments
	cmd.RunE = w.run
	if w.creates {
		addConfigFlags(cmd, &w.config)
		cmd.Flags().BoolVar(&w.write.Retype, "retype", false,
			"let the input turn a column of integers into floats or text; for text files, with --schema")
	}
	addInputFlags(cmd, &w.input)
	cmd.Flags().StringVar(&w.deadLetters, "dead-letters", "", "append bad rows to this `file`, and load the others")
	addDryRun(cmd, &w.write)
	w.addWrite(cmd)
	w.out = newPrinter(cmd)
	return cmd
}

func addDryRun(cmd *cobra.Command, opts *table.WriteOptions) {
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "say which files would be written, and change nothing")
}

func (w *fileWrite) run(cmd *cobra.Command, args []string) error {
	ctx, began := cmd.Context(), time.Now()
	target, err := findTarget(cmd, args[0], w.config, w.options(cmd))
	if err != nil {
		return err
	}
	defer target.close()
	if !w.creates && target.table == nil {
		return target.missing
	}
	if target.table == nil && len(w.config.Key) == 0 && !w.config.Keyless {
		return fmt.Errorf("%w: to create one, name its key with --key, or use `weir append`", target.missing)
	}
	options := w.inputOptions(cmd, target.table)
	letters := &deadLetters{path: w.deadLetters, dryRun: w.write.DryRun}
	defer letters.close(cmd)
	if letters.path != "" {
		options.DeadLetter = letters.add
	}

	var outcome fileResult
	err = files.Load(ctx, args[1:], options, func(in *files.Input) (err error) {
		bar := newProgressBar(cmd, in.Progress)
		defer bar.clear()
		w.write.Progress = bar.update
		if letters.path != "" {
			w.write.OnBadRow = in.Reject
		}
		outcome.Result, err = target.write(in.Schema(), func(t *table.Table) (*table.Result, error) {
			return w.apply(t, ctx, in.Streams(ctx), &w.write)
		})
		outcome.Notes = in.Notes()
		return in.Explain(err)
	})
	if err != nil {
		return withFlagHint(err)
	}
	outcome.DeadLetters = letters.count
	return w.out.print(outcome, outcome.summary(time.Since(began), letters.path))
}

func (w *fileWrite) inputOptions(cmd *cobra.Command, t *table.Table) *files.Options {
	o := w.input
	cfg := w.config
	if t != nil {
		o.Table = t.Schema()
		cfg = t.Config()
	}
	o.Key = cfg.Key
	o.OrderBy = cfg.OrderBy
	o.PartitionBy = cfg.PartitionBy
	o.Stdin = cmd.InOrStdin()
	o.TempDir = w.tempDir
	o.Workers = w.memory.readers()
	if w.memory.bytes != 0 {
		o.Memory = w.memory.usable() / 4 // what the budget leaves
	}
	return &o
}

// fileResult is a write's result, with what was found in its files.
type fileResult struct {
	*table.Result
	DeadLetters int64    `json:"dead_letters,omitempty"`
	Notes       []string `json:"notes,omitempty"`
}

func (r fileResult) summary(took time.Duration, deadLetterFile string) string {
	text := summary(r.Result, took)
	if r.DeadLetters > 0 {
		text += fmt.Sprintf("; %s for %s", count(r.DeadLetters, "dead letter"), deadLetterFile)
	}
	for _, note := range r.Notes {
		text += "\nnote: " + note
	}
	return text
}
