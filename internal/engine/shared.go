package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep/rollback"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// ErrEnded means that a shared write takes no more files.
var ErrEnded = timeline.ErrEnded

// Share opens the write to other processes, which Join it by its Instant and get
// job. A shared write that loses a race is not tried again.
func (x *Txn) Share(ctx context.Context, job []byte) error {
	// The job writes base files, which cannot go beside a compaction.
	if err := x.snapshot.checkNotCompacting(); err != nil {
		x.mustWait.Store(true)
		return err
	}
	if _, err := x.begin(ctx, nil); err != nil {
		return err
	}
	x.shared = true
	return x.write.Share(ctx, job)
}

// Outcome returns what the other processes reported, or fs.ErrNotExist.
func (x *Txn) Outcome(ctx context.Context) ([]byte, error) { return x.write.Outcome(ctx) }

// seal ends the work of other processes, and disowns what is not to be committed.
func (x *Txn) seal(ctx context.Context, keep map[string]bool) error {
	others, err := x.write.Seal(ctx, keep)
	for _, name := range others {
		if f, ok := fileview.ParseFile("", path.Base(name), 0); ok {
			x.write.Disown(f.Token())
		}
	}
	return err
}

// abort removes a write that did not commit.
func (x *Txn) abort(ctx context.Context) error {
	if !x.shared {
		return x.write.Abort(ctx)
	}
	ctx = context.WithoutCancel(ctx)
	files, sealErr := x.write.Seal(ctx, nil)
	sealErr = errors.Join(sealErr, rollback.Orphans(ctx, x.table.forUpkeep(), x.write.Time))
	if sealErr == nil && len(files) == 0 {
		return x.write.Abort(ctx)
	}
	// Its workers may still be alive, which is the case that a rollback allows for.
	x.write.Abandon()
	return errors.Join(sealErr, rollback.Write(ctx, x.table.forUpkeep(), x.write.Time), x.write.Discard(ctx, nil))
}

// Joined is another process's shared write.
type Joined struct {
	*timeline.Write
	table *Table
}

// Join finds a shared write by its instant.
func (t *Table) Join(instant string) (*Joined, error) {
	w, err := t.journal.Join(instant)
	return &Joined{w, t}, err
}

// Attempt runs one attempt at a task. do marks its files with the Txn, and
// writes them to the store. They count only if Attempt returns nil.
func (j *Joined) Attempt(ctx context.Context, task int, do func(*Txn, store.Store) error) error {
	w, err := j.table.journal.Join(j.Time)
	if err != nil {
		return err
	}
	// Hudi's tokens are three numbers.
	token := fmt.Sprintf("%d-%d-%d", task, rand.Int32(), rand.Int32())
	err = do(&Txn{table: j.table, snapshot: j.table.Last(), write: w, token: token}, fenced{j.table.store, w})
	// Another engine's rollback calls no upload off, and each store has its own way
	// to fail one that was.
	if ended := w.CheckOpen(ctx); err == nil || errors.Is(ended, ErrEnded) {
		err = ended
	}
	if err == nil {
		return nil
	}
	return errors.Join(err, w.Discard(context.WithoutCancel(ctx), nil))
}

// fenced is a store whose uploads are published only while a write is open.
type fenced struct {
	store.Store
	write *timeline.Write
}

func (s fenced) Create(ctx context.Context, name string) (store.Upload, error) {
	return s.write.Stage(ctx, name)
}
