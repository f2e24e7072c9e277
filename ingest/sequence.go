package ingest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/weirlake/weir/table"
)

const (
	slotPrefix     = "weir-writer-"
	slots          = 16
	writersPerSlot = 4
)

var errForgotten = errors.New("so many writers have committed since that the table no longer tells")

// sequence numbers the commits of a writer that has no source position, in a
// checkpoint, so that it can learn whether one of them landed.
//
// A table repeats all its checkpoints in every commit, for ever, so a name for each
// writer would pile up. Writers share a few names, the slots. A slot holds the last
// commit of each of its last few writers, the newest first: "5f3a:17 c210:4". Two
// writers that commit to one slot at once conflict, and the loser moves to another.
type sequence struct {
	writer  string
	commits int
	slot    int
	// stored is the slot's value after our last commit, or "" if it must be read.
	stored string
}

func newSequence() *sequence {
	return &sequence{writer: strconv.FormatUint(rand.Uint64(), 36)}
}

// next returns the checkpoint for the writer's next commit.
func (s *sequence) next(ctx context.Context, t *table.Table) (*table.Checkpoint, error) {
	name := slotPrefix + strconv.Itoa(s.slot)
	from := s.stored
	if from == "" {
		var err error
		from, err = t.Checkpoint(ctx, name)
		if err != nil {
			return nil, err
		}
	}
	s.commits++
	return &table.Checkpoint{Name: name, From: from, To: withCommit(from, s.writer, s.commits)}, nil
}

func (s *sequence) committed(c *table.Checkpoint) { s.stored = c.To }

func (s *sequence) changeSlot() {
	s.slot = rand.N(slots)
	s.stored = ""
}

// landed reports whether a commit is in the table, once its slot has moved on.
func (s *sequence) landed(ctx context.Context, t *table.Table, c *table.Checkpoint) (bool, error) {
	now, err := t.Checkpoint(ctx, c.Name)
	if err != nil {
		return false, err
	}
	return slotShows(now, c)
}

// withCommit returns a slot's value after a writer's commit.
func withCommit(slot, writer string, commit int) string {
	others := slices.DeleteFunc(strings.Fields(slot), func(entry string) bool {
		return strings.HasPrefix(entry, writer+":")
	})
	entries := append([]string{fmt.Sprintf("%s:%d", writer, commit)}, others...)
	return strings.Join(entries[:min(len(entries), writersPerSlot)], " ")
}

// slotShows reports whether a commit is part of the history of a slot's value.
func slotShows(slot string, c *table.Checkpoint) (bool, error) {
	entries := strings.Fields(slot)
	if slices.Contains(entries, strings.Fields(c.To)[0]) {
		return true, nil
	}
	// Entries leave oldest first. If none has left, or one older than ours is still
	// there, ours was never there.
	isOlder := func(entry string) bool { return slices.Contains(strings.Fields(c.From), entry) }
	if len(entries) < writersPerSlot || slices.ContainsFunc(entries, isOlder) {
		return false, nil
	}
	return false, errForgotten
}
