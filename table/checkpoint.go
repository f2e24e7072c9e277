package table

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/weirlake/weir/internal/engine"
)

// Checkpoint makes a write happen exactly once. It is a position in a source,
// stored in the write's commit.
//
// The write is applied if the table's position under Name is From, which is
// empty at first. If it is already To, the write is a replay and changes
// nothing. Any other position gives ErrCheckpointMoved.
type Checkpoint struct {
	Name, From, To string
	numbered       bool
}

// BatchNumber is a checkpoint for a source that numbers its batches in rising
// order. A batch whose number is not above the table's is a replay.
func BatchNumber(name string, n int64) *Checkpoint {
	return &Checkpoint{Name: name, To: strconv.FormatInt(n, 10), numbered: true}
}

// Checkpoint returns the table's position under a name, or "".
func (t *Table) Checkpoint(ctx context.Context, name string) (string, error) {
	snapshot, err := t.engine.Snapshot(ctx)
	if err != nil {
		return "", err
	}
	position, _ := snapshot.Checkpoint(name)
	return position, nil
}

// errReplayed ends a write whose checkpoint is committed. Callers never see it.
var errReplayed = errors.New("replayed")

// advance returns the step from the snapshot's position; nil without a checkpoint.
func (c *Checkpoint) advance(snapshot *engine.Snapshot) (*engine.Checkpoint, error) {
	if c == nil {
		return nil, nil
	}
	if c.Name == "" || c.To == "" || c.To == c.From {
		return nil, errors.New("a checkpoint needs a Name, and a To that differs from its From")
	}
	stored, _ := snapshot.Checkpoint(c.Name)
	from, replayed := c.From, stored == c.To
	if at, err := strconv.ParseInt(stored, 10, 64); c.numbered && err == nil {
		to, _ := strconv.ParseInt(c.To, 10, 64)
		from, replayed = stored, at >= to
	}
	switch {
	case replayed:
		return nil, errReplayed
	case stored != from:
		return nil, fmt.Errorf("%w: %q is at %q, not %q: resume the source from there", ErrCheckpointMoved, c.Name, stored, from)
	}
	return &engine.Checkpoint{Name: c.Name, From: from, To: c.To}, nil
}
