package main

import (
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/weirlake/weir/table"
)

// target is a table to write to, which may not exist yet.
type target struct {
	cmd     *cobra.Command
	url     string
	config  table.Config
	options *table.Options
	// table is nil if missing says why.
	table   *table.Table
	missing error
}

// findTarget opens a table if it exists, and checks that cfg agrees with it. The
// caller closes the target.
func findTarget(cmd *cobra.Command, url string, cfg table.Config, options *table.Options) (*target, error) {
	t := &target{cmd: cmd, url: url, config: cfg, options: options}
	var err error
	t.table, err = table.OpenOrCreate(cmd.Context(), url, nil, cfg, options)
	if errors.Is(err, table.ErrNotFound) {
		t.missing = err
		return t, nil
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (t *target) close() {
	if t.table != nil {
		closeTable(t.cmd, t.table)
	}
}

// write runs a job, and creates the table if it is missing.
func (t *target) write(rows *arrow.Schema, job func(*table.Table) (*table.Result, error)) (*table.Result, error) {
	if t.table != nil {
		return job(t.table)
	}
	return table.Write(t.cmd.Context(), t.url, rows, t.config, t.options, job)
}
