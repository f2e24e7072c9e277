package fileview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/weirlake/weir/timeline"
)

// ErrMissingFile means that a file of the table is not in storage, or is damaged.
var ErrMissingFile = errors.New("a file of the table is missing")

// MissingError names such a file. It matches ErrMissingFile and fs.ErrNotExist.
type MissingError struct {
	Path string
	// Damage says what is wrong with a file that exists.
	Damage string
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("%s belongs to the table but %s: put it back from a copy, or run `weir repair`",
		e.Path, cmp.Or(e.Damage, "is missing"))
}

// Is implements errors.Is.
func (e *MissingError) Is(target error) bool {
	return target == ErrMissingFile || target == fs.ErrNotExist
}

// Blame names the file in an error from reading it.
func (f File) Blame(err error) error {
	var named *MissingError
	switch {
	case err == nil || errors.As(err, &named):
		return err
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w (or it was cleaned during this read: then read again)", &MissingError{Path: f.Path()})
	}
	return fmt.Errorf("read %s: %w", f.Path(), err)
}

// Audit is how storage differs from the list of live files.
type Audit struct {
	Lost []Loss
	// Unmarked are the partitions that have live files and no partition file.
	Unmarked []string
	// Foreign are files that other engines would read, and no commit accounts for.
	Foreign []File
}

// Loss is a live file that is missing or has another size.
type Loss struct {
	File
	Cause *MissingError
	// Older is the newest earlier version of the group in storage, if there is one.
	Older *File
}

// Audit lists all of storage, and compares it with the live files of t.
func (v *View) Audit(ctx context.Context, t *timeline.Timeline) (Audit, error) {
	var audit Audit
	if t.Latest() == "" {
		return audit, nil
	}
	live, err := v.live(ctx, t, nil)
	if err != nil {
		return audit, err
	}
	replaced, err := Replaced(ctx, v.journal, t)
	if err != nil {
		return audit, err
	}
	listing, err := v.lister.List(ctx, nil)
	if err != nil {
		return audit, err
	}
	seenByHudi, err := v.committed(ctx, t, t.Latest(), listing.Files)
	if err != nil {
		return audit, err
	}
	listed := make([]entry, len(live))
	for i, f := range live {
		audit.check(f, listing, seenByHudi)
		listed[i] = entry{File: f}
	}
	audit.Unmarked = slices.Compact(audit.Unmarked)
	// What is left of both together, and is not listed, is read by Hudi alone.
	for _, e := range merge(seenByHudi, listed) {
		if e.IsLog() && logsNameSlices(t) {
			continue // failed writes leave their logs behind
		}
		own, isListed := find(listed, e.File)
		if replaced[e.Group()] == "" && (!isListed || own.Instant < e.Instant) {
			audit.Foreign = append(audit.Foreign, e.File)
		}
	}
	return audit, v.stillIntact(ctx, t, t.Latest())
}

func (a *Audit) check(f File, listing Listing, seenByHudi []entry) {
	stored, exists := listing.Find(f)
	if exists && stored.Size == f.Size {
		if _, outside := slices.BinarySearchFunc(listing.Outside, f, Compare); outside {
			a.Unmarked = append(a.Unmarked, f.Partition)
		}
		return
	}
	loss := Loss{File: f, Cause: &MissingError{Path: f.Path()}}
	if exists {
		loss.Cause.Damage = fmt.Sprintf("has %d bytes where %d were committed", stored.Size, f.Size)
	}
	if older, found := find(seenByHudi, f); found && older.Instant < f.Instant {
		loss.Older = &older.File
	}
	a.Lost = append(a.Lost, loss)
}

// Err returns the first finding, or nil.
func (a Audit) Err() error {
	switch {
	case len(a.Lost) > 0:
		return a.Lost[0].Cause
	case len(a.Unmarked) > 0:
		return &MissingError{Path: PartitionFile(a.Unmarked[0])}
	case len(a.Foreign) > 0:
		return fmt.Errorf("other engines would read %s, which no commit of the table wrote: move it away",
			a.Foreign[0].Path())
	}
	return nil
}

// LostRuns returns the paths of the stored list's runs that are missing or damaged.
func (v *View) LostRuns(ctx context.Context, t *timeline.Timeline) (lost []string, err error) {
	text := t.Ledger().LiveFiles
	if text == nil {
		return nil, nil
	}
	l, err := v.decode(text)
	if err != nil {
		return nil, err
	}
	for _, known := range l.runs {
		// What the view has in memory says nothing of storage.
		fresh := &run{runInfo: known.runInfo}
		_, err := fresh.read(ctx, v.journal.Store(), nil)
		if errors.Is(err, ErrMissingFile) {
			lost = append(lost, known.Path)
		} else if err != nil {
			return nil, err
		}
	}
	return lost, nil
}
