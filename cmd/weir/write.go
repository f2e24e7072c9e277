package main

import (
	"context"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/spf13/cobra"

	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/table"
)

// fileWrite is a command that writes files' rows to a table.
type fileWrite struct {
	tableFlags
	config  table.Config
	out     *printer
	creates bool
	apply   func(*table.Table, context.Context, []array.RecordReader, *table.WriteOptions) (*table.Result, error)
}

func (w *fileWrite) attach(cmd *cobra.Command) *cobra.Command {
	cmd.Args, cmd.RunE = arguments, w.run
	if w.creates {
		addConfigFlags(cmd, &w.config)
	}
	w.addWrite(cmd)
	w.out = newPrinter(cmd)
	return cmd
}

func newUpsertCommand() *cobra.Command {
	w := &fileWrite{creates: true, apply: (*table.Table).UpsertStreams}
	return w.attach(&cobra.Command{Use: "upsert TABLE FILE...", Short: "Insert new rows and replace stored ones, in one commit"})
}

func newDeleteCommand() *cobra.Command {
	w := &fileWrite{apply: (*table.Table).DeleteStreams}
	return w.attach(&cobra.Command{Use: "delete TABLE FILE...", Short: "Delete the rows whose keys are in the files"})
}

func (w *fileWrite) run(cmd *cobra.Command, args []string) (err error) {
	ctx, began, options := cmd.Context(), time.Now(), w.options(cmd)
	in, err := files.Open(ctx, args[1:], &files.Options{Stdin: cmd.InOrStdin(), TempDir: w.tempDir, Workers: w.memory.readers()})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	var t *table.Table
	if w.creates {
		t, err = table.OpenOrCreate(ctx, args[0], in.Schema(), w.config, options)
	} else {
		t, err = table.Open(ctx, args[0], options)
	}
	if err != nil {
		return err
	}
	defer closeTable(cmd, t)
	result, err := w.apply(t, ctx, in.Streams(ctx), nil)
	if err != nil {
		return err
	}
	return w.out.result(result, began)
}
