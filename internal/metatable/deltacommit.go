package metatable

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// inlineBytes bounds the logs that a decision's record holds. Those past it are
// stored before the decision, and count for nothing unless it is made.
const inlineBytes = 512 << 10

// A deltaCommit is the metadata table's part of one change. It has the same time.
type deltaCommit struct {
	layout *layout
	store  store.Store
	time   string
	// compacting is the pending compaction, where the names of logs depend on it.
	compacting *compaction

	// inline holds the files that the decision creates, by path, and room how many more bytes it takes.
	inline map[string][]byte
	room   int
	stats  map[string][]timeline.WriteStat
}

func (k *Keeper) newDeltaCommit(ctx context.Context, l *layout, time string) (c *deltaCommit, err error) {
	c = &deltaCommit{
		layout: l, store: k.store(), time: time,
		inline: map[string][]byte{}, room: inlineBytes, stats: map[string][]timeline.WriteStat{},
	}
	if l.version() == 6 {
		c.compacting, err = k.pendingCompaction(ctx, l)
	}
	return c, err
}

// log writes a log for each group of an index that gets records.
func (c *deltaCommit) log(ctx context.Context, index string, records source) error {
	groups := c.layout.groups[index]
	for i, g := range groups {
		b := &blockWriter{index: index, time: c.time, group: i, groups: len(groups)}
		if err := c.logGroup(ctx, g, b, records); err != nil {
			return err
		}
	}
	return nil
}

func (c *deltaCommit) logGroup(ctx context.Context, g *group, b *blockWriter, records source) error {
	f := c.layout.newLog(g, c.time, c.compacting)
	out := &logOutput{open: func() (store.Upload, error) { return c.store.Create(ctx, g.path(f.name)) }}
	defer out.abort()
	// The list of files is smaller than the commit's body, which the record holds too.
	out.bounded, out.room = g.index != props.FilesIndex, c.room
	b.out = out
	if err := records(b); err != nil || out.size == 0 {
		return err
	}
	c.stats[g.index] = append(c.stats[g.index], timeline.WriteStat{
		FileID: g.id, Partition: g.index, Path: path.Join(g.index, f.name), PrevCommit: f.time,
		Rows: b.records, Updated: b.records, Deleted: b.deletes, Size: out.size, BytesWritten: out.size,
		BaseFile: new(""), LogFiles: []string{f.name}, LogVersion: f.version, LogOffset: new(int64(0)),
	})
	if out.upload != nil {
		return out.upload.Commit()
	}
	c.inline[g.path(f.name)] = out.held
	c.room -= len(out.held)
	return nil
}

// A logOutput holds a log in memory until it outgrows its room, and then uploads it.
type logOutput struct {
	open    func() (store.Upload, error)
	bounded bool
	room    int

	size   int64
	held   []byte
	upload store.Upload
}

func (o *logOutput) Write(p []byte) (int, error) {
	o.size += int64(len(p))
	if o.upload != nil {
		return o.upload.Write(p)
	}
	o.held = append(o.held, p...)
	if !o.bounded || len(o.held) <= max(o.room, 0) {
		return len(p), nil
	}
	upload, err := o.open()
	if err != nil {
		return 0, err
	}
	o.upload = upload
	_, err = upload.Write(o.held)
	o.held = nil
	return len(p), err
}

func (o *logOutput) abort() {
	if o.upload != nil {
		o.upload.Abort()
	}
}

// complete adds the deltacommit to a decision. It replaces an earlier attempt at the same instant.
func (c *deltaCommit) complete(d *timeline.Decision) error {
	l := c.layout
	for _, state := range []timeline.State{timeline.Requested, timeline.Inflight} {
		in := timeline.Instant{Time: c.time, Action: timeline.DeltaCommit, State: state}
		c.inline[l.instantPath(in.FileName())] = nil
	}
	body := &timeline.CommitBody{Written: c.stats, Operation: "UPSERT_PREPPED"}
	completed, content, err := l.completion(d, timeline.DeltaCommit, c.time, body)
	if err != nil {
		return err
	}
	// A late repeat of these steps must not delete what they go on to create.
	ours := append(slices.Collect(maps.Keys(c.inline)), completed)
	for _, stats := range c.stats {
		for _, stat := range stats {
			ours = append(ours, Dir+"/"+stat.Path)
		}
	}
	for _, paths := range l.undo(c.time) {
		paths = slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(ours, path) })
		if len(paths) > 0 {
			d.Delete(paths...)
		}
	}
	d.CreateAll(c.inline)
	d.Create(completed, content)
	return nil
}

// completion returns the path and content of the file that completes an instant.
// Its time follows every compaction's, or its logs would join an old slice.
func (l *layout) completion(
	d *timeline.Decision, action timeline.Action, time string, body *timeline.CommitBody,
) (path string, content []byte, err error) {
	own, err := ownSchemas()
	if err != nil {
		return "", nil, err
	}
	in := timeline.Instant{Time: time, Action: action, State: timeline.Completed}
	completedAt, err := d.TimeAfter(l.lastTime())
	if err != nil {
		return "", nil, err
	}
	if l.version() > 6 {
		in.Completion = completedAt
	}
	body.Extra = map[string]string{timeline.SchemaKey: own.forCommits}
	content, err = timeline.EncodeBody(body, l.version())
	return l.instantPath(in.FileName()), content, err
}

// undo returns the files to delete, in three steps, so that nothing is left of the deltacommit at a time.
// Keeper.identifyLogs comes first.
func (l *layout) undo(time string) [3][]string {
	var completed, logs, pending []string
	if in, found := l.write(time); found && in.Action == timeline.DeltaCommit {
		for _, name := range in.Files() {
			if isCompleted(in) && name == in.FileName() {
				completed = append(completed, l.instantPath(name))
			} else {
				pending = append(pending, l.instantPath(name))
			}
		}
	}
	for _, g := range l.allGroups() {
		for _, f := range g.files {
			if writer, known := l.writtenAt(f); f.isLog() && known && writer == time {
				logs = append(logs, g.path(f.name))
			}
		}
	}
	return [3][]string{completed, logs, pending}
}
