package ops

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/weirlake/weir/internal/engine"
)

// ErrCheckpointMoved means that the table's checkpoint is not the one that the
// write starts from.
var ErrCheckpointMoved = errors.New("the checkpoint has moved")

// errReplayed ends a write whose checkpoint is committed. Callers never see it.
var errReplayed = errors.New("replayed")

// Checkpoint makes a write happen once, by moving a named position with it. Its
// methods take nil for a write without one.
type Checkpoint struct {
	Name, From, To string
	// Numbered means that positions are rising numbers. The write may then start
	// from any number below To.
	Numbered bool
}

// check refuses an incomplete checkpoint. One that does not move is a mistake,
// unless the write may change the table although its source has no new rows.
func (c *Checkpoint) check(mayStay bool) error {
	if c != nil && (c.Name == "" || c.To == "" || (c.To == c.From && !mayStay)) {
		return errors.New("a checkpoint needs a Name, and a To that differs from its From")
	}
	return nil
}

// step returns the move from the table's position. It returns errReplayed if
// that move has been made.
func (c *Checkpoint) step(state State) (*engine.Checkpoint, error) {
	if c == nil {
		return nil, nil
	}
	return c.stepFrom(state.Checkpoint(c.Name))
}

func (c *Checkpoint) stepFrom(stored string) (*engine.Checkpoint, error) {
	from, replayed := c.From, stored == c.To && c.To != c.From
	storedNumber, err := strconv.ParseInt(stored, 10, 64)
	if c.Numbered && err == nil {
		to, _ := strconv.ParseInt(c.To, 10, 64) // a numbered To is a number
		from, replayed = stored, storedNumber >= to
	}
	switch {
	case replayed:
		return nil, errReplayed
	case stored != from:
		return nil, fmt.Errorf("%w: %q is at %q, not %q: resume the source from there",
			ErrCheckpointMoved, c.Name, stored, from)
	}
	return &engine.Checkpoint{Name: c.Name, From: from, To: c.To}, nil
}
