// Package engine gives snapshots of a table and commits writes to it. It joins
// the timeline, the file view and upkeep, and knows nothing of rows.
package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/metatable"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// Errors that callers tell apart.
var (
	ErrExists        = errors.New("the table already exists")
	ErrNotFound      = errors.New("there is no table")
	ErrUnsupported   = props.ErrUnsupported
	ErrConflict      = timeline.ErrConflict
	ErrCommitUnknown = timeline.ErrCommitUnknown
	ErrGone          = fileview.ErrGone
	ErrMissingFile   = fileview.ErrMissingFile
)

// creatorKey tells a creator its own properties from a rival's equal ones.
const creatorKey = "weir.table.id"

// recentFiles is how many entries of the list of live files a decision's record
// holds. It weighs the size of every record against the writing of runs.
const recentFiles = 64

// Options adjust an open table. The zero value works.
type Options struct {
	// Now replaces the clock for instant times and for the age of commits.
	Now    func() time.Time
	Logger *slog.Logger
	// Retention says what the cleaner keeps. Create stores it; nil is the stored
	// one, or DefaultRetention.
	Retention *Retention
	// ManualUpkeep leaves compaction, rollback, cleaning and archival to explicit calls.
	ManualUpkeep bool
	// Budget and TempDir bound the memory of work on the metadata table. Nil is the default budget.
	Budget  *memory.Budget
	TempDir string
	// Participants and Followers hear of every change. Each sees from the table's
	// properties whether it has anything to do.
	Participants []Participant
	Followers    []Follower
	// Compactor is needed to alter a merge-on-read table, and for its automatic compaction.
	Compactor Compactor

	// recentFiles replaces the constant, so that small tests write runs.
	recentFiles int
}

// Table is an open table. It is safe for concurrent use.
type Table struct {
	store   store.Store
	options Options
	journal *timeline.Journal
	lister  fileview.Lister
	view    *fileview.View
	last    atomic.Pointer[Snapshot]
	// participants are metadata, and those of the options.
	participants []Participant
	metadata     *metatable.Keeper
	// vetted is set once storage has been searched for unsupported features.
	vetted      atomic.Bool
	upkeep      runner
	compactions schedule
}

// New returns the table in s, which need not exist yet. It reads nothing.
func New(s store.Store, o Options) *Table {
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	t := &Table{store: s, options: o}
	t.journal = timeline.NewJournal(s, t.now, o.Logger)
	t.journal.SetGuard(refuseSettings)
	t.lister = fileview.StorageLister{Store: s}
	t.view = fileview.NewView(t.journal, t.lister, cmp.Or(o.recentFiles, recentFiles))
	budget := cmp.Or(o.Budget, memory.Default())
	t.metadata = &metatable.Keeper{
		Journal: t.journal, View: t.view, Budget: budget, TempDir: o.TempDir, Logger: o.Logger,
	}
	t.participants = append([]Participant{metadataParticipant{t.metadata}}, o.Participants...)
	return t
}

func (t *Table) now() time.Time {
	if t.options.Now != nil {
		return t.options.Now()
	}
	return time.Now()
}

// Create is New followed by Table.Create.
func Create(ctx context.Context, s store.Store, p *props.Properties, avroSchema string, o Options) (*Table, error) {
	t := New(s, o)
	if err := t.Create(ctx, p, avroSchema); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// Create makes the table, or returns ErrExists. The table exists as soon as its
// properties do; if the creator dies then, the next writer adds the first commit.
func (t *Table) Create(ctx context.Context, p *props.Properties, avroSchema string) error {
	p = p.Clone()
	p.Set(props.CreateSchemaKey, avroSchema)
	p.Set(creatorKey, rand.Text())
	if keep := t.options.Retention; keep != nil {
		if err := p.SetRetention(*keep); err != nil {
			return err
		}
	}
	if err := createProperties(ctx, t.store, p); err != nil {
		return err
	}
	s, err := t.Snapshot(ctx)
	if err != nil {
		return err
	}
	_, err = t.firstCommit(ctx, s)
	return err
}

func createProperties(ctx context.Context, s store.Store, p *props.Properties) error {
	stored, err := props.Load(ctx, s)
	if errors.Is(err, fs.ErrNotExist) {
		putErr := props.Create(ctx, s, p)
		if putErr == nil {
			return nil
		}
		stored, err = props.Load(ctx, s)
		if err != nil {
			return putErr
		}
	}
	if err == nil && stored.Get(creatorKey) != p.Get(creatorKey) {
		return fmt.Errorf("%w at %s", ErrExists, s.URL())
	}
	return err
}

// firstCommit makes an empty commit if s has none, and returns a snapshot with
// one. Spark takes the files of a failed write that precedes every commit for data.
func (t *Table) firstCommit(ctx context.Context, s *Snapshot) (*Snapshot, error) {
	if s.hasCommit() {
		return s, nil
	}
	err := t.retry(ctx, s, func(ctx context.Context, x *Txn) error {
		if x.snapshot.hasCommit() {
			return nil
		}
		return x.Commit(ctx, Change{Operation: OpInsert})
	})
	if err != nil {
		return nil, err
	}
	return t.Snapshot(ctx)
}

// hasCommit reports whether Spark sees the last commit. It ignores the deltacommits of a
// table that has become copy-on-write.
func (s *Snapshot) hasCommit() bool {
	last, found := s.timeline.Find(timeline.Commit, s.Instant())
	return found && (last.Action != timeline.DeltaCommit || s.Properties().MergeOnRead())
}

// Open opens a table, or returns ErrNotFound.
func Open(ctx context.Context, s store.Store, o Options) (*Table, error) {
	t := New(s, o)
	if _, err := t.Snapshot(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// Last returns the snapshot that was read last, or nil if none was. Later
// commits are not in it, not even this table's own.
func (t *Table) Last() *Snapshot { return t.last.Load() }

// Close waits for upkeep and other background work. It leaves the store open.
func (t *Table) Close() error {
	t.compactions.close()
	t.upkeep.wait()
	t.journal.Wait()
	return nil
}

func (t *Table) load(ctx context.Context) (*timeline.Timeline, error) {
	tl, err := t.journal.Load(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w at %s", ErrNotFound, t.store.URL())
	}
	return tl, err
}
