package sqlsource

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/table"
)

// WriteOptions returns the options for the upsert of the streams: the checkpoint,
// and what Options.DeleteMissing needs. Call it once for each call of Streams.
func (s *Source) WriteOptions(ctx context.Context) *table.WriteOptions {
	options := &table.WriteOptions{Checkpoint: s.Checkpoint(), DeleteMissing: s.options.DeleteMissing}
	if s.identifying == nil {
		return options
	}
	// The checkpoint goes along even if no row has changed. Otherwise a slow run
	// could delete the rows that a later one has brought, and no run would bring
	// them again.
	options.Checkpoint = s.checkpoint
	if s.rows == 0 && s.standsStill {
		options.Checkpoint = &table.Checkpoint{Name: s.checkpoint.Name, From: s.checkpoint.From, To: s.checkpoint.From}
	}
	keys := s.newStream(schemaOf(s.identifying), func(emit emitFunc) error {
		return s.read(ctx, everyRow, newBatch(s.identifying), emit)
	})
	options.Unchanged = []array.RecordReader{keys}
	return options
}

// findIdentifying chooses the columns by which the target knows a row: its key,
// and its partition if keys are unique only there.
func (s *Source) findIdentifying(target *table.Table) error {
	cfg := target.Config()
	stored := cfg.Key
	if cfg.KeysPerPartition {
		for _, partition := range cfg.PartitionBy {
			if _, inside, isPeriod := strings.Cut(partition, "("); isPeriod { // such as day(at)
				partition = strings.TrimSuffix(inside, ")")
			}
			if !slices.Contains(stored, partition) {
				stored = append(stored, partition)
			}
		}
	}
	var err error
	s.identifying, err = fieldsBy(s.fieldsFor(target), stored)
	return err
}

// wasRefilled reports whether the source has gained rows below the last run's window.
//
// A run that falls between a source's emptying and its reload deletes rows, which
// then come back with their old watermarks. Only reading every row restores them.
func (s *Source) wasRefilled(ctx context.Context, last, now position) (refilled bool, err error) {
	if last.Below == nil {
		return false, nil
	}
	below := now.Below
	if below == nil || now.Low != last.Low {
		below, err = s.countBelow(ctx, last.Low)
	}
	return err == nil && *below > *last.Below, err
}

func (s *Source) countBelow(ctx context.Context, watermark any) (*int64, error) {
	rows := s.compare(everyRow, s.watermark.name, "<", watermark)
	count := new(int64)
	err := s.conn.QueryRowContext(ctx, s.selecting("count(*)", rows), rows.args...).Scan(count)
	return count, err
}
