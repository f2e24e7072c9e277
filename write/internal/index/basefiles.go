package index

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/keyindex"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

const (
	// remoteFiles are searched at once on an object store, where each mostly waits.
	remoteFiles = 32
	// Past smallFooterBytes a footer is mostly its bloom filter, which a write of
	// many keys has no use for and so does not cache.
	smallFooterBytes = 256 << 10
)

// BaseFiles is the Index that needs nothing but the table: it reads the key column
// of each base file, apart from the pages that cannot have a key of the input, and
// applies the logs.
type BaseFiles struct {
	Env    *work.Env
	Table  *layout.Table
	Sizes  layout.Sizes
	Opener *oldfile.Opener
}

// Lookup implements Index.
func (b BaseFiles) Lookup(ctx context.Context, q Query, found *spill.Spool) ([]*oldfile.Shape, error) {
	if len(q.Slices) == 0 {
		return nil, nil
	}
	p, err := newProbe(q, b.Env.Budget)
	defer p.close()
	if err != nil {
		return nil, err
	}
	p.useKeyIndexes(q.Slices, b.Sizes)
	b.Opener.Cache.Pin(q.Slices)
	var searches []*fileSearch
	for i, slice := range q.Slices {
		if !b.canSkip(p, slice, q.Partitions[i]) {
			searches = append(searches, &fileSearch{
				index: b, probe: p, hasher: q.Hasher, found: found,
				slice: slice, number: int32(i), partition: q.Partitions[i],
			})
		}
	}
	b.Env.Meter.Begin("locate", int64(len(q.Slices)))
	b.Env.Meter.Advance(int64(len(q.Slices) - len(searches)))
	limit := 2 * b.Env.Lane.Workers()
	if b.Env.Remote() {
		limit = max(limit, remoteFiles)
	}
	shapes := make([]*oldfile.Shape, len(q.Slices))
	err = work.ForEach(ctx, len(searches), limit, func(ctx context.Context, i int) error {
		defer b.Env.Meter.Advance(1)
		s := searches[i]
		searches[i] = nil // it comes to hold a footer
		err := b.Env.Reserved(ctx, s.footprint(), func() error { return s.run(ctx) })
		shapes[s.number] = s.shape
		return err
	})
	return shapes, err
}

// fileSearch searches one slice.
type fileSearch struct {
	index  BaseFiles
	probe  *probe
	hasher keyed.Hasher
	found  *spill.Spool

	slice             fileview.Slice
	file              fileview.File // the slice's base file, once it is open
	number, partition int32
	open              *oldfile.File
	shape             *oldfile.Shape
	// learned are the fingerprints to cache, or nil if this search collects none.
	learned oldfile.Fingerprints
	// zones are the rows that the file's key index leaves to search. Nil is all.
	zones *keyindex.Zones
	// logs is nil if the slice has none that can hold a key of the input.
	logs *logSearch
}

// canSkip reports whether a slice need not even be opened: no insert will go there, and
// its listed key range or its cached filter rules the input out.
func (b BaseFiles) canSkip(p *probe, slice fileview.Slice, partition int32) bool {
	base := slice.Base
	if logsMayAddKeys(slice) || b.Table.CheckSpelling {
		return false
	}
	if partition != segment.NoPartition && base.Size < b.Sizes.SmallFileBytes() {
		return false
	}
	if !p.mayMeetRange(encode.Bounds{Min: []byte(base.Keys.Min), Max: []byte(base.Keys.Max)}) {
		return true
	}
	filter := b.Opener.Cache.Filter(*base)
	return filter != nil && p.suitsFilters() && !slices.ContainsFunc(p.listed, filter.MayContain)
}

// footprint is an estimate from the files' sizes, as the footer is still unread.
func (s *fileSearch) footprint() int64 {
	bytes := logsFootprint(s.slice)
	if base := s.slice.Base; base != nil {
		bytes += 4 * oldfile.Tail(base.Size).Length
		if s.index.Env.Remote() {
			bytes += min(base.Size, s.index.Sizes.RowGroupBytes/2)
		}
	}
	return bytes
}

func (s *fileSearch) run(ctx context.Context) error {
	defer func() { s.logs.close() }()
	if s.slice.Base == nil {
		s.shape = new(oldfile.Shape)
	} else if err := s.searchBase(ctx); err != nil {
		return oldfile.Blame(s.file, err)
	}
	if logsMayAddKeys(s.slice) {
		if err := s.openLogs(ctx); err != nil {
			return err
		}
	}
	return s.spoolLogged(ctx)
}

func (s *fileSearch) searchBase(ctx context.Context) (err error) {
	opener := s.index.Opener
	s.file = *s.slice.Base
	s.open, err = opener.OpenToKeep(s.file)
	if err != nil {
		return err
	}
	kept := false
	defer func() {
		if !kept {
			s.open.Close()
		}
	}()
	s.shape = oldfile.Describe(s.file, s.open.Footer, s.index.Table)
	if s.open.TailLoaded && (s.probe.listed != nil || s.shape.MetadataBytes <= smallFooterBytes) {
		opener.Cache.Put(s.file, s.open.Footer, nil)
	}
	if err := s.checkSpelling(ctx); err != nil {
		return err
	}
	rowGroups := s.candidates()
	if len(rowGroups) > 0 {
		if err := s.searchKeyIndex(); err != nil {
			return err
		}
		rowGroups = slices.DeleteFunc(rowGroups, func(i int) bool {
			return !s.zones.Meet(s.shape.FirstRowOf(i), s.shape.FirstRowOf(i+1))
		})
	}
	kept, err = s.keepForMerge(rowGroups)
	if err != nil {
		return err
	}
	if len(rowGroups) > 0 {
		if err := s.openLogs(ctx); err != nil {
			return err
		}
	}

	s.beginLearning(rowGroups)
	err = s.searchRowGroups(ctx, rowGroups, kept)
	if err == nil && s.learned != nil {
		s.open.Fingerprints = s.learned
		opener.Cache.Put(s.file, s.open.Footer, s.learned)
	}
	return err
}

