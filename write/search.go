package write

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
)

// Past smallFooterBytes a footer is mostly its bloom filter, which a write of
// many keys has no use for and so does not keep.
const smallFooterBytes = 256 << 10

// fileSearch searches one file.
type fileSearch struct {
	*Located
	probe  *probe
	stored *spill.Spool
	file   *oldFile
	open   *openFile
	// learned are the fingerprints of the row groups that this search reads whole.
	learned fingerprints
}

// footprint is an estimate from the file's size, as its footer is still unread.
func (s *fileSearch) footprint() int64 {
	bytes := 4 * tailBytes(s.file.Size)
	if s.Store.Traits().Remote {
		bytes += min(s.file.Size, s.RowGroupBytes/2)
	}
	return bytes
}

func (s *fileSearch) run(ctx context.Context) (err error) {
	if s.open, err = s.Writer.open(s.cacheLife, s.file.File); err != nil {
		return err
	}
	s.file.describe(s.open, s.layout)
	if s.open.hasTail && (s.probe.listed != nil || s.file.metadataBytes <= smallFooterBytes) {
		s.Known.put(s.file.File, s.open.File, nil)
	}
	if err := s.checkSpelling(ctx); err != nil {
		return err
	}
	groups := s.candidates()
	// What an object store sends is kept for Merge, if the budget has room.
	ranges, bytes := s.keyRanges(groups)
	bytes += tailBytes(s.file.Size) + 3*s.file.metadataBytes
	if tail := tailOf(s.file.File); tail.Offset == 0 {
		ranges = []encode.Range{tail}
	}
	remote := s.Store.Traits().Remote
	if mayMerge := len(groups) > 0 || s.open.hasTail && s.isSmall(s.file); remote && mayMerge && s.Budget.TryHold(memory.Index, bytes) {
		s.file.cached, s.file.cachedBytes = s.open, bytes
		if _, err := s.open.load(ranges...); err != nil {
			return err
		}
	} else {
		defer s.open.close()
	}

	parallel := s.Queue.Workers()
	if remote && s.file.cached == nil || s.file.decoded && s.Budget.Total() < 8*plainReadBytes*int64(parallel) {
		parallel = 1
	}
	if s.mayLearn(groups) {
		s.learned = append(make(fingerprints, 0, len(s.file.groups)), s.open.prints...)[:len(s.file.groups)]
	}
	err = forEach(ctx, len(groups), parallel, func(ctx context.Context, i int) error { return s.searchGroup(ctx, groups[i]) })
	if err == nil && s.learned != nil {
		s.open.prints = s.learned
		s.Known.put(s.file.File, s.open.File, s.learned)
	}
	return err
}

// candidates returns the row groups that may hold a key of the input.
func (s *fileSearch) candidates() (groups []int) {
	mayBeIn := sync.OnceValue(func() bool { return s.probe.mayBeIn(s.open.File) })
	for i := range s.file.groups {
		b, prints := s.open.Bounds(i, recordKeyColumn), s.open.prints.of(i)
		switch {
		case b.Min != nil && !s.probe.mayMeet(b):
		case prints != nil && s.probe.mayHaveAny(prints, s.scope(s.file.partition)), prints == nil && mayBeIn():
			groups = append(groups, i)
		}
	}
	return groups
}

