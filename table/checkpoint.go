package table

import (
	"context"
	"strconv"
)

// Checkpoint makes a write happen exactly once. It is a position in a source,
// stored in the write's commit.
//
// The write is applied if the table's position under Name is From, which is
// empty at first. If it is already To, the write is a replay and changes
// nothing. Any other position gives ErrCheckpointMoved.
//
// With DeleteMissing, To may equal From. The write is then applied if the table
// is at that position, and leaves it there.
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
	state, err := t.ops.Current(ctx)
	if err != nil {
		return "", err
	}
	return state.Checkpoint(name), nil
}
