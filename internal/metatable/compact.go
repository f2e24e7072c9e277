package metatable

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/weirlake/weir/internal/hudi/hfile"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/timeline"
)

const (
	// A compaction rewrites whole base files, so it waits for one deltacommit for each
	// bytesPerCommit of them, within these limits. The least is below the pace of upkeep.
	leastCommits   = 8
	mostCommits    = 100
	bytesPerCommit = 4 << 20

	planVersion = 2
)

// A compaction turns slices into base files at its time.
//
// Its plan is a decision, and so is its end. In between it needs no lock: later logs
// land on the new base files, and anyone who finds the plan writes the same ones.
type compaction struct {
	time string
	plan *timeline.CompactionPlan
}

func (c *compaction) covers(g *group) bool {
	return c != nil && slices.ContainsFunc(c.plan.Operations, g.isIn)
}

func (g *group) isIn(op timeline.CompactionOperation) bool {
	return op.Partition == g.index && op.FileID == g.id
}

// pendingCompaction returns the earliest compaction that has not ended, Spark's or Weir's, or nil.
func (k *Keeper) pendingCompaction(ctx context.Context, l *layout) (*compaction, error) {
	i := slices.IndexFunc(l.instants, func(in timeline.Instant) bool { return in.Action == timeline.Compaction })
	if i < 0 {
		return nil, nil
	}
	return k.readPlan(ctx, l, l.instants[i].Time)
}

func (k *Keeper) readPlan(ctx context.Context, l *layout, time string) (*compaction, error) {
	c := &compaction{time: time, plan: new(timeline.CompactionPlan)}
	content, err := k.store().Get(ctx, l.planPath(c.time, timeline.Requested))
	if err != nil {
		return nil, err
	}
	if err := timeline.DecodeBody(content, c.plan); err != nil {
		return nil, unusable("the plan of compaction %s: %w", c.time, err)
	}
	return c, nil
}

func (l *layout) planPath(time string, state timeline.State) string {
	return l.instantPath(timeline.Instant{Time: time, Action: timeline.Compaction, State: state}.FileName())
}

// compactionDue reports whether a new compaction is worth its cost, and safe.
func (l *layout) compactionDue() bool {
	commits := 0
	for _, in := range l.instants {
		switch {
		case in.Action == timeline.DeltaCommit && l.pendingOnData(in.Time):
			// It may yet be rolled back, and a compaction makes its records permanent.
			return false
		case !isCompleted(in) && in.Action != timeline.DeltaCommit && in.Action != timeline.Clean:
			return false
		case in.Action == timeline.Commit:
			commits = 0
		case in.Action == timeline.DeltaCommit && isCompleted(in):
			commits++
		}
	}
	var baseBytes int64
	for _, g := range l.allGroups() {
		if s := l.latest(g); s.base != nil && len(s.logs) > 0 {
			baseBytes += s.base.size
		}
	}
	return commits >= min(max(leastCommits, int(baseBytes/bytesPerCommit)), mostCommits)
}

// schedule plans a compaction of every group that has logs, which archival relies on.
func (k *Keeper) schedule(ctx context.Context) error {
	return k.decide(ctx, func(l *layout, d *timeline.Decision) error {
		plan := &timeline.CompactionPlan{Version: planVersion, Extra: map[string]string{}, Unfinished: []string{}}
		for _, g := range l.allGroups() {
			if s := l.latest(g); len(s.logs) > 0 {
				plan.Operations = append(plan.Operations, s.operation())
			}
		}
		if !l.compactionDue() || len(plan.Operations) == 0 {
			return timeline.ErrNothingToDo
		}
		time, err := l.compactionTime(d)
		if err != nil {
			return err
		}
		content, err := timeline.EncodeBody(plan, l.version())
		d.Create(l.planPath(time, timeline.Requested), content)
		// Should Spark find it inflight, it deletes our base files before it writes its own.
		d.Create(l.planPath(time, timeline.Inflight), nil)
		return err
	})
}

