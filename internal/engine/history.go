package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/upkeep/rollback"
	"github.com/weirlake/weir/internal/upkeep/savepoint"
	"github.com/weirlake/weir/timeline"
)

// Instants returns the active timeline by time, after the archived instants if
// those are asked for. The archive of table version 6 is not read.
func (s *Snapshot) Instants(ctx context.Context, archived bool) (all []timeline.Instant, err error) {
	if archived {
		all, err = s.table.journal.Archived(ctx, s.timeline, "")
	}
	return append(all, s.timeline.Instants()...), err
}

// Commit returns the body of a completed write on the active timeline.
func (s *Snapshot) Commit(ctx context.Context, in timeline.Instant) (*timeline.CommitBody, error) {
	return timeline.ReadBody[timeline.CommitBody](ctx, s.table.journal, s.timeline, in)
}

// AsOf returns the table as the commits up to an instant time left it, or
// ErrGone. It has the schema of then, and no checkpoints.
func (s *Snapshot) AsOf(ctx context.Context, instant string) (*Snapshot, error) {
	instant, err := s.settleMoment(ctx, instant)
	if err != nil {
		return nil, err
	}
	if err := fileview.Intact(ctx, s.table.journal, s.timeline, s.timeline, instant); err != nil {
		return nil, err
	}
	facts, err := s.schemasAt(ctx, instant)
	if err != nil {
		return nil, err
	}
	return &Snapshot{table: s.table, timeline: s.timeline, facts: facts, asOf: instant}, nil
}

// settleMoment returns the instant time to read at. It refuses what is no instant
// time, or one that has left the table's history.
func (s *Snapshot) settleMoment(ctx context.Context, instant string) (string, error) {
	moment, err := timeline.ParseTime(instant, s.timeline.Zone())
	if err != nil {
		return "", err
	}
	// A time that has passed and is no write's was read off a clock, and instants may be ahead of that.
	_, isWrite := s.timeline.Find(timeline.Commit, instant)
	if !isWrite && instant >= s.timeline.Start() && moment.Before(time.Now().Add(clockNoise)) {
		settled, err := s.InstantAt(moment)
		if err != nil {
			return "", err
		}
		if settled != timeline.FormatTime(moment) {
			instant = settled
		}
	}
	undone, err := s.table.journal.Undone(ctx, s.timeline, instant)
	if undone {
		return "", fmt.Errorf("%w: the table was restored to before %s; read all of it again", ErrGone, instant)
	}
	return instant, err
}

// schemasAt returns facts that hold only the schemas of an instant.
func (s *Snapshot) schemasAt(ctx context.Context, instant string) (*timeline.Facts, error) {
	if instant >= s.timeline.Latest() {
		return &timeline.Facts{Schema: s.Schema(), OwnSchema: s.OwnSchema()}, nil
	}
	commits := s.timeline.CommitsWhere(func(commit string) bool { return commit <= instant })
	bodies, err := s.table.journal.ReadCommits(ctx, s.timeline, commits)
	if err != nil {
		return nil, err
	}
	facts := new(timeline.Facts)
	if s.timeline.Ledger().LastCommit <= instant {
		facts.OwnSchema = s.OwnSchema()
	}
	for _, body := range bodies {
		if body.Compacted && facts.Schema != "" { // its schema is that of its end, not of its time
			continue
		}
		facts.Schema = cmp.Or(body.Schema(), facts.Schema)
		if body.ByWeir() {
			facts.OwnSchema = body.Schema()
		}
	}
	if facts.Schema == "" {
		facts.Schema, err = s.table.journal.ArchivedSchema(ctx, s.timeline, instant)
	}
	if facts.Schema == "" && err == nil {
		err = fmt.Errorf("%w: the timeline no longer has the schema of %s", ErrGone, instant)
	}
	facts.OwnSchema = cmp.Or(facts.OwnSchema, facts.Schema)
	return facts, err
}

// Changes picks out the rows that were written since some time.
type Changes struct {
	// Slices are the live slices that can hold such rows.
	Slices []fileview.Slice
	// Rows count if their commit time is later than After or in Also, and not in Except.
	After        string
	Also, Except []string
}

// Includes reports whether a row with this _hoodie_commit_time is a change.
func (c *Changes) Includes(commitTime string) bool {
	if commitTime > c.After {
		return !slices.Contains(c.Except, commitTime)
	}
	return slices.Contains(c.Also, commitTime)
}

