package main

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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

// write runs a job, on a draft of the table if it is missing. The job runs
// again if another writer creates the table meanwhile.
func (t *target) write(rows *arrow.Schema, dryRun bool, job func(*table.Table) (*table.Result, error)) (*table.Result, error) {
	ctx := t.cmd.Context()
	if t.table == nil {
		d := newDraft(t.options.Store)
		result, err := t.writeDraft(d, rows, job)
		if err == nil && !dryRun {
			err = d.publish(ctx) // a job without rows has written nothing
		}
		if !errors.Is(d.err, fs.ErrExist) {
			return result, err
		}
	} else if t.config.Version == 0 && !t.config.KeysPerPartition && slices.Concat(t.config.Key, t.config.OrderBy, t.config.PartitionBy) == nil {
		return job(t.table)
	}
	// This compares the flags with the table's settings.
	checked, err := table.OpenOrCreate(ctx, t.url, rows, t.config, &t.options)
	if err != nil {
		return nil, err
	}
	defer closeTable(t.cmd, checked)
	return job(checked)
}

func (t *target) writeDraft(d *draft, rows *arrow.Schema, job func(*table.Table) (*table.Result, error)) (*table.Result, error) {
	options := t.options
	options.Store, options.ManualUpkeep = d, true
	created, err := table.Create(t.cmd.Context(), t.url, rows, t.config, &options)
	if err != nil {
		return nil, err
	}
	// Closing waits until the first commit has been tidied up after.
	if err := created.Close(); err != nil {
		return nil, err
	}
	d.sealed.Store(true)
	opened, err := table.Open(t.cmd.Context(), t.url, &options)
	if err != nil {
		return nil, err
	}
	defer closeTable(t.cmd, opened)
	return job(opened)
}

// draft holds a new table in memory until the first write after its creation,
// which comes when all input has been read and checked. Bad input thus leaves
// no table, and none is ever deleted under another writer.
type draft struct {
	store.Store
	memory            store.Store
	sealed, published atomic.Bool
	once              sync.Once
	err               error
}

func newDraft(real store.Store) *draft {
	// Distinct times keep the order in which the objects were written.
	var tick atomic.Int64
	start := time.Now()
	return &draft{Store: real, memory: store.NewMemory(func() time.Time { return start.Add(time.Duration(tick.Add(1))) })}
}

func (d *draft) publish(ctx context.Context) error {
	d.once.Do(func() {
		d.err = d.copy(ctx)
		d.published.Store(d.err == nil)
	})
	return d.err
}

func (d *draft) copy(ctx context.Context) error {
	objects, err := d.memory.Walk(ctx, "")
	if err != nil {
		return err
	}
	slices.SortFunc(objects, func(a, b store.Entry) int { return a.Modified.Compare(b.Modified) })
	for _, o := range objects {
		data, err := d.memory.Get(ctx, o.Name)
		if err == nil {
			err = d.Store.PutNew(ctx, o.Name, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) current() store.Store {
	if d.published.Load() {
		return d.Store
	}
	return d.memory
}

// change publishes a sealed draft before it lets a write through.
func (d *draft) change(ctx context.Context, write func(store.Store) error) error {
	if d.sealed.Load() {
		if err := d.publish(ctx); err != nil {
			// Not wrapped: fs.ErrExist would be taken to be about this write's object.
			return errors.New("creating the table: " + err.Error())
		}
	}
	return write(d.current())
}

func (d *draft) Get(ctx context.Context, name string) ([]byte, error) {
	return d.current().Get(ctx, name)
}

func (d *draft) List(ctx context.Context, dir string) ([]store.Entry, error) {
	return d.current().List(ctx, dir)
}

func (d *draft) Walk(ctx context.Context, dir string) ([]store.Entry, error) {
	return d.current().Walk(ctx, dir)
}

func (d *draft) Put(ctx context.Context, name string, data []byte) error {
	return d.change(ctx, func(st store.Store) error { return st.Put(ctx, name, data) })
}

func (d *draft) PutNew(ctx context.Context, name string, data []byte) error {
	return d.change(ctx, func(st store.Store) error { return st.PutNew(ctx, name, data) })
}

// Delete never publishes: it may be tidying up after a failure.
func (d *draft) Delete(ctx context.Context, names ...string) error {
	return d.current().Delete(ctx, names...)
}

func (d *draft) Create(ctx context.Context, name string) (upload store.Upload, err error) {
	err = d.change(ctx, func(st store.Store) (err error) { upload, err = st.Create(ctx, name); return err })
	return upload, err
}

func (d *draft) Lock(ctx context.Context, name string) (lease store.Lease, err error) {
	err = d.change(ctx, func(st store.Store) (err error) { lease, err = st.Lock(ctx, name); return err })
	return lease, err
}
