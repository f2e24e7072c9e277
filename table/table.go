package table

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/hoodie"
	"github.com/weirlake/weir/internal/keys"
	"github.com/weirlake/weir/internal/schema"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write"
)

// Table is an open table. It is safe for concurrent use, and each call sees the
// commits of all writers.
type Table struct {
	options   Options
	store     store.Store
	hoodie    *hoodie.Table
	writer    *write.Writer
	telemetry *telemetry

	mu     sync.Mutex
	config Config
	schema *schema.Schema // as last seen
	avro   string         // that it was read from
}

// Create makes an empty table for rows of a schema, or returns ErrExists. All
// its columns are nullable.
func Create(ctx context.Context, url string, rows *arrow.Schema, cfg Config, opts *Options) (*Table, error) {
	return connect(ctx, url, opts, func(st store.Store, o Options) (*hoodie.Table, error) {
		if rows == nil {
			return nil, errors.New("a new table needs a schema")
		}
		rows = without(rows, KeepColumn)
		p, err := cfg.properties(st.URL(), rows)
		if err != nil {
			return nil, err
		}
		p.Set(compressionKey, strings.ToLower(cmp.Or(o.Compression, defaultCompression)))
		s, err := keys.TableSchema(p, rows)
		if err != nil {
			return nil, err
		}
		if _, err := write.NewLayout(p, s); err != nil {
			return nil, err
		}
		return hoodie.Create(ctx, st, p, s.Avro(), o.hoodie())
	})
}

// Open opens a table, or returns ErrNotFound.
func Open(ctx context.Context, url string, opts *Options) (*Table, error) {
	return connect(ctx, url, opts, func(st store.Store, o Options) (*hoodie.Table, error) {
		return hoodie.Open(ctx, st, o.hoodie())
	})
}

// OpenOrCreate opens a table, and first creates it if it is missing. What cfg
// sets must agree with an existing table.
func OpenOrCreate(ctx context.Context, url string, rows *arrow.Schema, cfg Config, opts *Options) (*Table, error) {
	t, err := Open(ctx, url, opts)
	if errors.Is(err, ErrNotFound) {
		if t, err = Create(ctx, url, rows, cfg, opts); errors.Is(err, ErrExists) {
			t, err = Open(ctx, url, opts)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := cfg.agreesWith(t.Config()); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Upsert is OpenOrCreate, Table.Upsert and Close in one call.
func Upsert(ctx context.Context, url string, rows array.RecordReader, cfg Config, opts *Options) (*Result, error) {
	if rows == nil {
		return nil, errNoReader
	}
	t, err := OpenOrCreate(ctx, url, rows.Schema(), cfg, opts)
	if err != nil {
		return nil, err
	}
	// An error from closing would make a durable commit look failed.
	defer func() { _ = t.Close() }()
	return t.Upsert(ctx, rows, nil)
}

func connect(ctx context.Context, url string, opts *Options, open func(store.Store, Options) (*hoodie.Table, error)) (_ *Table, err error) {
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
	if t.hoodie, err = open(t.store, t.options); err != nil {
		return nil, errors.Join(err, t.closeStore())
	}
	snapshot := t.hoodie.Last()
	if t.writer, err = t.options.writer(t.store, snapshot.Properties().Get(compressionKey)); err == nil {
		_, err = t.observe(snapshot)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// observe returns the schema of the latest snapshot, and remembers it.
func (t *Table) observe(snapshot *hoodie.Snapshot) (*schema.Schema, error) {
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

// Close waits for the upkeep that writes have started.
func (t *Table) Close() error { return errors.Join(t.hoodie.Close(), t.closeStore()) }

func (t *Table) closeStore() error {
	if t.options.Store != nil {
		return nil
	}
	return t.store.Close()
}
