package engine

import "context"

// Locked runs work on the table as it is now, while no writer can commit.
func (t *Table) Locked(ctx context.Context, work func(*Snapshot) error) error {
	unlock, err := t.journal.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	s, err := t.Snapshot(ctx)
	if err != nil {
		return err
	}
	return work(s)
}
