package verify

import (
	"cmp"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// checkLogs reads every block of a slice's logs, and holds their rows to the same rules
// as those of a base file. It returns how many they are.
func (a auditor) checkLogs(
	ctx context.Context, slice fileview.Slice, base *basefile.Reader, p *props.Properties,
) (rows int64, err error) {
	if len(slice.Logs) == 0 {
		return 0, nil
	}
	// Without a generator, for a table that Weir can only read, keys and paths are taken as stored.
	generator, _ := keys.NewGenerator(p, a.schema.WithMeta())
	var current fileview.File
	var firstRow int64 // in the current log
	check := func(log fileview.File, batch arrow.RecordBatch) error {
		if log != current {
			current, firstRow = log, 0
		}
		index := &indexCheck{min: []byte(log.Keys.Min), max: []byte(log.Keys.Max)}
		err := checkMeta(log, slice.LastWritten(), batch, firstRow)
		err = cmp.Or(err, index.add(textColumn(batch, schema.RecordKey)))
		if err == nil && generator != nil {
			// Settle's refusal is about writing, and the base file has been held to the generator.
			if settled, refusal := generator.Settle(batch); refusal == nil {
				err = cmp.Or(settled.CheckStored(batch), checkPartition(log, settled, batch, firstRow))
			}
		}
		firstRow += batch.NumRows()
		rows += batch.NumRows()
		return err
	}
	err = fold.Check(ctx, a.store, slice, base, fold.Options{Rule: a.rule, Budget: a.Budget}, check)
	return rows, err
}
