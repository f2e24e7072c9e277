package timeline

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
)

// This file reads the archive of table versions 8 and 9. That of version 6 is not read.

// historyFiles returns the archive's live files, newest first.
func (j *Journal) historyFiles(ctx context.Context, t *Timeline) ([]historyFile, error) {
	if t.props.Version == 6 {
		return nil, nil
	}
	m, _, err := j.lastManifest(ctx, t)
	slices.SortFunc(m.Files, func(a, b historyFile) int { return cmp.Compare(b.Name, a.Name) })
	return m.Files, err
}

// Archived returns the archived instants, by time. It may leave out those before from.
func (j *Journal) Archived(ctx context.Context, t *Timeline, from string) ([]Instant, error) {
	type header struct {
		Time       string `parquet:"instantTime,optional"`
		Completion string `parquet:"completionTime,optional"`
		Action     string `parquet:"action,optional"`
	}
	var instants []Instant
	collect := func(row header) error {
		in := Instant{Time: row.Time, Completion: row.Completion, Action: Action(row.Action), State: Completed}
		if _, active := t.Find(family(in.Action), in.Time); !active {
			instants = append(instants, in)
		}
		return nil
	}
	files, err := j.historyFiles(ctx, t)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if _, last, _ := f.parts(); last < from {
			continue
		}
		if err := readHistory(ctx, j, t, f, collect); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(instants, func(a, b Instant) int { return byTime(a, b.Time) })
	return slices.CompactFunc(instants, sameFile), nil
}

func sameFile(a, b Instant) bool { return a.fileName() == b.fileName() }

// readArchivedCommits visits the commits in one file whose times are wanted.
func (j *Journal) readArchivedCommits(
	ctx context.Context, t *Timeline, f historyFile, wanted func(time string) bool, visit func(string, *CommitBody),
) error {
	return readHistory(ctx, j, t, f, func(row historyRow) error {
		if !Action(row.Action).Writes() || !wanted(row.Time) {
			return nil
		}
		body, err := decodeNew[CommitBody](row.Body)
		if err != nil {
			return badArchive("commit "+row.Time, err)
		}
		visit(row.Time, body)
		return nil
	})
}

// ArchivedSchema returns the schema that the archived commits up to a time left, or "" if none set one.
func (j *Journal) ArchivedSchema(ctx context.Context, t *Timeline, time string) (schema string, err error) {
	files, err := j.historyFiles(ctx, t)
	if err != nil {
		return "", err
	}
	setBy := ""
	wanted := func(commit string) bool { return setBy < commit && commit <= time }
	take := func(commit string, body *CommitBody) {
		if body.Schema() != "" {
			schema = body.Schema()
			setBy = commit
		}
	}
	for _, f := range files {
		first, last, _ := f.parts()
		if first > time || last <= setBy {
			continue
		}
		if err := j.readArchivedCommits(ctx, t, f, wanted, take); err != nil {
			return "", err
		}
	}
	return schema, nil
}

// LatestArchived visits the commits that t has archived most recently, in no set
// order, reading at most maxBytes of the archive. It visits all archived commits
// from the time that it returns on, and no others.
func (j *Journal) LatestArchived(
	ctx context.Context, t *Timeline, maxBytes int64, visit func(time string, body *CommitBody),
) (from string, err error) {
	files, err := j.historyFiles(ctx, t)
	if errors.Is(err, fs.ErrNotExist) { // its manifest has just been replaced
		files, err = j.historyFiles(ctx, t)
	}
	if err != nil {
		return "", err
	}
	from = t.start
	count := 0
	for ; count < len(files) && files[count].Size <= maxBytes; count++ {
		maxBytes -= files[count].Size
		first, _, _ := files[count].parts()
		from = min(from, first)
	}
	// The files' ranges can overlap. With a digit more, a time sorts just after itself.
	for _, unread := range files[count:] {
		_, last, _ := unread.parts()
		from = min(max(from, last+"0"), t.start)
	}
	wanted := func(time string) bool { return from <= time && time < t.start && t.Committed(time) }
	for _, f := range files[:count] {
		if err := j.readArchivedCommits(ctx, t, f, wanted, visit); err != nil {
			return "", err
		}
	}
	return from, nil
}
