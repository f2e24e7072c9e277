package fold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
)

const (
	// A block is read so many bytes at a time.
	localBuffer  = 256 << 10
	remoteBuffer = 4 << 20
)

// Options of a fold.
type Options struct {
	Rule *Rule
	// Budget is charged for what the fold holds. It is never waited for.
	Budget *memory.Budget
	// Keep, unless nil, tells the keys that matter. Others may be left out.
	Keep func(key []byte) bool
}

// logs are the open logs of a slice.
type logs struct {
	Options
	sources []store.File
	// blocks are those that count, in the order in which they apply.
	blocks  []*block
	buffer  int
	charged int64
}

// block is a block of rows or of deletes. A base file can stand in for a Parquet block.
type block struct {
	logfile.Block
	file    fileview.File
	rows    *logfile.RowSchema // of an Avro block or a partial one
	parquet *basefile.Reader
	// lacks is nil unless the block is partial. It then has a bit for each column of the table.
	lacks ordering.Mask
}

func (b *block) partial() bool { return b.lacks != nil }

func openLogs(ctx context.Context, st store.Store, slice fileview.Slice, o Options) (*logs, error) {
	if o.Rule == nil {
		return nil, fmt.Errorf("%s cannot be read without the table's rule for merging", slice.Logs[0].Path())
	}
	l := &logs{Options: o, sources: make([]store.File, len(slice.Logs)), buffer: localBuffer}
	// Small remote logs are fetched whole, which takes one request for each.
	whole := make([]bool, len(slice.Logs))
	if st.Traits().Remote {
		l.buffer = remoteBuffer
		for i, log := range slice.Logs {
			whole[i] = l.charged+log.Size <= allowance(o.Budget) && o.Budget.TryHold(memory.Index, log.Size)
			if whole[i] {
				l.charged += log.Size
			}
		}
	}
	blocks := make([][]*block, len(slice.Logs))
	err := fanout.Each(slice.Logs, func(i int, log fileview.File) (err error) {
		l.sources[i], err = st.Open(ctx, log.Path(), log.Size)
		if err == nil && whole[i] {
			_, err = l.sources[i].Load(store.Range{Length: log.Size})
		}
		if err == nil {
			blocks[i], err = readBlocks(l.sources[i], log)
		}
		return log.Blame(err)
	})
	if err == nil {
		l.blocks = withCompactions(standing(slices.Concat(blocks...), slice.Counts))
		err = l.describeBlocks()
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// allowance is the memory that one fold should keep to.
func allowance(budget *memory.Budget) int64 { return max(budget.Total()/16, 1<<20) }

// Footprint is the most memory that Resolve takes for a slice's keys. A caller that
// resolves several slices at once charges it for each.
func Footprint(slice fileview.Slice, budget *memory.Budget) (bytes int64) {
	for _, log := range slice.Logs {
		bytes += log.Size
	}
	return min(bytes, allowance(budget))
}

func (l *logs) charge(bytes int64) {
	l.Budget.Hold(memory.Index, bytes)
	l.charged += bytes
}

// Close gives back the files and the memory. It may be called again.
func (l *logs) Close() {
	for _, source := range l.sources {
		if source != nil {
			_ = source.Close() // nothing was written
		}
	}
	l.sources = nil
	l.charge(-l.charged)
}

func readBlocks(source store.File, log fileview.File) ([]*block, error) {
	found, err := logfile.ReadBlocks(source, log.Size)
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%w: it is empty", logfile.ErrDamaged)
	}
	blocks := make([]*block, len(found))
	for i, b := range found {
		blocks[i] = &block{Block: b, file: log}
	}
	return blocks, err
}

// standing drops the blocks of writes that do not count, or that a later command rolls back.
func standing(blocks []*block, counts func(instant string) bool) (kept []*block) {
	for _, b := range blocks {
		switch {
		case b.Type == logfile.CommandBlock:
			kept = slices.DeleteFunc(kept, func(earlier *block) bool {
				return earlier.Header[logfile.InstantTime] == b.Header[logfile.TargetInstantTime]
			})
		case counts == nil || counts(b.Header[logfile.InstantTime]):
			kept = append(kept, b)
		}
	}
	return kept
}

// withCompactions puts the blocks of each log compaction where the last of those
// that it replaces stood.
func withCompactions(blocks []*block) []*block {
	replacedBy := map[string]string{}
	compacted := map[string][]*block{}
	for _, b := range slices.Backward(blocks) {
		instant, replaced := b.Header[logfile.InstantTime], b.Header[logfile.CompactedTimes]
		if replaced == "" {
			continue
		}
		compacted[instant] = slices.Insert(compacted[instant], 0, b)
		if later, isReplaced := replacedBy[instant]; isReplaced {
			instant = later
		}
		for original := range strings.SplitSeq(replaced, ",") {
			replacedBy[original] = instant
		}
	}
	var applied []*block // last first
	for _, b := range slices.Backward(blocks) {
		by, isReplaced := replacedBy[b.Header[logfile.InstantTime]]
		switch {
		case b.Header[logfile.CompactedTimes] != "":
		case isReplaced:
			slices.Reverse(compacted[by])
			applied = append(applied, compacted[by]...)
			delete(compacted, by)
		default:
			applied = append(applied, b)
		}
	}
	slices.Reverse(applied)
	return applied
}

func (l *logs) describeBlocks() error {
	for _, b := range l.blocks {
		if err := l.describe(b); err != nil {
			return b.file.Blame(err)
		}
	}
	return nil
}

// describe fills in what a block's header says of its rows.
func (l *logs) describe(b *block) (err error) {
	for key := range b.Header {
		if key > logfile.LastKey {
			return fmt.Errorf("%w: a block with the unknown header %d", props.ErrUnsupported, key)
		}
	}
	switch b.Type {
	case logfile.DeleteBlock:
		return nil
	case logfile.AvroBlock:
	case logfile.ParquetBlock:
		b.parquet, err = basefile.Open(b.Content, b.Content.Size())
	default:
		err = fmt.Errorf("%w: a block of type %d", props.ErrUnsupported, b.Type)
	}
	partial := b.Header[logfile.IsPartial] == "true"
	if err == nil && (partial || b.parquet == nil) {
		b.rows, err = l.Rule.rowSchema(b.Header[logfile.Schema])
	}
	if err != nil || !partial {
		return err
	}
	b.lacks = make(ordering.Mask, ordering.MaskBytes(l.Rule.table.NumFields()))
	for i, column := range l.Rule.table.Fields() {
		if !b.rows.Has(column.Name) {
			b.lacks.Keep(i)
		}
	}
	return nil
}

// Partial reports whether any block has only some of the table's columns.
func (l *logs) Partial() bool { return slices.ContainsFunc(l.blocks, (*block).partial) }
