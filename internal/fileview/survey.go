package fileview

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/timeline"
)

// archiveBytes bounds what a survey reads of the archive, and with that its time.
const archiveBytes = 1 << 20

// A survey finds the live files without a list that is up to date. It starts from
// Hudi's own answer, the newest committed file of each group in storage. To that
// it adds what the stored list and the commits say must be there too, so that a
// lost file stays in the answer.
type survey struct {
	live    []entry
	listing Listing
}

// A history is what a stretch of commits did. It runs up to the moment surveyed.
type history struct {
	entries []entry
	// from is the time from which on no commit is left out.
	from string
	// superseded are files that were live at the moment, going by later commits. They have no size.
	superseded []entry
}

// survey looks at some sorted partitions, nil being all, as the commits up to a moment left them.
func (v *View) survey(ctx context.Context, t *timeline.Timeline, moment string, partitions []string) (survey, error) {
	stored, whole, err := v.storedList(ctx, t)
	if err != nil {
		return survey{}, err
	}
	// The list has forgotten the versions that a restore brings back, and those of the past.
	_, follows := t.CommitsAfter(stored.position)
	listSuffices := whole && follows && moment >= t.Latest()
	past, err := v.readHistory(ctx, t, moment, !listSuffices)
	if err != nil {
		return survey{}, err
	}
	saved, err := v.savedAt(ctx, t, moment)
	if err != nil {
		return survey{}, err
	}
	saved = within(saved, partitions)
	remembered, err := v.standing(ctx, t, stored, moment, partitions)
	if err != nil {
		return survey{}, err
	}
	listing, err := v.lister.List(ctx, partitions)
	if err != nil {
		return survey{}, err
	}
	// A listing cannot show what was cleaned while it ran, so the timeline is asked afterwards.
	if err := v.stillIntact(ctx, t, moment); err != nil {
		return survey{}, err
	}

	found, err := v.committed(ctx, t, moment, listing.Files)
	if err != nil {
		return survey{}, err
	}
	if logsNameSlices(t) {
		// A name does not tell whether such a log is committed, or even whole. The commits do.
		found = where(found, func(e entry) bool { return !e.IsLog() || e.Instant < past.from })
	}
	outside, err := v.committed(ctx, t, moment, listing.Outside)
	if err != nil {
		return survey{}, err
	}
	if stored.position.Horizon() < past.from {
		// A commit that is not known may have replaced any group, so one with no file is not lost.
		present := merge(found, outside)
		remembered = where(remembered, func(e entry) bool { return hasGroup(present, e.File) })
	}
	known := merge(remembered, within(past.entries, partitions))
	outside, err = v.inLostPartitions(outside, found, merge(saved, known))
	if err != nil {
		return survey{}, err
	}
	live := merge(merge(within(past.superseded, partitions), merge(found, outside)), known)
	for _, e := range merge(saved, where(live, func(e entry) bool { return e.removed })) {
		if e.removed {
			continue
		}
		// Its size is not known, so it cannot wait in the list for a reader to miss it.
		other, hasOther := find(live, e.File)
		accountedFor := hasOther && (other.removed || other.Instant >= e.Instant)
		if !accountedFor && !v.repairing {
			return survey{}, &MissingError{Path: e.Path()}
		}
	}
	return survey{live: withoutRemovals(merge(saved, live)), listing: listing}, nil
}

// savedAt returns the files that a savepoint at the moment names, if there is one. They have no size.
func (v *View) savedAt(ctx context.Context, t *timeline.Timeline, moment string) ([]entry, error) {
	in, found := t.Find(timeline.Savepoint, moment)
	if !found || in.State != timeline.Completed {
		return nil, nil
	}
	body, err := timeline.ReadBody[timeline.SavepointBody](ctx, v.journal, t, in)
	if errors.Is(err, fs.ErrNotExist) { // deleted since t was read
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var entries []entry
	for partition, files := range body.Partitions {
		for _, name := range files.Files {
			if f, ok := ParseFile(partition, name, 0); ok {
				entries = append(entries, entry{File: f})
			}
		}
	}
	return sortEntries(entries), nil
}

// committed applies Hudi's rule to files in storage. It does not know which groups were replaced.
func (v *View) committed(ctx context.Context, t *timeline.Timeline, moment string, files []File) ([]entry, error) {
	files = slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.Instant > moment || !f.counts(t) })
	err := v.date(ctx, t, files)
	entries := make([]entry, len(files))
	for i, f := range files {
		entries[i] = entry{File: f}
	}
	return sortEntries(entries), err
}

// standing returns the entries of a list that were written by the moment and have not been undone.
func (v *View) standing(
	ctx context.Context, t *timeline.Timeline, l *list, moment string, partitions []string,
) ([]entry, error) {
	entries, err := v.read(ctx, l.runs, l.recent, partitions)
	if err != nil {
		return nil, err
	}
	stands := map[string]bool{}
	for _, e := range entries {
		if _, asked := stands[e.Instant]; asked || e.removed || e.Instant > moment {
			continue
		}
		stands[e.Instant], err = v.journal.Stands(ctx, t, e.Instant)
		if err != nil {
			return nil, err
		}
	}
	return where(entries, func(e entry) bool { return stands[e.Instant] }), nil
}

