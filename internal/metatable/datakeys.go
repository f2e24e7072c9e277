package metatable

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/timeline"
)

// keysFootprint is about what reading the keys of two base files side by side holds.
const (
	keysFootprint = 16 << 20
	remoteBuffer  = 2 << 20
)

var keyColumns = arrow.NewSchema([]arrow.Field{
	{Name: "_hoodie_record_key", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "_hoodie_commit_time", Type: arrow.BinaryTypes.String, Nullable: true},
}, nil)

// withFooter opens a base file of the data table.
func (k *Keeper) withFooter(ctx context.Context, f fileview.File, use func(*basefile.Reader) error) error {
	source, err := k.store().Open(ctx, f.Path(), f.Size)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // nothing was written
	reader, err := basefile.Open(source, f.Size)
	if err != nil {
		return fmt.Errorf("%s: %w", f.Path(), err)
	}
	return use(reader)
}

// A keyCursor is at one row of a base file, or past the last.
type keyCursor struct {
	rows        array.RecordReader
	keys, times *array.String
	row         int
	done        bool
}

// withKeys reads the keys of a base file. Nil stands for an empty one.
func (k *Keeper) withKeys(ctx context.Context, f *fileview.File, use func(*keyCursor) error) error {
	if f == nil {
		return use(&keyCursor{done: true})
	}
	return k.withFooter(ctx, *f, func(reader *basefile.Reader) error {
		var buffer int64
		if k.store().Traits().Remote {
			buffer = remoteBuffer
		}
		rows, err := reader.Tuned(1, buffer, keyColumns).Rows(ctx, arrowmemory.DefaultAllocator, keyColumns, nil)
		if err != nil {
			return err
		}
		defer rows.Release()
		c := &keyCursor{rows: rows}
		c.next()
		return errors.Join(use(c), rows.Err())
	})
}

func (c *keyCursor) next() {
	c.row++
	for c.keys == nil || c.row >= c.keys.Len() {
		if !c.rows.Next() {
			c.done = true
			return
		}
		batch := c.rows.RecordBatch()
		c.keys, c.times, c.row = batch.Column(0).(*array.String), batch.Column(1).(*array.String), 0
	}
}

// key and commitTime are valid until the next call of next.
func (c *keyCursor) key() string        { return c.keys.Value(c.row) }
func (c *keyCursor) commitTime() string { return c.times.Value(c.row) }

// eachTask runs tasks that read keys, as many at once as there are processors and room.
func (k *Keeper) eachTask(ctx context.Context, tasks int, do func(ctx context.Context, task int) error) error {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(runtime.GOMAXPROCS(0))
	for task := range tasks {
		running.Go(func() error {
			release, err := k.Budget.Reserve(ctx, keysFootprint)
			if err != nil {
				return err
			}
			defer release()
			return do(ctx, task)
		})
	}
	return running.Wait()
}

func changesKeys(w fileview.Written) bool { return w.Replaces == nil || w.Inserted+w.Deleted > 0 }

// compareFiles spools the moves of each file that the change writes or replaces.
func (c *Change) compareFiles(ctx context.Context, _ *timeline.Timeline) error {
	written, replaced := c.delta.Written, c.delta.Replaced
	// A write that finds a key in two groups updates one and deletes the other.
	removes := slices.ContainsFunc(written, func(w fileview.Written) bool { return w.Deleted > 0 })
	return c.eachTask(ctx, len(written)+len(replaced), func(ctx context.Context, task int) error {
		var older, newer *fileview.File
		if task >= len(written) {
			older = &replaced[task-len(written)]
		} else if w := written[task]; changesKeys(w) || removes {
			older, newer = w.Replaces, &w.File
		}
		staging := new(spill.Staging).Begin(c.moves.spool)
		err := c.withKeys(ctx, older, func(before *keyCursor) error {
			return c.withKeys(ctx, newer, func(after *keyCursor) error {
				compareKeys(before, after, c.delta.Instant, func(key string, what byte) {
					if what != stayed || removes {
						c.moves.add(staging, key, what, task)
					}
				})
				return nil
			})
		})
		return errors.Join(err, staging.End())
	})
}

// compareKeys reports how the keys of a file group differ after the commit at a time.
// Weir leaves rows in their order, so it reports few. In any other order, a key
// that stays is reported as one that left and arrived, which comes to the same.
func compareKeys(before, after *keyCursor, time string, report func(key string, what byte)) {
	for ; !before.done; before.next() {
		if after.done || before.key() != after.key() {
			report(before.key(), left)
			continue
		}
		if after.commitTime() == time {
			report(after.key(), stayed)
		}
		after.next()
	}
	for ; !after.done; after.next() {
		report(after.key(), arrived)
	}
}

// eachLiveKey visits the keys of a slice's rows.
func (k *Keeper) eachLiveKey(ctx context.Context, s fileview.Slice, visit func(key string)) error {
	return k.withKeys(ctx, s.Base, func(c *keyCursor) error {
		for ; !c.done; c.next() {
			visit(c.key())
		}
		return nil
	})
}
