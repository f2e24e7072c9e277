package locate

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/internal/scan"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/verdict"
	"github.com/weirlake/weir/write/internal/work"
)

const (
	// remoteMatchFiles are tested at once on an object store, where each mostly waits.
	remoteMatchFiles = 16
	// testedColumnBytes is about what decoding a column holds: its pages and a batch.
	testedColumnBytes = 4 << 20
)

// Matches finds the stored rows for which a predicate holds, by their place in their
// base file. It reads no key, so it suits only slices without logs.
type Matches struct {
	Env     *work.Env
	Table   *layout.Table
	Opener  *oldfile.Opener
	Scratch *spill.File
	Where   *predicate.Predicate
}

// Drop returns verdicts that drop the matching rows, and their number. The caller closes them.
func (m Matches) Drop(ctx context.Context, slices []fileview.Slice) (*verdict.Set, int64, error) {
	// The rows wait here, by slice, since a verdict needs the shapes in their order.
	found := spill.NewSpool(m.Env.Budget, m.Scratch)
	defer found.Close()
	shapes := make([]*oldfile.Shape, len(slices))
	m.Env.Meter.Begin("locate", int64(len(slices)))
	limit := 2 * m.Env.Lane.Workers()
	if m.Env.Remote() {
		limit = max(limit, remoteMatchFiles)
	}
	err := work.ForEach(ctx, len(slices), limit, func(ctx context.Context, i int) error {
		defer m.Env.Meter.Advance(1)
		s := &matchSearch{Matches: m, file: *slices[i].Base, number: i, found: found}
		err := m.Env.Reserved(ctx, s.footprint(), func() error { return s.run(ctx) })
		shapes[i] = s.shape
		return oldfile.Blame(s.file, err)
	})
	if err != nil {
		return nil, 0, err
	}

	verdicts := verdict.NewSet(m.Env, m.Scratch)
	var out verdict.Writer
	out.Begin(verdicts, new(spill.Staging))
	var dropped int64
	for i := 0; err == nil && i < len(slices); i++ {
		group := verdicts.AddGroup(slices[i], shapes[i])
		err = found.EachRecord(i, func(r spill.Record) {
			out.AddRowlessDrop(group, r[0])
			dropped++
		})
	}
	if err := errors.Join(err, out.End()); err != nil {
		verdicts.Close()
		return nil, 0, err
	}
	return verdicts, dropped, nil
}

// matchSearch tests the rows of one base file.
type matchSearch struct {
	Matches
	file   fileview.File
	number int
	found  *spill.Spool
	// shape is nil if no row matches.
	shape *oldfile.Shape
}

// footprint is an estimate from the file's size, as its footer is still unread.
func (s *matchSearch) footprint() int64 {
	decoders := testedColumnBytes * int64(len(s.Where.Columns())*s.rowGroupsAtOnce())
	bytes := 4*oldfile.Tail(s.file.Size).Length + min(decoders, oldfile.MaxExpansion*s.file.Size)
	if s.Env.Remote() {
		bytes += min(s.file.Size, oldfile.StreamBytes*int64(s.rowGroupsAtOnce()))
	}
	return bytes
}

func (s *matchSearch) rowGroupsAtOnce() int {
	return int(max(1, min(int64(s.Env.Lane.Workers()), s.Env.Budget.Total()/(4*oldfile.DecoderBytes))))
}

func (s *matchSearch) run(ctx context.Context) error {
	open, err := s.Opener.Open(ctx, s.file)
	if err != nil {
		return err
	}
	defer open.Close()
	if _, err := open.Load(oldfile.Tail(s.file.Size)); err != nil {
		return err
	}
	reader, err := basefile.Open(open.Bytes, s.file.Size)
	if err != nil {
		return err
	}
	shape := oldfile.Describe(s.file, open.Footer, s.Table)
	var matched atomic.Bool
	err = work.ForEach(ctx, len(shape.RowGroups), s.rowGroupsAtOnce(), func(ctx context.Context, rowGroup int) error {
		candidates, err := scan.LoadCandidates(open.Bytes, reader, s.Where, rowGroup)
		if err != nil {
			return err
		}
		defer candidates.Close()
		return s.Env.Lane.Do(ctx, cpu.Urgent, func(w *cpu.Worker) error {
			staging, firstRow := cpu.Local[spill.Staging](w).Begin(s.found), shape.FirstRowOf(rowGroup)
			err := candidates.EachMatch(ctx, s.Env.Allocator, func(row int) {
				matched.Store(true)
				staging.AddRecord(s.number, spill.Record{int32(firstRow + row)})
			})
			return errors.Join(err, staging.End())
		})
	})
	if matched.Load() {
		s.shape = shape
	}
	return err
}
