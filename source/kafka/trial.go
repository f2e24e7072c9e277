package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// The table alone knows which names, keys and partition values it takes. A trial
// asks an empty copy in memory, so that a refusal can be laid to one message.

// trialBudget keeps a trial, which has one chunk at most, from spilling: a full
// disk must not make good messages look bad.
var trialBudget = memory.NewBudget(4 << 30)

// try writes rows, which may be nil, to a copy of the table.
func try(ctx context.Context, l layout, rows arrow.RecordBatch) error {
	options := &table.Options{Store: store.NewMemory(time.Now), Budget: trialBudget, Compression: "none"}
	l.config.Name = "trial"
	t, err := table.Create(ctx, "", l.schema(), l.config, options)
	if err != nil {
		return err
	}
	defer func() { _ = t.Close() }() // the copy is thrown away
	if rows == nil {
		return nil
	}
	reader, err := array.NewRecordReader(rows.Schema(), []arrow.RecordBatch{rows})
	if err != nil {
		return err
	}
	defer reader.Release()
	_, err = t.Upsert(ctx, reader, nil)
	return err
}

// blame looks for rows that made a commit fail. If there are some, the next
// session takes their messages as bad ones.
func (s *session) blame(ctx context.Context, b *batch, failure error) error {
	failure = fmt.Errorf("committing offsets %v to %v of topic %s: %w", s.committed.next(), b.offsets.next(), s.Topic, failure)
	if try(ctx, s.layout, nil) != nil {
		return failure // another writer's table, which Weir would not create
	}
	rows, err := b.read()
	if err != nil {
		return errors.Join(failure, err)
	}
	defer rows.Release()
	found := map[address]error{}
	for i := 0; rows.Next(); i++ {
		s.bisect(ctx, rows.RecordBatch(), 0, rows.RecordBatch().NumRows(), func(row int64, err error) bool {
			found[b.origins[i].of(row)] = fmt.Errorf("the table refuses the row: %w", err)
			return s.dead != nil
		})
	}
	if len(found) == 0 {
		return failure
	}
	// Consumers still read the old map.
	refused := maps.Clone(s.stream.refused)
	forgetPassed(refused, s.committed)
	maps.Copy(refused, found)
	s.stream.refused = refused
	return errRestart
}

// bisect reports each row of [lo, hi) that the table refuses, while report returns true.
func (s *session) bisect(ctx context.Context, rows arrow.RecordBatch, lo, hi int64, report func(int64, error) bool) bool {
	slice := rows.NewSlice(lo, hi)
	err := try(ctx, s.layout, slice)
	slice.Release()
	switch middle := (lo + hi) / 2; {
	case err == nil:
		return true
	case hi-lo == 1:
		return report(lo, err)
	default:
		return s.bisect(ctx, rows, lo, middle, report) && s.bisect(ctx, rows, middle, hi, report)
	}
}
