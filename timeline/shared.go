package timeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/weirlake/weir/store"
)

// A shared write has its files made by other processes, any of which may repeat
// another's work or wake up late. Each attempt at a file has a token of its own,
// and goes: marker, stage, CheckOpen, publish. Whoever ends the write goes: record
// the end, Fence, list, delete. An attempt that passed its check was staged
// before the end, so Fence finds it: it is published by then, or never.
//
// Spark refuses anything but markers in the marker directory, so what a shared
// write needs besides is under jobDir.
const (
	jobDir = weirDir + "/jobs"

	jobName     = "job"
	openName    = "open"
	outcomeName = "outcome"
	ticketsName = "staged"
)

// ErrEnded means that a shared write takes no more files.
var ErrEnded = errors.New("the job has been committed or rolled back")

func jobPath(write, name string) string { return jobDir + "/" + write + "/" + name }

func (w *Write) jobPath(name string) string { return jobPath(w.Time, name) }

// Share stores what other processes need to know, and lets them Join.
func (w *Write) Share(ctx context.Context, job []byte) error {
	if err := w.journal.store.Put(ctx, w.jobPath(jobName), job); err != nil {
		return err
	}
	return w.journal.store.Put(ctx, w.jobPath(openName), nil)
}

// Join returns a shared write for one attempt at some of its files. Only its
// owner commits or aborts it.
func (j *Journal) Join(time string) (*Write, error) {
	if !digits(time) {
		return nil, fmt.Errorf("%q is not the name of a job", time)
	}
	return &Write{Time: time, journal: j}, nil
}

// Job returns what was shared.
func (w *Write) Job(ctx context.Context) ([]byte, error) { return w.whileOpen(ctx, jobName) }

func (w *Write) whileOpen(ctx context.Context, name string) ([]byte, error) {
	data, err := w.journal.store.Get(ctx, w.jobPath(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s", ErrEnded, w.Time)
	}
	return data, err
}

// CheckOpen returns ErrEnded once the write is sealed, or can no longer commit.
func (w *Write) CheckOpen(ctx context.Context) error {
	t, err := w.journal.Load(ctx)
	if err != nil {
		return err
	}
	err = w.alive(ctx, t)
	if errors.Is(err, ErrConflict) {
		return fmt.Errorf("%w: %s", ErrEnded, w.Time)
	}
	if err != nil {
		return err
	}
	_, err = w.whileOpen(ctx, openName)
	return err
}

// Stage starts a file that cannot be published once the write has been fenced.
func (w *Write) Stage(ctx context.Context, name string) (store.Upload, error) {
	return w.journal.store.Stage(ctx, name, w.jobPath(ticketsName), func() error { return w.CheckOpen(ctx) })
}

// Fence calls off the files on their way to a shared write that is no longer
// open. Some may have been published.
func (j *Journal) Fence(ctx context.Context, write string) error {
	return j.store.Revoke(ctx, jobPath(write, ticketsName))
}

// Report stores the outcome of the work for the owner. The first report counts.
func (w *Write) Report(ctx context.Context, outcome []byte) error {
	if err := w.CheckOpen(ctx); err != nil {
		return err
	}
	return w.journal.ensure(ctx, w.jobPath(outcomeName), outcome)
}

// Outcome returns what was reported, or fs.ErrNotExist.
func (w *Write) Outcome(ctx context.Context) ([]byte, error) {
	return w.journal.store.Get(ctx, w.jobPath(outcomeName))
}

// Seal stops the other processes, and takes over their files. Those in keep are
// to be committed. It returns the paths of the others, for Discard to delete.
func (w *Write) Seal(ctx context.Context, keep map[string]bool) (others []string, err error) {
	err = w.journal.store.Delete(ctx, w.jobPath(openName), w.jobPath(jobName), w.jobPath(outcomeName))
	if err != nil {
		return nil, err
	}
	if err := w.journal.Fence(ctx, w.Time); err != nil {
		return nil, err
	}
	dir := markerDir + "/" + w.Time
	markers, err := w.journal.store.Walk(ctx, dir)
	if err != nil {
		return nil, err
	}
	var kept []string
	for _, m := range markers {
		file, isMarker := markedFile(m.Name)
		if keep[file] {
			kept = append(kept, dir+"/"+m.Name)
		} else if isMarker {
			others = append(others, file)
		}
	}
	if len(kept) != len(keep) {
		return nil, fmt.Errorf("%w: write %s has markers for %d of its %d files",
			ErrConflict, w.Time, len(kept), len(keep))
	}
	// The others' markers and the heartbeat stay, and keep upkeep on the watch.
	w.files = others
	w.traces = kept
	if len(others) == 0 {
		w.traces = append(w.traces, heartbeatPath(w.Time))
	}
	return others, nil
}

// Disown makes the commit record that files with this token never count. No
// service promises that Fence stops a request which it has begun to carry out.
func (w *Write) Disown(token string) {
	w.disowned = append(w.disowned, span{From: w.Time + "_" + token})
}

// Abandon stops the heartbeat of a write that a rollback will remove.
func (w *Write) Abandon() { w.stopBeat() }

// Disowned reports whether a token of a committed write was left out of the commit.
func (t *Timeline) Disowned(time, token string) bool {
	return len(t.last.Disowned) > 0 && t.last.Disowned.contains(time+"_"+token)
}

// HasDisowned reports whether any token of a write was.
func (t *Timeline) HasDisowned(time string) bool {
	return slices.ContainsFunc(t.last.Disowned, func(s span) bool { return strings.HasPrefix(s.From, time+"_") })
}
