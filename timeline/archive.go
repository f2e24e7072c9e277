package timeline

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/weirlake/weir/internal/fanout"
)

const (
	// As in Hudi, archival waits for batchCommits more than the keptCommits it leaves.
	keptCommits  = 20
	batchCommits = 10
	// Commits that the cleaner has yet to pass stay active, but no more than
	// this many: a listing of the timeline must fit one page of an object store.
	maxUncleaned = 150
	// maxBatch bounds the memory of one archival.
	maxBatch = 200
)

// ArchiveFloor returns the commit before which the timeline can be archived,
// or "" if archival is not due. It keeps more than retained commits, and all
// from pinned on, unless that is "".
func (t *Timeline) ArchiveFloor(retained int, pinned string) string {
	keep := len(t.commits) - max(keptCommits, retained+1)
	examined, _ := slices.BinarySearchFunc(t.commits, t.last.Examined, byTime)
	floor := min(keep, max(examined, len(t.commits)-maxUncleaned), maxBatch)
	for floor > 0 {
		time := t.commits[floor].Time
		if (pinned == "" || time <= pinned) && t.canArchiveBefore(time) {
			break
		}
		floor--
	}
	if floor < batchCommits {
		return ""
	}
	return t.commits[floor].Time
}

// canArchiveBefore reports whether a commit can be the first on the timeline.
// Nothing before it may be pending, and a restore needs all from its savepoint on.
func (t *Timeline) canArchiveBefore(floor string) bool {
	return t.writes[floor] == Completed && !slices.ContainsFunc(t.instants, func(in Instant) bool {
		return in.Time < floor && (in.State != Completed || in.Action == Savepoint)
	})
}

func (t *Timeline) archivableBefore(floor string) []Instant {
	return t.Select(func(in Instant) bool { return in.Time < floor && in.Action.archivable() })
}

// archivedInstant is an instant with the bytes of its requested and completed files.
type archivedInstant struct {
	Instant
	plan, body []byte
}

// Archive moves the instants before a commit into the archive, and returns how
// many. The decision takes them off the timeline; their files go afterwards.
func (j *Journal) Archive(ctx context.Context, t *Timeline, floor string) (int, error) {
	instants := t.archivableBefore(floor)
	if len(instants) == 0 || floor <= t.commits[0].Time {
		return 0, nil
	}
	// The new manifest builds on the last, which may be only decided.
	t, err := j.Finish(ctx, t)
	if err != nil {
		return 0, err
	}
	rows, err := fanout.Map(instants, func(in Instant) (archivedInstant, error) {
		return j.readArchived(ctx, t, in)
	})
	if err != nil {
		return 0, err
	}
	prepare := j.prepareHistory
	if t.props.Version == 6 {
		prepare = j.prepareLogFile
	}
	publish, err := prepare(ctx, t, rows)
	if err != nil {
		return 0, err
	}
	count := 0
	err = j.Decide(ctx, func(now *Timeline, d *Decision) error {
		same := slices.EqualFunc(now.archivableBefore(floor), instants, sameFile)
		count = 0
		if !same || !now.canArchiveBefore(floor) || now.props.Version != t.props.Version {
			return ErrNothingToDo
		}
		count = len(instants)
		publish(d)
		return j.raiseFloor(ctx, now, &d.Ledger, floor)
	})
	if err == nil {
		t, err = j.Load(ctx)
	}
	if err != nil {
		return 0, err
	}
	return count, j.Sweep(ctx, t)
}

// raiseFloor notes in the ledger what readers of the past need of the instants that go.
func (j *Journal) raiseFloor(ctx context.Context, t *Timeline, ledger *Ledger, floor string) error {
	completions, err := j.Completions(ctx, t)
	if err != nil {
		return err
	}
	for commit, completion := range completions {
		if commit < floor {
			ledger.LastArchived = max(ledger.LastArchived, completion)
		}
	}
	ledger.Cleaned, err = j.CleanedBefore(ctx, t)
	if err != nil {
		return err
	}
	if ledger.Floor < t.start {
		// Another engine may have archived, and its cleans with the rest.
		ledger.Cleaned = max(ledger.Cleaned, t.start)
	}
	ledger.Floor = floor
	return nil
}

func (j *Journal) readArchived(ctx context.Context, t *Timeline, in Instant) (row archivedInstant, err error) {
	row.Instant = in
	row.body, err = j.store.Get(ctx, t.path(in.fileName()))
	if err != nil {
		return row, err
	}
	for _, name := range in.files {
		file, _ := parseInstant(name)
		if file.State == Requested && !file.Action.Plain() && file.Action != Rollback {
			row.plan, err = j.store.Get(ctx, t.path(name))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return row, err
			}
		}
	}
	return row, nil
}
