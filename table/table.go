package table

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/schema"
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
	telemetry *telemetry
	// createDraft is set while hoodie is only a draft in memory.
	createDraft func(context.Context) (*engine.Table, error)

	mu     sync.Mutex
	config Config
	schema *schema.Schema // as last seen
	avro   string         // that it was read from
}

// Create makes an empty table for rows of a schema, or returns ErrExists. All
// its columns are nullable.
func Create(ctx context.Context, url string, rows *arrow.Schema, cfg Config, opts *Options) (*Table, error) {
	return connect(ctx, url, opts, func(t *Table) (*engine.Table, error) { return t.create(ctx, t.store, rows, cfg) })
}

// Open opens a table, or returns ErrNotFound.
func Open(ctx context.Context, url string, opts *Options) (*Table, error) {
	return connect(ctx, url, opts, func(t *Table) (*engine.Table, error) { return t.openAgreeing(ctx, Config{}) })
}

// OpenOrCreate opens a table, and first creates it if it is missing. What cfg
// sets must agree with an existing table.
func OpenOrCreate(ctx context.Context, url string, rows *arrow.Schema, cfg Config, opts *Options) (*Table, error) {
	return connect(ctx, url, opts, func(t *Table) (*engine.Table, error) { return t.openOrCreate(ctx, rows, cfg) })
}

func (t *Table) create(ctx context.Context, in store.Store, rows *arrow.Schema, cfg Config) (*engine.Table, error) {
	if rows == nil {
		return nil, errors.New("a new table needs a schema")
	}
	rows = without(rows, KeepColumn)
	p, err := cfg.properties(t.store.URL(), rows)
	if err != nil {
		return nil, err
	}
	p.Set(compressionKey, strings.ToLower(cmp.Or(t.options.Compression, defaultCompression)))
	s, err := keys.TableSchema(p, rows)
	if err != nil {
		return nil, err
	}
	if _, err := write.NewLayout(p, s); err != nil {
		return nil, err
	}
	return engine.Create(ctx, in, p, s.Avro(), t.options.engine())
}

func (t *Table) openAgreeing(ctx context.Context, cfg Config) (*engine.Table, error) {
	opened, err := engine.Open(ctx, t.store, t.options.engine())
	if err != nil {
		return nil, err
	}
	if err := cfg.agreesWith(configOf(opened.Last().Properties())); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	return opened, nil
}

func (t *Table) openOrCreate(ctx context.Context, rows *arrow.Schema, cfg Config) (*engine.Table, error) {
	opened, err := t.openAgreeing(ctx, cfg)
	if errors.Is(err, ErrNotFound) {
		if opened, err = t.create(ctx, t.store, rows, cfg); errors.Is(err, ErrExists) {
			return t.openAgreeing(ctx, cfg)
		}
	}
	return opened, err
}

func connect(ctx context.Context, url string, opts *Options, open func(*Table) (*engine.Table, error)) (_ *Table, err error) {
	t := new(Table)
	if t.options, err = opts.withDefaults(); err != nil {
		return nil, err
	}
	if t.telemetry, err = newTelemetry(t.options); err != nil {
		return nil, err
	}
	if t.store = t.options.Store; t.store == nil {
		if t.store, err = store.Open(ctx, url); err != nil {
			return nil, err
		}
	}
	if t.engine, err = open(t); err != nil {
		return nil, errors.Join(err, t.closeStore())
	}
	snapshot := t.engine.Last()
	if t.writer, err = t.options.writer(t.store, snapshot.Properties().Get(compressionKey)); err == nil {
		_, err = t.observe(snapshot)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// observe returns the schema of the latest snapshot, and remembers it.
func (t *Table) observe(snapshot *engine.Snapshot) (*schema.Schema, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.schema == nil || t.avro != snapshot.Schema() {
		s, err := schema.FromAvro(snapshot.Schema())
		if err != nil {
			return nil, err
		}
		t.config, t.schema, t.avro = configOf(snapshot.Properties()), s, snapshot.Schema()
	}
	return t.schema, nil
}

// Schema returns the table's columns as of its last use, without Hudi's meta
// columns.
func (t *Table) Schema() *arrow.Schema {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.schema.Arrow()
}

// Config returns the table's stored settings.
func (t *Table) Config() Config {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.config
}

// Close waits for the upkeep that writes have started, and frees the table's cache.
func (t *Table) Close() error {
	if t.writer != nil {
		t.writer.Known.Close()
	}
	return errors.Join(t.engine.Close(), t.closeStore())
}

func (t *Table) closeStore() error {
	if t.options.Store != nil {
		return nil
	}
	return t.store.Close()
}
