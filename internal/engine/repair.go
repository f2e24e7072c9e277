package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
)

// Damage is what storage lacks of a table.
type Damage struct {
	fileview.Audit
	// State are the files of Weir's own that are missing or damaged.
	State []fileview.StateFile

	// doomed are the live files of the groups that have lost one.
	doomed []fileview.File
}

// findGroups fills in doomed. A lost log costs the rows of its whole group, and its
// base file is what remains of those.
func (d *Damage) findGroups(ctx context.Context, s *Snapshot) error {
	live, err := s.Slices(ctx, nil)
	byGroup := map[fileview.Group]fileview.Slice{}
	for _, slice := range live {
		byGroup[slice.Group] = slice
	}
	for i := range d.Lost {
		loss := &d.Lost[i]
		slice := byGroup[loss.Group()]
		delete(byGroup, loss.Group()) // its rows count once
		d.doomed = append(d.doomed, slice.Files()...)
		if loss.IsLog() {
			loss.Rows, loss.Older = 0, slice.Base
			if slice.Base != nil {
				loss.Rows = slice.Base.Rows
			}
		}
	}
	return err
}

// Err returns the first finding, or nil.
func (d Damage) Err() error {
	if len(d.State) > 0 {
		return &fileview.MissingError{Path: d.State[0].Path(), Damage: "is missing or damaged"}
	}
	return d.Audit.Err()
}

// CheckFiles lists all of storage, and fails if it differs from what was committed.
func (s *Snapshot) CheckFiles(ctx context.Context) error {
	damage, err := s.damage(ctx)
	if err != nil {
		return err
	}
	return damage.Err()
}

func (s *Snapshot) damage(ctx context.Context) (d Damage, err error) {
	d.Audit, err = s.table.view.Audit(ctx, s.timeline)
	if err == nil && len(d.Lost) > 0 {
		err = d.findGroups(ctx, s)
	}
	state := s.facts.State()
	if err != nil || len(state) == 0 {
		return d, err
	}
	entries, err := s.table.store.List(ctx, path.Dir(state[0].Path()))
	if err != nil {
		return d, err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		sizes[entry.Name] = entry.Size
	}
	lostRuns, err := s.table.view.LostRuns(ctx, s.timeline)
	for _, f := range state {
		size, exists := sizes[f.Name]
		lost := !exists || size != f.Size
		if f.Kind == fileview.RunKind {
			lost = slices.Contains(lostRuns, f.Path())
		}
		if lost {
			d.State = append(d.State, f)
		}
	}
	return d, err
}

// explainMissing looks into an attempt's failure to find a file. It returns an
// error that names a lost file, or nil if the table is whole and the file was
// only cleaned while the writer was slow.
func (t *Table) explainMissing(ctx context.Context, cause error) error {
	if !errors.Is(cause, fs.ErrNotExist) {
		return nil
	}
	s, err := t.Snapshot(ctx)
	if err != nil {
		return nil
	}
	damage, err := s.damage(ctx)
	err = cmp.Or(err, damage.Err())
	switch {
	case !errors.Is(err, ErrMissingFile):
		return nil
	case errors.Is(cause, ErrMissingFile):
		return cause
	case len(damage.Lost) > 1:
		// The first lost file may not be the one that the write needed.
		return fmt.Errorf("%w; %w", cause, err)
	}
	return err
}

// forRepair opens the table a second time, with a view that tolerates damage.
func (t *Table) forRepair() *Table {
	twin := New(t.store, t.options)
	twin.view.ForRepair()
	twin.metadata.Repairing = true
	return twin
}

// Damage finds what Repair would act on. It changes nothing.
func (t *Table) Damage(ctx context.Context) (Damage, error) {
	s, err := t.forRepair().Snapshot(ctx)
	if err != nil {
		return Damage{}, err
	}
	return s.damage(ctx)
}

// Repair makes the table whole again without its lost files. Partition files and
// the list of live files are made anew. A file group that has lost a live file leaves
// the table with all its rows: an older version would bring back deleted rows, and
// could duplicate keys. It does so in a commit, so that every engine agrees.
func (t *Table) Repair(ctx context.Context) (damage Damage, err error) {
	twin := t.forRepair()
	defer func() { err = errors.Join(err, twin.Close()) }()
	err = twin.Write(ctx, nil, func(ctx context.Context, x *Txn) (err error) {
		damage, err = x.snapshot.damage(ctx)
		if err != nil {
			return err
		}
		err = fanout.Each(damage.Unmarked, func(_ int, partition string) error {
			return fileview.CreatePartition(ctx, t.store, partition, x.snapshot.Instant())
		})
		if err != nil || len(damage.Lost)+len(damage.State) == 0 {
			return err
		}
		change := Change{Operation: OpUpsert, Replaced: damage.doomed, State: StateChange{Retired: damage.State}}
		if len(damage.doomed) > 0 {
			change.Operation = OpOverwrite
		}
		return x.Commit(ctx, change)
	})
	return damage, err
}
