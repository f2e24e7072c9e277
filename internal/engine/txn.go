package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// Txn is one attempt at a write.
type Txn struct {
	table    *Table
	snapshot *Snapshot
	// locked says that the attempt holds the table's lock throughout.
	locked bool
	// shared says that other processes write the files, and token is set in those.
	shared bool
	token  string

	mu         sync.Mutex
	write      *timeline.Write
	refusal    error    // why write, though open, must not go on
	partitions sync.Map // those that this attempt has made sure of
	// creating makes partitions while files are written, until calledOff.
	creating  errgroup.Group
	calledOff atomic.Bool

	// logged has the start of the slice of each group that gets a log.
	logged map[fileview.Group]string
	// shadowed is shared by the attempts of a write.
	shadowed map[fileview.Group]bool

	// ended says that the write committed, or perhaps did: nothing may be deleted.
	ended bool
	// retryIsFutile says that another attempt would meet the same conflict.
	retryIsFutile atomic.Bool
	// mustWait says that it would, until the running compactions have ended.
	mustWait  atomic.Bool
	upkeepDue bool
	followErr error
}

// Snapshot is the table that the attempt starts from.
func (x *Txn) Snapshot() *Snapshot { return x.snapshot }

// Instant is the write's time, once Mark or Commit has been called.
func (x *Txn) Instant() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.write == nil {
		return ""
	}
	return x.write.Time
}

// FollowErr says, once Commit has returned nil, why a follower does not show the commit yet.
func (x *Txn) FollowErr() error { return x.followErr }

// Mark announces files, and returns their names in the order of the targets.
// It is safe for concurrent use.
func (x *Txn) Mark(ctx context.Context, targets []fileview.Target) ([]fileview.File, error) {
	for _, target := range targets {
		if err := x.admit(ctx, target); err != nil {
			return nil, err
		}
	}
	files := make([]fileview.File, len(targets))
	markers := func(instant string) []timeline.Marker {
		markers := make([]timeline.Marker, len(targets))
		for i, target := range targets {
			files[i] = fileview.NewFile(target.Group(), instant, x.token)
			if target.Log {
				files[i] = fileview.NewLog(target.Group(), instant, x.token)
			}
			markers[i] = timeline.Marker{Path: files[i].Path(), Merge: target.Replaces != nil && !target.Log}
		}
		return markers
	}
	began, err := x.begin(ctx, markers)
	if err == nil && !began {
		err = x.write.Mark(ctx, markers(x.write.Time))
	}
	if err != nil {
		return nil, err
	}
	unsure, err := x.unsurePartitions(ctx, targets)
	if err != nil {
		return nil, err
	}
	// A worker has no Commit to wait in, and one partition is not worth the overlap.
	if x.token != "" || len(unsure) <= 1 {
		return files, x.createPartitions(ctx, unsure)
	}
	// The caller's context may end with its files, which is before Commit.
	x.creating.Go(func() error { return x.createPartitions(context.WithoutCancel(ctx), unsure) })
	return files, nil
}

// admit refuses a file that the snapshot already shows to be in vain, and notes a log.
func (x *Txn) admit(ctx context.Context, target fileview.Target) error {
	g := target.Group()
	if target.ID == "" || strings.ContainsAny(target.ID, "_/") {
		return fmt.Errorf("%q cannot be a file id", target.ID)
	}
	if err := x.snapshot.facts.Unplanned(g); err != nil {
		x.retryIsFutile.Store(true)
		return err
	}
	if !target.Log {
		// A worker's snapshot is not the job's, which is checked when it commits.
		if plan := x.snapshot.facts.Compacting[g]; plan != "" && x.token == "" {
			return x.blocked(ctx, plan, timeline.CompactionConflict(plan, g))
		}
		return nil
	}
	if !x.snapshot.Properties().MergeOnRead() {
		return errors.New("a copy-on-write table cannot take a log")
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.logged == nil {
		x.logged = map[fileview.Group]string{}
	}
	x.logged[g] = ""
	if target.Replaces != nil {
		x.logged[g] = target.Replaces.Instant
	}
	return nil
}

// begin opens the instant with its first markers, unless it is open.
func (x *Txn) begin(ctx context.Context, markers func(string) []timeline.Marker) (began bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ended {
		return false, errors.New("the write has already been committed")
	}
	if x.write != nil {
		return false, x.refusal
	}
	x.write, err = x.table.journal.Begin(ctx, x.snapshot.timeline, timeline.Opening{Markers: markers})
	if err != nil {
		return true, err
	}
	x.refusal = x.snapshot.checkClock(x.write.Opened)
	return true, x.refusal
}

// unsurePartitions returns the partitions of new groups that may not exist yet.
func (x *Txn) unsurePartitions(ctx context.Context, targets []fileview.Target) ([]string, error) {
	var unsure []string
	for _, target := range targets {
		if target.Replaces == nil && !target.Log {
			unsure = append(unsure, target.Partition)
		}
	}
	// A worker's snapshot is not the job's.
	if len(unsure) == 0 || x.token != "" {
		return unsure, nil
	}
	files, err := x.snapshot.Files(ctx, unsure)
	hasFiles := map[string]bool{}
	for _, f := range files {
		hasFiles[f.Partition] = true
	}
	return slices.DeleteFunc(unsure, func(partition string) bool { return hasFiles[partition] }), err
}

func (x *Txn) createPartitions(ctx context.Context, partitions []string) error {
	slices.Sort(partitions)
	return fanout.Each(slices.Compact(partitions), func(_ int, partition string) error {
		if _, created := x.partitions.Load(partition); created || x.calledOff.Load() {
			return nil
		}
		err := fileview.CreatePartition(ctx, x.table.store, partition, x.write.Time)
		if err == nil {
			x.partitions.Store(partition, true)
		}
		return err
	})
}
