package metatable

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/timeline"
)

// keysFootprint is about what a task that reads keys holds, beside what its scans charge.
const keysFootprint = 4 << 20

var keyColumns = arrow.NewSchema([]arrow.Field{
	{Name: "_hoodie_record_key", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "_hoodie_commit_time", Type: arrow.BinaryTypes.String, Nullable: true},
}, nil)

// A keyReader reads the record keys of the data table.
type keyReader struct {
	*Keeper
	rule *fold.Rule
}

func (k *Keeper) newKeyReader(t *timeline.Timeline, avroSchema string) (keyReader, error) {
	s, err := schema.FromAvro(avroSchema)
	if err != nil {
		return keyReader{}, err
	}
	return keyReader{k, fold.NewRule(t.Properties(), s)}, nil
}

// A keyCursor is at one row of a slice, or past the last.
type keyCursor struct {
	rows        array.RecordReader
	keys, times *array.String
	row         int
	done        bool
}

// withKeys reads the keys of a slice's rows. The zero slice has none.
func (r keyReader) withKeys(ctx context.Context, s fileview.Slice, use func(*keyCursor) error) error {
	if len(s.Files()) == 0 {
		return use(&keyCursor{done: true})
	}
	options := scan.Options{Budget: r.Budget, Workers: 1, Rule: r.rule}
	rows, err := scan.New(ctx, r.store(), []fileview.Slice{s}, keyColumns, options)
	if err != nil {
		return err
	}
	defer rows.Release()
	c := &keyCursor{rows: rows}
	c.next()
	return errors.Join(use(c), rows.Err())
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

// changesKeys reports whether a file gives its group other keys than it had.
func changesKeys(w fileview.Written) bool {
	return w.Inserted+w.Deleted > 0 || (w.Replaces == nil && !w.File.IsLog())
}

// A reporter hears what a commit does with a key in one file group.
type reporter func(key string, what byte)

// compareFiles spools the moves of each file that the change writes, and of each group that it replaces.
func (c *Change) compareFiles(ctx context.Context, t *timeline.Timeline) error {
	reader, err := c.newKeyReader(t, c.delta.Schema)
	if err != nil {
		return err
	}
	before, err := c.slicesBefore(ctx, t)
	if err != nil {
		return err
	}
	written := c.delta.Written
	var replaced []fileview.Group
	for _, f := range c.delta.Replaced {
		replaced = append(replaced, f.Group())
	}
	replaced = slices.Compact(replaced) // a slice's files follow each other
	// A write that finds a key in two groups updates one and deletes the other.
	removes := slices.ContainsFunc(written, func(w fileview.Written) bool { return w.Deleted > 0 })
	return c.eachTask(ctx, len(written)+len(replaced), func(ctx context.Context, task int) (err error) {
		staging := new(spill.Staging).Begin(c.moves.spool)
		report := func(key string, what byte) {
			if what != stayed || removes {
				c.moves.add(staging, key, what, task)
			}
		}
		if task >= len(written) {
			err = reader.compare(ctx, before[replaced[task-len(written)]], fileview.Slice{}, report)
		} else if w := written[task]; changesKeys(w) || removes {
			err = reader.movesOf(ctx, before[w.File.Group()], w, report)
		}
		return errors.Join(err, staging.End())
	})
}

// slicesBefore returns what the groups that the change touches held.
func (c *Change) slicesBefore(ctx context.Context, t *timeline.Timeline) (map[fileview.Group]fileview.Slice, error) {
	partitions := []string{}
	for _, w := range c.delta.Written {
		partitions = append(partitions, w.File.Partition)
	}
	for _, f := range c.delta.Replaced {
		partitions = append(partitions, f.Partition)
	}
	slices.Sort(partitions)
	live, err := c.View.Slices(ctx, t, slices.Compact(partitions))
	before := map[fileview.Group]fileview.Slice{}
	for _, s := range live {
		before[s.Group] = s
	}
	return before, err
}

func (r keyReader) movesOf(ctx context.Context, before fileview.Slice, w fileview.Written, report reporter) error {
	if !w.File.IsLog() {
		return r.compare(ctx, before, fileview.Slice{Group: w.File.Group(), Base: &w.File}, report)
	}
	// Weir logs only rows and deletes that win, so the log alone tells.
	log := fileview.Slice{Group: w.File.Group(), Logs: []fileview.File{w.File}}
	entries, err := fold.Open(ctx, r.store(), log, fold.Options{Rule: r.rule, Budget: r.Budget})
	if err != nil {
		return err
	}
	defer entries.Close()
	for i := range entries.Len() {
		switch key := string(entries.Key(i)); {
		case entries.Deleted(i):
			report(key, left)
		case w.Inserted > 0:
			report(key, arrived)
		default:
			report(key, stayed)
		}
	}
	return nil
}

// compare reports how the keys of a group differ in its new slice. Weir leaves the rows of
// a base file in their order, so it reports few. In any other order, a key that stays is
// reported as one that left and arrived, which comes to the same.
func (r keyReader) compare(ctx context.Context, older, newer fileview.Slice, report reporter) error {
	return r.withKeys(ctx, older, func(before *keyCursor) error {
		return r.withKeys(ctx, newer, func(after *keyCursor) error {
			for ; !before.done; before.next() {
				if after.done || before.key() != after.key() {
					report(before.key(), left)
					continue
				}
				if after.commitTime() == newer.Instant() {
					report(after.key(), stayed)
				}
				after.next()
			}
			for ; !after.done; after.next() {
				report(after.key(), arrived)
			}
			return nil
		})
	})
}
