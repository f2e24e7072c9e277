package table

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/mirror"
	"github.com/weirlake/weir/internal/ops"
	"github.com/weirlake/weir/internal/outage"
	"github.com/weirlake/weir/store"
)

// Create makes an empty table for rows of a schema, or returns ErrExists. All
// its columns are nullable.
func Create(ctx context.Context, url string, rows *arrow.Schema, cfg Config, opts *Options) (*Table, error) {
	return connect(ctx, url, opts, func(t *Table) error { return t.create(ctx, rows, cfg) })
}

// Open opens a table, or returns ErrNotFound.
func Open(ctx context.Context, url string, opts *Options) (*Table, error) {
	return OpenOrCreate(ctx, url, nil, Config{}, opts)
}

// OpenOrCreate opens a table, and first creates it if it is missing. What cfg
// sets must agree with an existing table. With a nil schema it creates nothing,
// and a missing table gives ErrNotFound.
func OpenOrCreate(ctx context.Context, url string, rows *arrow.Schema, cfg Config, opts *Options) (*Table, error) {
	return connect(ctx, url, opts, func(t *Table) error {
		err := t.open(ctx, cfg)
		if !errors.Is(err, ErrNotFound) || rows == nil {
			return err
		}
		err = t.create(ctx, rows, cfg)
		if errors.Is(err, ErrExists) { // a rival was first
			return t.open(ctx, cfg)
		}
		return err
	})
}

// Write opens a table for the one write that job makes, and closes it. A missing
// table is created when that write has read its input, so bad input or a dry run
// leaves none. What cfg sets must agree with an existing table.
func Write(
	ctx context.Context, url string, rows *arrow.Schema, cfg Config, opts *Options, job func(*Table) (*Result, error),
) (*Result, error) {
	t, err := connect(ctx, url, opts, func(t *Table) error {
		err := t.open(ctx, cfg)
		if !errors.Is(err, ErrNotFound) || rows == nil {
			return err
		}
		defined, err := t.define(ctx, rows, cfg)
		if err == nil {
			t.ops.CreateLater(defined)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// An error from closing would make a durable commit look failed.
	defer func() { _ = t.Close() }()
	return job(t)
}

// Upsert opens a table, upserts the rows and closes it. It creates a missing
// table, as Write does.
func Upsert(ctx context.Context, url string, rows array.RecordReader, cfg Config, opts *Options) (*Result, error) {
	if rows == nil {
		return nil, errNoReader
	}
	upsert := func(t *Table) (*Result, error) { return t.Upsert(ctx, rows, nil) }
	return Write(ctx, url, rows.Schema(), cfg, opts, upsert)
}

// connect puts a Table together around find, which opens or creates it.
func connect(ctx context.Context, url string, opts *Options, find func(*Table) error) (_ *Table, err error) {
	t := new(Table)
	t.options, err = opts.withDefaults()
	if err != nil {
		return nil, err
	}
	t.telemetry, err = newTelemetry(t.options)
	if err != nil {
		return nil, err
	}
	t.store = t.options.Store
	if t.store == nil {
		t.store, err = store.Open(ctx, url)
		if err != nil {
			return nil, err
		}
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, t.Close())
		}
	}()
	t.mirror = &mirror.Follower{Store: t.store}
	t.ops = &ops.Table{Tracer: t.telemetry.tracer, Rand: t.options.Rand, Now: t.options.Now}
	t.engine = engine.New(t.store, t.options.engine(t.ops, t.mirror))
	t.mirror.Engine = t.engine
	t.ops.Engine = t.engine
	if err := find(t); err != nil {
		return nil, err
	}
	// The writer comes last, since its default codec is the table's.
	t.writer, err = t.options.writer(t.store, t.ops.Properties().Get(props.CompressionKey))
	if err != nil {
		return nil, err
	}
	t.ops.Writer = t.writer
	return t, nil
}

// open reads an existing table, and checks that cfg agrees with it.
func (t *Table) open(ctx context.Context, cfg Config) error {
	state, err := t.ops.Current(outage.Watching(ctx, t.options.Logger))
	if err != nil {
		return err
	}
	return cfg.inStoredNames(state.Schema).agreesWith(configOf(state.Properties))
}

func (t *Table) create(ctx context.Context, rows *arrow.Schema, cfg Config) error {
	defined, err := t.define(ctx, rows, cfg)
	if err != nil {
		return err
	}
	if err := t.engine.Create(ctx, defined.Properties, defined.Schema.Avro()); err != nil {
		return err
	}
	_, err = t.ops.Observe(t.engine.Last())
	return err
}

// define returns the settings and columns of a new table.
func (t *Table) define(ctx context.Context, rows *arrow.Schema, cfg Config) (ops.State, error) {
	if rows == nil {
		return ops.State{}, errors.New("a new table needs a schema")
	}
	rows, cfg, err := nameNewTable(rows, cfg)
	if err != nil {
		return ops.State{}, err
	}
	p, err := cfg.properties(t.store.URL(), rows)
	if err != nil {
		return ops.State{}, err
	}
	p.Set(props.CompressionKey, strings.ToLower(cmp.Or(t.options.Compression, defaultCompression)))
	if err := mirror.Check(ctx, t.store, p); err != nil {
		return ops.State{}, err
	}
	return ops.Define(p, rows)
}