func (s *fileSearch) searchRowGroups(ctx context.Context, rowGroups []int, kept bool) error {
	return work.ForEach(ctx, len(rowGroups), s.parallelism(kept), func(ctx context.Context, i int) error {
		return s.searchRowGroup(ctx, rowGroups[i])
	})
}

// candidates returns the row groups that may hold a key of the input.
func (s *fileSearch) candidates() (rowGroups []int) {
	mayBeInFile := sync.OnceValue(func() bool { return s.probe.mayBeIn(s.open.Footer) })
	mayBeIn := func(rowGroup int) bool {
		bounds := s.open.Footer.Bounds(rowGroup, layout.RecordKey)
		if bounds.Min != nil && !s.probe.mayMeet(bounds) {
			return false
		}
		if cached := s.open.Fingerprints.Of(rowGroup); cached != nil {
			return s.probe.mayHaveAny(cached, s.hasher.Scope(s.partition))
		}
		return mayBeInFile()
	}
	for i := range s.shape.RowGroups {
		if mayBeIn(i) {
			rowGroups = append(rowGroups, i)
		}
	}
	return rowGroups
}

// keepForMerge keeps what an object store sends, if the file may be rewritten and
// the budget has room. It then fetches all key pages at once.
func (s *fileSearch) keepForMerge(rowGroups []int) (kept bool, err error) {
	mayMerge := len(rowGroups) > 0 || (s.open.TailLoaded && s.shape.IsSmall(s.index.Sizes))
	if !s.index.Env.Remote() || !mayMerge || s.zones != nil {
		return false, nil
	}
	ranges, tail := s.keyRanges(rowGroups...), oldfile.Tail(s.file.Size)
	charge := tail.Length + 3*s.shape.MetadataBytes
	for _, r := range ranges {
		charge += r.Length
	}
	if !s.index.Opener.Keep(s.file.Group(), s.open, charge) {
		return false, nil
	}
	if tail.Offset == 0 {
		ranges = []encode.Range{tail}
	}
	_, err = s.open.Load(ranges...)
	return true, err
}

// parallelism is the number of row groups that the budget lets us search at once.
func (s *fileSearch) parallelism(kept bool) int {
	env := s.index.Env
	workers := env.Lane.Workers()
	loadsEach := env.Remote() && !kept
	decodersCrowd := s.shape.NeedsDecoding && env.Budget.Total() < 8*oldfile.DecoderBytes*int64(workers)
	if loadsEach || decodersCrowd {
		return 1
	}
	return workers
}

// checkSpelling refuses another writer's file whose keys are not spelled as ours.
// Its rows would not be found, and an update would add a second one.
func (s *fileSearch) checkSpelling(ctx context.Context) error {
	table, cache := s.index.Table, s.index.Opener.Cache
	if !table.CheckSpelling || s.open.Footer.Ours() || cache.SpelledAlike(s.file) {
		return nil
	}
	fields := table.FieldsOf(append([]*encode.Leaf{table.RecordKeyLeaf()}, table.KeyLeaves...))
	batches, err := s.open.Decode(ctx, s.index.Env.Allocator, fields, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	err = s.index.Env.Lane.Do(ctx, cpu.Urgent, func(*cpu.Worker) error {
		for batches.Next() {
			if err := table.Keys.CheckStored(batches.RecordBatch()); err != nil {
				return fmt.Errorf("%w: its keys are spelled in two ways, so overwrite it with its own rows: %w",
					props.ErrUnsupported, err)
			}
		}
		return batches.Err()
	})
	if err == nil {
		cache.SetSpelledAlike(s.file)
	}
	return err
}

// beginLearning decides whether to collect the fingerprints of some row groups. A
// commit of more keys than are listed would find one in nearly every page.
func (s *fileSearch) beginLearning(rowGroups []int) {
	rows := 0
	for _, i := range rowGroups {
		if s.open.Fingerprints.Of(i) == nil {
			rows += s.shape.RowGroups[i].Rows
		}
	}
	if rows > 0 && s.probe.listed != nil && s.zones == nil && s.index.Opener.Cache.HasRoom(rows) {
		s.learned = make(oldfile.Fingerprints, len(s.shape.RowGroups))
		copy(s.learned, s.open.Fingerprints)
	}
}

// learn returns room for a row group's fingerprints, or nil if they are not wanted.
func (s *fileSearch) learn(rowGroup int) []uint32 {
	if s.learned == nil || s.learned[rowGroup] != nil {
		return nil
	}
	s.learned[rowGroup] = make([]uint32, s.shape.RowGroups[rowGroup].Rows)
	return s.learned[rowGroup]
}
