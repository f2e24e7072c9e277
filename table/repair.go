package table

import (
	"context"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
)

// Damage lists the files that a table has lost.
type Damage struct {
	// Files are base files and logs that are missing or have the wrong size. Repair gives
	// up the rows of their file groups.
	Files []LostFile `json:"files,omitempty"`
	// Tombstones are lost files of remembered deletes. Without them, a late change
	// can bring a deleted row back.
	Tombstones []string `json:"tombstones,omitempty"`
	// Rebuildable are lost files that Repair makes anew, at no cost in rows.
	Rebuildable []string `json:"rebuildable,omitempty"`
}

// LostFile is a live base file or log that storage no longer has whole.
type LostFile struct {
	Path string `json:"path"`
	// Rows is 0 if the count is not known.
	Rows int64 `json:"rows"`
	// Older is an earlier version of the file, if one exists. After a Repair it
	// stays until it is cleaned, for those who prefer old rows to none.
	Older string `json:"older,omitempty"`
}

// Damage lists storage, and returns what Repair would act on, or nil if nothing
// is lost. It changes nothing.
func (t *Table) Damage(ctx context.Context) (*Damage, error) {
	return describeDamage(t.engine.Damage(ctx))
}

// Repair accepts the loss of files, after which calls no longer fail with
// ErrMissingFile. The rows of their file groups leave the table, in one commit that
// every engine sees. It returns what was lost, or nil.
func (t *Table) Repair(ctx context.Context) (*Damage, error) {
	return describeDamage(t.engine.Repair(ctx))
}

func describeDamage(found engine.Damage, err error) (*Damage, error) {
	if err != nil || len(found.Lost)+len(found.Unmarked)+len(found.State) == 0 {
		return nil, err
	}
	d := new(Damage)
	for _, loss := range found.Lost {
		lost := LostFile{Path: loss.Path(), Rows: loss.Rows}
		if loss.Older != nil {
			lost.Older = loss.Older.Path()
		}
		d.Files = append(d.Files, lost)
	}
	for _, partition := range found.Unmarked {
		d.Rebuildable = append(d.Rebuildable, fileview.PartitionFile(partition))
	}
	for _, f := range found.State {
		if f.Kind == engine.Tombstones {
			d.Tombstones = append(d.Tombstones, f.Path())
		} else {
			d.Rebuildable = append(d.Rebuildable, f.Path())
		}
	}
	return d, nil
}
