package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/timeline"
)

// lastCommits is the length of Info.Commits, at most.
const lastCommits = 10

// Info describes a table as of its latest commit.
type Info struct {
	Config Config `json:"config"`
	// Retention is the stored one.
	Retention Retention `json:"retention"`
	Columns   []Column  `json:"columns"`
	// Unwritable says why Weir can only read the table, if that is so.
	Unwritable string `json:"unwritable,omitempty"`
	// Rows, Files and Bytes count live files, not the versions that they replaced.
	Rows  int64 `json:"rows"`
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Logs is how many of the files are logs, and OldestLog when the first of those was
	// written. Engines that read only base files lack changes from then on.
	Logs      int       `json:"logs,omitempty"`
	OldestLog time.Time `json:"oldest_log,omitzero"`
	// Partitions are sorted by path. Without partition fields the one path is "".
	Partitions  []Partition       `json:"partitions,omitempty"`
	Checkpoints map[string]string `json:"checkpoints,omitempty"`
	Savepoints  []string          `json:"savepoints,omitempty"`
	// Commits are the last ten, oldest first.
	Commits []Instant `json:"commits,omitempty"`
}

// Column is a column and its Arrow type.
type Column struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Nullable bool   `json:"nullable"`
}

// Partition is a directory and its live files.
type Partition struct {
	Path  string `json:"path"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
	Files []File `json:"files"`
}

// File is a base file or a log.
type File struct {
	Name string `json:"name"`
	Log  bool   `json:"log,omitempty"`
	// Rows are those of the file's group, with its logs applied. They stand by its first file.
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
}

// Instant is one action on a table's timeline.
type Instant struct {
	// Instant names the action, and spells the Time when it began.
	Instant string    `json:"instant"`
	Time    time.Time `json:"time,omitzero"`
	// Action is Hudi's: commit, deltacommit, replacecommit, clean, rollback, savepoint and so on.
	Action string `json:"action"`
	// State is requested, inflight or completed.
	State    string `json:"state"`
	Archived bool   `json:"archived,omitempty"`

	// The rest is set for a completed write that is not archived. The counts are
	// the writer's, by file: a row that moves is deleted and inserted.
	Operation string `json:"operation,omitempty"`
	Inserted  int64  `json:"inserted,omitempty"`
	Updated   int64  `json:"updated,omitempty"`
	Deleted   int64  `json:"deleted,omitempty"`
	Files     int    `json:"files,omitempty"`
	Bytes     int64  `json:"bytes,omitempty"`
}

// Info describes the table. It reads the footers of files whose rows no commit has
// counted, and the keys of the file groups that have logs.
func (t *Table) Info(ctx context.Context) (*Info, error) {
	snapshot, s, err := t.current(ctx)
	if err != nil {
		return nil, err
	}
	live, err := snapshot.Slices(ctx, nil)
	if err != nil {
		return nil, err
	}
	info := &Info{Config: configOf(snapshot.Properties()), Checkpoints: snapshot.Checkpoints()}
	info.Retention = Retention(snapshot.Properties().Retention())
	for _, f := range s.Arrow().Fields() {
		info.Columns = append(info.Columns, Column{f.Name, fmt.Sprint(f.Type), f.Nullable})
	}
	refusal := snapshot.CheckWritable(ctx)
	if refusal != nil && !errors.Is(refusal, ErrUnsupported) {
		return nil, refusal
	}
	refusal = cmp.Or(refusal, s.Writable())
	if refusal != nil {
		info.Unwritable = refusal.Error()
	}
	rows, err := fanout.Map(live, func(slice fileview.Slice) (int64, error) {
		if len(slice.Logs) > 0 {
			return 0, nil
		}
		return t.countRows(ctx, *slice.Base)
	})
	if err != nil {
		return nil, err
	}
	for i, slice := range live {
		if len(slice.Logs) > 0 { // one at a time, since each takes memory
			rows[i], err = t.countMerged(ctx, snapshot, s, slice)
			if err != nil {
				return nil, err
			}
		}
		info.addSlice(slice, rows[i], snapshot.Properties().Zone())
	}
	return info, info.addHistory(ctx, snapshot)
}

func (info *Info) addSlice(slice fileview.Slice, rows int64, zone *time.Location) {
	for _, f := range slice.Files() {
		info.add(f, rows)
		rows = 0
	}
	for _, log := range slice.Logs {
		info.Logs++
		written, err := timeline.ParseTime(log.Instant, zone)
		if err == nil && (info.OldestLog.IsZero() || written.Before(info.OldestLog)) {
			info.OldestLog = written
		}
	}
}

func (t *Table) countMerged(
	ctx context.Context, snapshot *engine.Snapshot, s *schema.Schema, slice fileview.Slice,
) (count int64, err error) {
	columns, err := schema.Project(s.WithMeta(), []string{schema.RecordKey})
	if err != nil {
		return 0, err
	}
	options := scan.Options{Budget: t.options.Budget, Rule: fold.NewRule(snapshot.Properties(), s)}
	rows, err := scan.New(ctx, t.store, []fileview.Slice{slice}, columns, options)
	if err != nil {
		return 0, err
	}
	defer rows.Release()
	for rows.Next() {
		count += rows.RecordBatch().NumRows()
	}
	return count, rows.Err()
}

func (t *Table) countRows(ctx context.Context, f fileview.File) (int64, error) {
	if f.Rows > 0 {
		return f.Rows, nil
	}
	source, err := t.store.Open(ctx, f.Path(), f.Size)
	if err != nil {
		return 0, err
	}
	defer func() { _ = source.Close() }() // nothing was written
	reader, err := basefile.Open(source, f.Size)
	if err != nil {
		return 0, fmt.Errorf("read %s: %w", f.Path(), err)
	}
	return reader.Footer().NumRows, nil
}

// add takes files in the order of their partitions.
func (info *Info) add(f fileview.File, rows int64) {
	if n := len(info.Partitions); n == 0 || info.Partitions[n-1].Path != f.Partition {
		info.Partitions = append(info.Partitions, Partition{Path: f.Partition})
	}
	p := &info.Partitions[len(info.Partitions)-1]
	p.Files = append(p.Files, File{Name: f.Name, Log: f.IsLog(), Rows: rows, Bytes: f.Size})
	p.Rows += rows
	p.Bytes += f.Size
	info.Files++
	info.Rows += rows
	info.Bytes += f.Size
}

func (info *Info) addHistory(ctx context.Context, snapshot *engine.Snapshot) error {
	active, err := snapshot.Instants(ctx, false)
	if err != nil {
		return err
	}
	var commits []timeline.Instant
	for _, in := range active {
		if isCommit(in) {
			commits = append(commits, in)
		} else if in.Action == timeline.Savepoint && in.State == timeline.Completed {
			info.Savepoints = append(info.Savepoints, in.Time)
		}
	}
	info.Commits, err = describeInstants(ctx, snapshot, commits[max(0, len(commits)-lastCommits):], 0)
	return err
}

func isCommit(in timeline.Instant) bool { return in.Action.Writes() && in.State == timeline.Completed }

// Timeline returns the table's active instants, oldest first, after the archived
// ones if those are asked for. The archive of table version 6 is not read.
func (t *Table) Timeline(ctx context.Context, archived bool) ([]Instant, error) {
	snapshot, _, err := t.current(ctx)
	if err != nil {
		return nil, err
	}
	active, err := snapshot.Instants(ctx, false)
	if err != nil {
		return nil, err
	}
	all, err := snapshot.Instants(ctx, archived)
	if err != nil {
		return nil, err
	}
	return describeInstants(ctx, snapshot, all, len(all)-len(active))
}

// describeInstants takes instants of which the first few are archived.
func describeInstants(
	ctx context.Context, snapshot *engine.Snapshot, instants []timeline.Instant, archived int,
) ([]Instant, error) {
	described := make([]Instant, len(instants))
	return described, fanout.Each(instants, func(i int, in timeline.Instant) error {
		d := &described[i]
		d.Instant = in.Time
		d.Action = string(in.Action)
		d.State = strings.ToLower(in.State.String())
		d.Archived = i < archived
		// Hudi's bootstrap instants are no dates, and get no time.
		d.Time, _ = timeline.ParseTime(in.Time, snapshot.Properties().Zone())
		if d.Archived || !isCommit(in) {
			return nil
		}
		body, err := snapshot.Commit(ctx, in)
		if errors.Is(err, fs.ErrNotExist) {
			d.Archived = true // since the snapshot
			return nil
		}
		if err == nil {
			d.count(body)
		}
		return err
	})
}

func (in *Instant) count(body *timeline.CommitBody) {
	in.Operation = strings.ToLower(body.Operation)
	for _, stats := range body.Written {
		for _, s := range stats {
			in.Inserted += s.Inserted
			in.Updated += s.Updated
			in.Deleted += s.Deleted
			in.Files++
			in.Bytes += s.Size
		}
	}
}