// readHistory reads the active commits and, if asked to, the latest archived ones.
func (v *View) readHistory(ctx context.Context, t *timeline.Timeline, moment string, archive bool) (history, error) {
	commits := t.Commits()
	bodies, err := readBodies(ctx, v.journal, t, commits)
	if err != nil {
		return history{}, err
	}
	past := history{from: t.Start()}
	for i, body := range bodies {
		if body == nil {
			// With a digit more, a time sorts just after itself.
			past.from = max(past.from, commits[i].Time+"0")
		}
	}
	for i, body := range bodies {
		if body != nil {
			past.add(commits[i], body, moment)
		}
	}
	past.entries = sortEntries(past.entries)
	past.superseded = sortEntries(past.superseded)
	if past.from > t.Start() || !archive {
		return past, nil
	}
	archived, err := v.readArchive(ctx, t, moment)
	return history{
		entries:    merge(archived.entries, past.entries),
		from:       archived.from,
		superseded: merge(archived.superseded, past.superseded),
	}, err
}

// An archiveKey tells whether two surveys would find the same in the archive.
type archiveKey struct{ start, moment string }

// readArchive returns the history of the latest archived commits. It keeps the
// last answer, because a reader of a table without a list surveys for each scan.
func (v *View) readArchive(ctx context.Context, t *timeline.Timeline, moment string) (past history, err error) {
	key := archiveKey{start: t.Start(), moment: min(moment, t.Start())}
	v.mu.Lock()
	kept, keptKey := v.archive, v.archiveKey
	v.mu.Unlock()
	if key == keptKey {
		return kept, nil
	}
	from, err := v.journal.LatestArchived(ctx, t, archiveBytes, func(commit string, body *timeline.CommitBody) {
		past.add(timeline.Instant{Time: commit}, body, moment)
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, timeline.ErrBadArchive) {
		// No row depends on the archive, so the table must stay usable without it.
		return history{from: t.Start()}, nil
	}
	if err != nil {
		return history{}, err
	}
	past = history{entries: sortEntries(past.entries), from: from, superseded: sortEntries(past.superseded)}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.archive = past
	v.archiveKey = key
	return past, nil
}

// readBodies gives nil for a commit that has left the timeline since t was read.
func readBodies(
	ctx context.Context, journal *timeline.Journal, t *timeline.Timeline, commits []timeline.Instant,
) ([]*timeline.CommitBody, error) {
	return fanout.Map(commits, func(in timeline.Instant) (*timeline.CommitBody, error) {
		body, err := timeline.ReadBody[timeline.CommitBody](ctx, journal, t, in)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return body, err
	})
}

func (h *history) add(commit timeline.Instant, body *timeline.CommitBody, moment string) {
	switch {
	case commit.Time > moment:
		for partition, stats := range body.Written {
			for _, stat := range stats {
				if f, ok := ParseFile(partition, path.Base(stat.PrevBaseFile), 0); ok && f.Instant <= moment {
					h.superseded = append(h.superseded, entry{File: f})
				}
			}
		}
	case commit.Time >= h.from:
		h.entries = appendCommit(h.entries, body, commit.Completion)
	default:
		// Commits after it are unknown, and may have replaced what it wrote.
		for g := range body.ReplacedGroups() {
			h.entries = append(h.entries, removal(g))
		}
	}
}

// inLostPartitions picks, from files outside any partition, those whose directory
// has lost its partition file. Such a directory is known as a partition from
// elsewhere. One that is not, and holds no mere copies, leaves the table in doubt.
func (v *View) inLostPartitions(outside, found, known []entry) ([]entry, error) {
	if len(outside) == 0 {
		return nil, nil
	}
	isPartition := map[string]bool{}
	isTableID := map[string]bool{}
	for _, e := range known {
		isPartition[e.Partition] = true
	}
	for _, e := range slices.Concat(found, known) {
		isTableID[e.ID] = true
	}
	var kept []entry
	for _, e := range outside {
		switch {
		case isPartition[e.Partition]:
			kept = append(kept, e)
		case isTableID[e.ID] || !looksWritten(e.File):
		case v.repairing:
			kept = append(kept, e)
		default:
			return nil, &MissingError{Path: PartitionFile(e.Partition)}
		}
	}
	return kept, nil
}

// looksWritten reports whether a file has an instant in its name, and is in no hidden directory.
func looksWritten(f File) bool {
	_, err := timeline.ParseTime(f.Instant, time.UTC)
	return err == nil && !strings.Contains("/"+f.Partition, "/.")
}

// AsOf returns the slices that the commits of t up to a moment leave live. It
// returns ErrGone if some were cleaned, and a MissingError if one is lost.
func (v *View) AsOf(ctx context.Context, t *timeline.Timeline, moment string, partitions []string) ([]Slice, error) {
	s, err := v.survey(ctx, t, moment, distinct(partitions))
	if err != nil {
		return nil, err
	}
	files := liveFiles(s.live)
	for _, f := range files {
		if _, exists := s.listing.Find(f); !exists {
			return nil, &MissingError{Path: f.Path()}
		}
	}
	return slicesAt(t, moment, files), nil
}