// compactionTime dates a new compaction, or returns ErrNothingToDo if it must wait.
func (l *layout) compactionTime(d *timeline.Decision) (string, error) {
	if l.version() > 6 {
		return d.TimeAfter(l.lastTime())
	}
	// In table version 6 Hudi dates it just after the last deltacommit. It refuses
	// to roll back a write from before a compaction, and so could not write at all.
	const usualDigits = 17
	var last string
	for _, in := range l.instants {
		if in.Action == timeline.DeltaCommit {
			last = in.Time
		}
	}
	pending := l.data.Pending(timeline.Commit)
	if len(last) != usualDigits || (len(pending) > 0 && pending[0].Time <= last) {
		return "", timeline.ErrNothingToDo
	}
	return last + "001", nil
}

// decide makes a decision about the metadata table, unless that has gone.
func (k *Keeper) decide(ctx context.Context, plan func(*layout, *timeline.Decision) error) error {
	return k.Journal.Decide(ctx, func(now *timeline.Timeline, d *timeline.Decision) error {
		if !inForce(now) {
			return timeline.ErrNothingToDo
		}
		l, err := k.list(ctx, now)
		if err != nil {
			return err
		}
		return plan(l, d)
	})
}

func (s slice) operation() timeline.CompactionOperation {
	op := timeline.CompactionOperation{Partition: s.index, FileID: s.id, BaseInstant: s.start()}
	if s.base != nil {
		op.BaseFile = s.base.name
	}
	var logBytes int64
	for _, f := range s.logs {
		op.Logs = append(op.Logs, f.name)
		logBytes += f.size
	}
	op.Metrics = map[string]float64{"TOTAL_LOG_FILES_SIZE": float64(logBytes), "TOTAL_LOG_FILES": float64(len(s.logs))}
	return op
}

// planned returns the slice that an operation names. A log that has gone was rolled back, and never counted.
func (g *group) planned(op timeline.CompactionOperation) (slice, error) {
	s := slice{group: g}
	for _, f := range g.files {
		if f.name == op.BaseFile {
			s.base = &f
		} else if slices.Contains(op.Logs, f.name) {
			s.logs = append(s.logs, f)
		}
	}
	if s.base == nil && op.BaseFile != "" {
		return s, fmt.Errorf("%s: %w", g.path(op.BaseFile), fs.ErrNotExist)
	}
	return s, nil
}

// run writes a compaction's base files, and completes it.
func (k *Keeper) run(ctx context.Context, l *layout, c *compaction) error {
	written := map[string][]timeline.WriteStat{}
	// A group of an index that has been dropped since is left out.
	for _, g := range l.allGroups() {
		i := slices.IndexFunc(c.plan.Operations, g.isIn)
		if i < 0 {
			continue
		}
		s, err := g.planned(c.plan.Operations[i])
		if err != nil {
			return err
		}
		stat, err := k.writeBase(ctx, l, s, c.time)
		if err != nil {
			return err
		}
		written[g.index] = append(written[g.index], stat)
	}
	return k.decide(ctx, func(now *layout, d *timeline.Decision) error {
		return k.endCompaction(ctx, now, d, c, written)
	})
}

func (k *Keeper) endCompaction(
	ctx context.Context, l *layout, d *timeline.Decision, c *compaction, written map[string][]timeline.WriteStat,
) error {
	c, err := k.withdrawDropped(ctx, l, c.time, written)
	if c == nil {
		return cmp.Or(err, timeline.ErrNothingToDo)
	}
	// Two base files at one time fail hudi-rs, so only one attempt's may stay.
	var others, doubled []string
	for _, g := range l.allGroups() {
		own := baseNameAt(g, c.time)
		for _, f := range g.files {
			if !f.isLog() && f.time == c.time && f.name != own {
				others = append(others, g.path(f.name))
				doubled = append(doubled, g.path(own))
			}
		}
		stored := slices.ContainsFunc(g.files, func(f file) bool { return f.name == own })
		if c.covers(g) && !stored && l.pending(c.time) {
			// Spark has begun the plan anew. It is left to Spark, or to the next round.
			return timeline.ErrNothingToDo
		}
	}
	if !l.pending(c.time) {
		if err := k.store().Delete(ctx, doubled...); err != nil {
			return err
		}
		return timeline.ErrNothingToDo
	}
	if err := k.store().Delete(ctx, others...); err != nil {
		return err
	}
	body := &timeline.CommitBody{Written: written, Operation: timeline.OpCompact, Compacted: true}
	completed, content, err := l.completion(d, timeline.Commit, c.time, body)
	d.Create(l.planPath(c.time, timeline.Inflight), nil)
	d.Create(completed, content)
	return err
}