// checkSpelling refuses another writer's file whose keys are not spelled as
// ours, where Hudi's releases disagree: its rows would not be found, and an
// update would add a second one.
func (s *fileSearch) checkSpelling(ctx context.Context) error {
	if _, checked := s.SpelledAlike.Load(s.file.Path()); checked || s.open.Ours() || !s.layout.sampled {
		return nil
	}
	batches, err := s.open.rows(ctx, s.Allocator, s.layout.fieldsOf(append(s.leaves()[:1], s.layout.keyLeaves...)), nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	return s.lane.Do(ctx, urgent, func(*cpu.Worker) error {
		for batches.Next() {
			if err := s.layout.Keys.CheckStored(batches.RecordBatch()); err != nil {
				return fmt.Errorf("%w: its keys are spelled in two ways, so overwrite it with its own rows: %w", props.ErrUnsupported, err)
			}
		}
		if batches.Err() == nil {
			s.SpelledAlike.Store(s.file.Path(), true)
		}
		return batches.Err()
	})
}

func (s *fileSearch) leaves() []*encode.Leaf {
	if !s.probe.ordered {
		return []*encode.Leaf{s.layout.recordKey()}
	}
	return append([]*encode.Leaf{s.layout.recordKey()}, s.layout.orderingLeaves...)
}

func (s *fileSearch) keyRanges(groups []int) (ranges []encode.Range, bytes int64) {
	for _, field := range s.layout.fieldsOf(s.leaves()).Fields() {
		for _, group := range groups {
			ranges = append(ranges, s.open.FieldRanges(group, field.Name)...)
		}
	}
	for _, r := range ranges {
		bytes += r.Length
	}
	return ranges, bytes
}

func (s *fileSearch) searchGroup(ctx context.Context, group int) error {
	ranges, _ := s.keyRanges([]int{group})
	unload, err := s.open.load(ranges...)
	if err != nil {
		return err
	}
	defer unload()
	firstRow := s.file.startOf(group)
	return s.lane.Do(ctx, urgent, func(w *cpu.Worker) (err error) {
		scratch := keyScratchOf(w, s.layout)
		scratch.staging.Begin(s.stored)
		if slices.ContainsFunc(s.leaves(), func(l *encode.Leaf) bool { return !s.open.Has(l) }) {
			err = s.searchDecoded(ctx, scratch, group, firstRow)
		} else {
			err = s.searchPages(w, scratch, group, firstRow)
		}
		return errors.Join(err, scratch.staging.End())
	})
}

// searchPages reads only the key pages whose bounds and fingerprints meet the
// input, and only the ordering pages with a likely match.
func (s *fileSearch) searchPages(w *cpu.Worker, scratch *keyScratch, group, firstRow int) error {
	var columns []encode.Reader
	var pages []encode.PageInfo
	for i, leaf := range s.leaves() {
		chunk, err := s.open.Chunk(group, leaf)
		if err != nil {
			return err
		}
		if columns = append(columns, scratch.readers[i].Open(w, chunk)); i == 0 {
			pages = chunk.Pages()
		}
	}
	known := s.open.prints.of(group)
	needed := slices.DeleteFunc(slices.Clone(pages), func(page encode.PageInfo) bool {
		return !s.probe.mayMeet(page.Bounds) || known != nil && !s.probe.mayHaveAny(known[page.Lo:page.Hi], s.scope(s.file.partition))
	})
	// Where bounds spare few pages, the rest are worth reading for their fingerprints.
	var prints []uint32
	if 2*len(needed) > len(pages) {
		prints = s.learn(group)
	}
	if prints == nil {
		pages = needed
	}
	for _, page := range pages {
		if err := s.searchRows(scratch, columns, page.Lo, page.Hi, firstRow, prints); err != nil {
			return err
		}
	}
	return nil
}

// searchDecoded reads another writer's file.
func (s *fileSearch) searchDecoded(ctx context.Context, scratch *keyScratch, group, firstRow int) error {
	fields := s.layout.fieldsOf(s.leaves())
	batches, err := s.open.rows(ctx, s.Allocator, fields, []int{group})
	if err != nil {
		return err
	}
	defer batches.Release()
	for prints := s.learn(group); batches.Next(); {
		batch := batches.RecordBatch()
		rows := encode.SelectAll([]arrow.RecordBatch{batch})
		var columns []encode.Reader
		for _, leaf := range s.leaves() {
			columns = append(columns, sourceOf(rows, fields, leaf))
		}
		if err := s.searchRows(scratch, columns, 0, int(batch.NumRows()), firstRow, prints); err != nil {
			return err
		}
		firstRow, prints = firstRow+int(batch.NumRows()), prints[min(len(prints), int(batch.NumRows())):]
	}
	return batches.Err()
}

// searchRows takes the key column and then the ordering columns. It fills in
// prints, unless that is nil.
func (s *fileSearch) searchRows(scratch *keyScratch, columns []encode.Reader, lo, hi, firstRow int, prints []uint32) error {
	keys := &scratch.keys
	if err := readKeys(keys, s.layout, columns[0], lo, hi); err != nil {
		return err
	}
	scope := s.scope(s.file.partition)
	for i := range hi - lo {
		key := keys.Value(i)
		hash := s.Known.hash(key)
		if prints != nil {
			prints[lo+i] = uint32(hash)
		}
		if hash += scope; !s.probe.mayHave(uint32(hash)) || len(key) > maxKeyBytes {
			continue
		}
		ordering, err := s.readOrdering(scratch, columns[1:], lo+i)
		if err != nil {
			return err
		}
		e := keyEntry{hash: hash, holder: s.file.index, row: int32(firstRow + lo + i), partition: s.file.partition, key: key, ordering: ordering}
		e.addTo(&scratch.staging)
	}
	return nil
}

// readOrdering gives a row with a null ordering value none, so that it loses.
func (s *fileSearch) readOrdering(scratch *keyScratch, columns []encode.Reader, row int) ([]byte, error) {
	scratch.ordering = scratch.ordering[:0]
	for i, leaf := range s.layout.orderingLeaves[:len(columns)] {
		value := &scratch.values[i]
		value.Reset(leaf)
		if err := columns[i].AppendRows(value, row, row+1); err != nil || value.Len() == 0 {
			return nil, err
		}
		scratch.ordering = leaf.AppendSortable(scratch.ordering, value.Value(0))
	}
	// One byte past the input's limit settles any comparison with it.
	return scratch.ordering[:min(len(scratch.ordering), maxKeyBytes+1)], nil
}

// readKeys makes keys the record keys of rows [lo, hi).
func readKeys(keys *encode.Vector, l *Layout, column encode.Reader, lo, hi int) error {
	keys.Reset(l.recordKey())
	if err := column.AppendRows(keys, lo, hi); err != nil {
		return err
	}
	if keys.Len() != hi-lo {
		return errors.New("a row has no record key: the file was written without Hudi's meta columns")
	}
	return nil
}
