package table

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/mirror"
	"github.com/weirlake/weir/internal/ops"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write"
)

// Table is an open table. It is safe for concurrent use, and each call sees the
// commits of all writers.
type Table struct {
	options   Options
	store     store.Store
	engine    *engine.Table
	writer    *write.Writer
	ops       *ops.Table
	mirror    *mirror.Follower
	telemetry *telemetry
}

// Schema returns the table's columns as of its last use, without Hudi's meta
// columns.
func (t *Table) Schema() *arrow.Schema { return t.ops.Schema().Arrow() }

// Config returns the table's stored settings as of its last use.
func (t *Table) Config() Config { return configOf(t.ops.Properties()) }

// Options returns the options that the table was opened with, and the defaults
// that it has filled in.
func (t *Table) Options() Options { return t.options }

// Close waits for the upkeep and compaction that writes have started, and frees the table's cache.
func (t *Table) Close() error {
	err := t.engine.Close()
	if t.writer != nil {
		t.writer.Close()
	}
	if t.options.Store == nil { // a store that the caller gave stays open
		err = errors.Join(err, t.store.Close())
	}
	return err
}

// current reads the table as it is now.
func (t *Table) current(ctx context.Context) (*engine.Snapshot, *schema.Schema, error) {
	snapshot, err := t.engine.Snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}
	state, err := t.ops.Observe(snapshot)
	return snapshot, state.Schema, err
}
