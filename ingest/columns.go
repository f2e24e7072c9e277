package ingest

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/table"
)

// ErrNoKey is returned for deletes from a table without a key.
var ErrNoKey = errs.BadInput("the table has no key to delete by: use Table.DeleteWhere")

// maxKnownSchemas bounds the memory of a writer whose callers keep making new ones.
const maxKnownSchemas = 64

// columnChecker has the table try each new schema, so that a caller with the wrong
// columns hears of it at once, and does not fail the commit of the others.
type columnChecker struct {
	table   *table.Table
	options table.WriteOptions
	// uncommitted returns the schemas of the rows that wait. The table is about to
	// gain their columns, so a new schema must suit those too.
	uncommitted func() []*arrow.Schema
	// turn is held from the check of a new schema until its rows are among those that wait.
	turn chan struct{}

	mu    sync.Mutex
	known []knownSchema
}

// knownSchema is one that the table takes. It can suit a delete and not an upsert.
type knownSchema struct {
	schema  *arrow.Schema
	deletes bool
}

func newColumnChecker(t *table.Table, options table.WriteOptions, uncommitted func() []*arrow.Schema) *columnChecker {
	options.DryRun, options.Progress = true, nil
	return &columnChecker{table: t, options: options, uncommitted: uncommitted, turn: make(chan struct{}, 1)}
}

// check refuses columns that would fail a commit. After a success, the caller adds
// its rows and then calls endTurn.
func (c *columnChecker) check(ctx context.Context, schema *arrow.Schema, deletes bool) (endTurn func(), err error) {
	if c.knows(schema, deletes) {
		return func() {}, nil
	}
	select {
	case c.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	endTurn = func() { <-c.turn }
	if c.knows(schema, deletes) { // from the caller whose turn it was
		return endTurn, nil
	}
	if deletes {
		err = c.tryDeletes(ctx, schema)
	} else {
		err = c.tryUpserts(ctx, append(c.uncommitted(), schema))
	}
	// During an outage the rows are taken on trust.
	if err != nil && !mayPass(err) {
		endTurn()
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = append(c.known[max(0, len(c.known)-maxKnownSchemas):], knownSchema{schema, deletes})
	return endTurn, nil
}

func (c *columnChecker) knows(schema *arrow.Schema, deletes bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(
		c.known,
		func(k knownSchema) bool { return k.deletes == deletes && k.schema.Equal(schema) },
	)
}

func (c *columnChecker) tryUpserts(ctx context.Context, schemas []*arrow.Schema) error {
	streams := make([]array.RecordReader, len(schemas))
	for i, schema := range schemas {
		streams[i] = noRows(schema)
		defer streams[i].Release()
	}
	_, err := upsertOrAppend(ctx, c.table, streams, &c.options)
	return err
}

func (c *columnChecker) tryDeletes(ctx context.Context, schema *arrow.Schema) error {
	if err := checkDeletes(c.table, schema); err != nil {
		return err
	}
	keys := noRows(schema)
	defer keys.Release()
	_, err := c.table.Delete(ctx, keys, &table.WriteOptions{DryRun: true})
	return err
}

func noRows(schema *arrow.Schema) array.RecordReader {
	return array.ReaderFromIter(schema, func(func(arrow.RecordBatch, error) bool) {})
}

// checkDeletes refuses the deletes that Table.Delete takes, but that could not be part of an upsert.
func checkDeletes(t *table.Table, keys *arrow.Schema) error {
	config := t.Config()
	if config.Keyless {
		return ErrNoKey
	}
	for _, field := range config.PartitionBy {
		// An upsert computes a period such as day(at) afresh, and would do so from a null.
		_, source, isPeriod := strings.Cut(strings.TrimSuffix(field, ")"), "(")
		column, _, _ := strings.Cut(source, ".")
		if _, given := names.Columns(keys).Find(column); config.KeysPerPartition && isPeriod && !given {
			return errs.BadInput("keys are per partition, so a delete needs the column %q", column)
		}
	}
	return nil
}
