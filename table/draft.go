package table

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/store"
)

// Upsert opens a table, upserts the rows and closes it. It creates a missing
// table, as Write does.
func Upsert(ctx context.Context, url string, rows array.RecordReader, cfg Config, opts *Options) (*Result, error) {
	if rows == nil {
		return nil, errNoReader
	}
	return Write(ctx, url, rows.Schema(), cfg, opts, func(t *Table) (*Result, error) { return t.Upsert(ctx, rows, nil) })
}

// Write opens a table for the one write that job makes, and closes it. A missing
// table is created when that write has read its input, so bad input or a dry run
// leaves none. What cfg sets must agree with an existing table.
func Write(ctx context.Context, url string, rows *arrow.Schema, cfg Config, opts *Options, job func(*Table) (*Result, error)) (*Result, error) {
	t, err := connect(ctx, url, opts, func(t *Table) (*engine.Table, error) {
		existing, err := t.openAgreeing(ctx, cfg)
		if !errors.Is(err, ErrNotFound) {
			return existing, err
		}
		t.createDraft = func(ctx context.Context) (*engine.Table, error) { return t.openOrCreate(ctx, rows, cfg) }
		return t.create(ctx, store.NewMemory(t.options.Now), rows, cfg)
	})
	if err != nil {
		return nil, err
	}
	// An error from closing would make a durable commit look failed.
	defer func() { _ = t.Close() }()
	return job(t)
}

// leaveDraft creates the table that Write has kept in memory so far.
func (t *Table) leaveDraft(ctx context.Context) error {
	created, err := t.createDraft(ctx)
	if err != nil {
		return err
	}
	draft := t.engine
	t.engine, t.createDraft = created, nil
	if !created.Last().Properties().SameLayout(draft.Last().Properties()) {
		err = errors.New("another writer has just created the table with other settings: send the rows again")
	}
	return errors.Join(err, draft.Close())
}