// Since returns the changes made by the commits that completed after an instant
// time or, if it is a commit's own time, after that commit. Deleted rows are not
// among them. A reader that polls passes the Position of its last snapshot.
func (s *Snapshot) Since(ctx context.Context, instant string, partitions []string) (*Changes, error) {
	instant, err := s.settleMoment(ctx, instant)
	if err != nil {
		return nil, err
	}
	completions, err := s.completionsFrom(ctx, instant)
	if err != nil {
		return nil, err
	}
	c := &Changes{After: instant}
	cut := cmp.Or(completions[instant], instant)
	for commit, completion := range completions {
		if commit <= instant && completion > cut {
			c.Also = append(c.Also, commit)
		} else if commit > instant && completion <= cut {
			c.Except = append(c.Except, commit)
		}
	}
	// A file is at least as late as the commits of its rows.
	earliest := slices.Min(append(slices.Clone(c.Also), instant+"0"))
	live, err := s.Slices(ctx, partitions)
	c.Slices = slices.DeleteFunc(live, func(s fileview.Slice) bool { return s.LastWritten() < earliest })
	return c, err
}

// completionsFrom returns the completion of every commit that could have overlapped an instant.
func (s *Snapshot) completionsFrom(ctx context.Context, instant string) (map[string]string, error) {
	tl := s.timeline
	completions, err := s.table.journal.Completions(ctx, tl)
	if err != nil {
		return nil, err
	}
	ledger := tl.Ledger()
	afterWeirsArchive := instant >= ledger.Floor && cmp.Or(completions[instant], instant) >= ledger.LastArchived
	onlyWeirArchived := ledger.Floor == tl.Start()
	archiveReadable := tl.Properties().Version != 6
	if !archiveReadable && !afterWeirsArchive {
		return nil, fmt.Errorf("%w: the order of commits up to %s is archived", ErrGone, ledger.LastArchived)
	}
	if !archiveReadable || (afterWeirsArchive && onlyWeirArchived) {
		return completions, nil
	}
	archived, err := s.table.journal.Archived(ctx, tl, "")
	for _, in := range archived {
		if in.Action.Writes() {
			completions[in.Time] = in.Completion
		}
	}
	return completions, err
}

// Position is the time of the commit that completed last. Changes since it are
// exactly those that this snapshot lacks.
func (s *Snapshot) Position(ctx context.Context) (string, error) {
	completions, err := s.table.journal.Completions(ctx, s.timeline)
	last := ""
	for commit, completion := range completions {
		if completion > completions[last] {
			last = commit
		}
	}
	return last, err
}

// Savepoint keeps the files of a commit, "" being the latest, from the cleaner,
// and returns its time. The timeline is not archived past a savepoint.
func (t *Table) Savepoint(ctx context.Context, commit, comment string) (string, error) {
	if err := t.tidy(ctx); err != nil {
		return "", err
	}
	if err := t.Last().checkLogsFrom(commit); err != nil && commit != "" {
		return "", err
	}
	return savepoint.Create(ctx, t.forUpkeep(), commit, comment, t.now())
}

// DeleteSavepoint releases a savepoint.
func (t *Table) DeleteSavepoint(ctx context.Context, commit string) error {
	if err := t.tidy(ctx); err != nil {
		return err
	}
	return savepoint.Delete(ctx, t.forUpkeep(), commit)
}

// Restore takes rows, schema and checkpoints back to a savepoint. It returns
// the times of the writes that it undid.
func (t *Table) Restore(ctx context.Context, commit string) ([]string, error) {
	if err := t.tidy(ctx); err != nil {
		return nil, err
	}
	delta, err := savepoint.Restore(ctx, t.forUpkeep(), commit)
	if len(delta.Undone) > 0 {
		_ = t.follow(ctx, nil, delta) // it is logged, and the restore stands
		t.removeDeadPlans(ctx)
	}
	return delta.Undone, err
}

// removeDeadPlans follows a restore, since Spark would run a compaction plan whose logs are gone.
func (t *Table) removeDeadPlans(ctx context.Context) {
	compacts := func(in timeline.Instant) bool { return in.Action.Compacts() }
	if !slices.ContainsFunc(t.journal.Newest().Pending(timeline.Commit), compacts) {
		return
	}
	if _, err := rollback.Run(ctx, t.forUpkeep()); err != nil {
		t.options.Logger.Warn("a compaction that the restore undid was left for upkeep to roll back", "error", err)
	}
}