// withdrawDropped deletes the new base files of indexes that were dropped meanwhile, since they
// would cover rebuilt ones. It returns the compaction as it is planned now, or nil if that has gone.
func (k *Keeper) withdrawDropped(
	ctx context.Context, l *layout, time string, written map[string][]timeline.WriteStat,
) (*compaction, error) {
	c, err := k.readPlan(ctx, l, time)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Without its plan, either the whole metadata table is new, or the compaction ended long ago and is archived.
	if rebuilt := builtIndex(l.groups[props.FilesIndex][0].files[0].time); c == nil && !rebuilt {
		return nil, nil
	}
	var dropped []string
	for index, stats := range written {
		if !slices.ContainsFunc(l.groups[index], c.covers) {
			delete(written, index)
			for _, stat := range stats {
				dropped = append(dropped, Dir+"/"+stat.Path)
			}
		}
	}
	if err := k.store().Delete(ctx, dropped...); err != nil {
		return nil, err
	}
	return c, nil
}

func baseNameAt(g *group, time string) string {
	return fmt.Sprintf("%s_%s_%s.hfile", g.id, plainToken, time)
}

// footprint is about the memory that a scan of a slice holds.
func (s slice) footprint() int64 {
	const (
		// Spark's blocks have 1 MiB, and their keys may all be held.
		baseBytes = baseWindow + 4<<20
		// A block of a log holds its window and a block of its HFile, and is seldom under 1 MiB if there are several.
		blockBytes = 2 * logWindow
	)
	bytes := int64(baseBytes)
	for _, f := range s.logs {
		bytes += min(4*f.size, blockBytes*(4+f.size>>20))
	}
	return bytes
}

func (k *Keeper) writeBase(ctx context.Context, l *layout, s slice, time string) (stat timeline.WriteStat, err error) {
	const bufferBytes = 256 << 10
	release, err := k.Budget.Reserve(ctx, s.footprint()+bufferBytes+k.store().Traits().UploadBytes)
	if err != nil {
		return stat, err
	}
	defer release()
	own, err := ownSchemas()
	if err != nil {
		return stat, err
	}
	name := baseNameAt(s.group, time)
	upload, err := k.store().Create(ctx, s.path(name))
	if err != nil {
		return stat, err
	}
	defer upload.Abort()
	stat = timeline.WriteStat{FileID: s.id, Partition: s.index, Path: path.Join(s.index, name), PrevCommit: s.start()}
	buffered := bufio.NewWriterSize(upload, bufferBytes)
	w := hfile.NewWriter(buffered, own.forFiles, hfile.Gzip)
	err = k.read(ctx, l, s, l.counts, func(key []byte, versions []version) error {
		value, err := survivor(s.index, versions)
		if err != nil || value == nil {
			return err
		}
		stat.Rows++
		return w.Add(key, value)
	})
	if err != nil {
		return stat, err
	}
	stat.Size, err = w.Close()
	if err != nil {
		return stat, err
	}
	stat.BytesWritten = stat.Size
	if err := buffered.Flush(); err != nil {
		return stat, err
	}
	return stat, upload.Commit()
}

// survivor returns what a base file keeps of a key, or nil.
func survivor(index string, versions []version) ([]byte, error) {
	if last := versions[len(versions)-1]; index == props.RecordIndex && last.decoder.same {
		return last.value, nil // the later location wins, so there is nothing to decode
	}
	merged, err := mergeVersions(versions)
	if err != nil || merged == nil {
		return nil, err
	}
	return merged.encode()
}
