package main

import (
	"errors"
	"reflect"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/spf13/cobra"

	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// target is a table to write to, which may not exist yet.
type target struct {
	cmd     *cobra.Command
	url     string
	config  table.Config
	options table.Options
	// table is nil if missing says why.
	table   *table.Table
	missing error
}

// findTarget opens a table if it exists. The caller closes the target.
func findTarget(cmd *cobra.Command, url string, cfg table.Config, options *table.Options) (*target, error) {
	st, err := store.Open(cmd.Context(), url)
	if err != nil {
		return nil, err
	}
	t := &target{cmd: cmd, url: url, config: cfg, options: *options}
	t.options.Store = st
	if t.table, err = table.Open(cmd.Context(), url, &t.options); errors.Is(err, table.ErrNotFound) {
		t.missing = err
	} else if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	return t, nil
}

func (t *target) close() {
	if t.table != nil {
		closeTable(t.cmd, t.table)
	}
	_ = t.options.Store.Close() // nothing is pending
}

// write runs a job, and creates the table if it is missing.
func (t *target) write(rows *arrow.Schema, job func(*table.Table) (*table.Result, error)) (*table.Result, error) {
	if t.table != nil && reflect.ValueOf(t.config).IsZero() {
		return job(t.table)
	}
	return table.Write(t.cmd.Context(), t.url, rows, t.config, &t.options, job)
}
