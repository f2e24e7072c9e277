package index

import (
	"context"
	"fmt"
	"sync"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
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
// of each base file, apart from the pages that cannot have a key of the input.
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
	b.Opener.Cache.Pin(q.Slices)
	b.Env.Meter.Begin("locate", int64(len(q.Slices)))
	limit := 2 * b.Env.Lane.Workers()
	if b.Env.Remote() {
		limit = max(limit, remoteFiles)
	}
	shapes := make([]*oldfile.Shape, len(q.Slices))
	err = work.ForEach(ctx, len(q.Slices), limit, func(ctx context.Context, i int) error {
		defer b.Env.Meter.Advance(1)
		slice := q.Slices[i]
		if slice.Base == nil || len(slice.Logs) > 0 {
			return fmt.Errorf("%w: file group %s has log files", props.ErrUnsupported, slice.ID)
		}
		s := &fileSearch{
			index: b, probe: p, hasher: q.Hasher, found: found,
			file: *slice.Base, number: int32(i), partition: q.Partitions[i],
		}
		if s.canSkip() {
			return nil
		}
		err := b.Env.Reserved(ctx, s.footprint(), func() error { return s.run(ctx) })
		shapes[i] = s.shape
		return oldfile.Blame(s.file, err)
	})
	return shapes, err
}

// fileSearch searches one base file.
type fileSearch struct {
	index  BaseFiles
	probe  *probe
	hasher keyed.Hasher
	found  *spill.Spool

	file              fileview.File
	number, partition int32
	open              *oldfile.File
	shape             *oldfile.Shape
	// learned are the fingerprints to cache, or nil if this search collects none.
	learned oldfile.Fingerprints
}

// canSkip reports whether the file need not even be opened: its listed key range
// rules the input out, and no insert will go there.
func (s *fileSearch) canSkip() bool {
	mayTakeInserts := s.partition != segment.NoPartition && s.file.Size < s.index.Sizes.SmallFileBytes()
	if mayTakeInserts || s.index.Table.CheckSpelling {
		return false
	}
	return !s.probe.mayMeetRange(encode.Bounds{Min: []byte(s.file.Keys.Min), Max: []byte(s.file.Keys.Max)})
}

// footprint is an estimate from the file's size, as its footer is still unread.
func (s *fileSearch) footprint() int64 {
	bytes := 4 * oldfile.Tail(s.file.Size).Length
	if s.index.Env.Remote() {
		bytes += min(s.file.Size, s.index.Sizes.RowGroupBytes/2)
	}
	return bytes
}

func (s *fileSearch) run(ctx context.Context) (err error) {
	opener := s.index.Opener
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
	kept, err = s.keepForMerge(rowGroups)
	if err != nil {
		return err
	}

	s.beginLearning(rowGroups)
	err = work.ForEach(ctx, len(rowGroups), s.parallelism(kept), func(ctx context.Context, i int) error {
		return s.searchRowGroup(ctx, rowGroups[i])
	})
	if err == nil && s.learned != nil {
		s.open.Fingerprints = s.learned
		opener.Cache.Put(s.file, s.open.Footer, s.learned)
	}
	return err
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
	if !s.index.Env.Remote() || !mayMerge {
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
	if rows > 0 && s.probe.listed != nil && s.index.Opener.Cache.HasRoom(rows) {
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
