package scan

import (
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/fold"
	"github.com/weirlake/weir/internal/keyindex"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
)

// openFile is a slice whose footer and logs are read, or being read.
type openFile struct {
	fileview.File               // the base file; zero if there is none
	users         atomic.Int32  // the planner, and the tasks of its row groups
	ready         chan struct{} // closed once the fields below are set

	source  store.File
	reader  *basefile.Reader
	groups  []int // that may hold wanted rows
	unload  func()
	changes *fold.Changes // nil without logs
	err     error
	// zones, unless nil, are the rows that can have the wanted keys, among the first indexedRows.
	zones       *keyindex.Zones
	indexedRows int64
}

// footerBytes estimates a footer, most of which is the bloom filter. A small file
// counts whole, and is fetched whole from a remote store.
func footerBytes(f fileview.File) int64 { return min(f.Size, max(f.Size/16, 256<<10)) }

// plan opens files ahead and starts a task for each row group, in order.
func (s *scanner) plan(files []fileview.Slice) error {
	files = s.filter.slices(files)
	var ahead []*openFile
	defer func() {
		for _, f := range ahead {
			<-f.ready
			s.leave(f)
		}
	}()
	for len(files)+len(ahead) > 0 {
		for len(files) > 0 && len(ahead) < s.tasks {
			needed := len(ahead) == 0
			bytes := footerBytes(baseOf(files[0])) + fold.Footprint(files[0], s.options.Budget)
			if !s.queue.charge(bytes, needed) {
				break
			}
			ahead = append(ahead, s.open(files[0]))
			files = files[1:]
		}
		if err := s.startGroups(ahead[0]); err != nil {
			return err
		}
		s.startLogs(ahead[0])
		s.leave(ahead[0])
		ahead = slices.Delete(ahead, 0, 1)
	}
	return nil
}

func baseOf(slice fileview.Slice) fileview.File {
	if slice.Base == nil {
		return fileview.File{}
	}
	return *slice.Base
}

func (s *scanner) open(slice fileview.Slice) *openFile {
	f := &openFile{File: baseOf(slice), ready: make(chan struct{}), unload: func() {}}
	f.users.Store(1)
	s.running.Go(func() {
		defer close(f.ready)
		defer s.queue.refund(fold.Footprint(slice, s.options.Budget))
		if slice.Base != nil {
			f.err = f.Blame(s.readFooter(f))
		}
		if f.err == nil && len(slice.Logs) > 0 {
			options := fold.Options{Rule: s.options.Rule, Budget: s.options.Budget, Keep: s.filter.keepsKey}
			f.changes, f.err = fold.Resolve(s.ctx, s.store, slice, f.reader, options)
		}
	})
	return f
}

func (s *scanner) readFooter(f *openFile) error {
	source, err := s.store.Open(s.ctx, f.Path(), f.Size)
	if err != nil {
		return err
	}
	f.source = source
	if tail := footerBytes(f.File); s.remote && (tail == f.Size || tail <= 1<<20) {
		unload, err := source.Load(store.Range{Offset: f.Size - tail, Length: tail})
		if err != nil {
			return err
		}
		f.unload = unload
	}
	f.reader, err = basefile.Open(source, f.Size)
	if err != nil || f.Instant < s.filter.from {
		return err
	}
	f.groups = s.filter.groups(f.reader)
	return s.searchKeyIndex(f)
}

func (s *scanner) leave(f *openFile) {
	if f.users.Add(-1) > 0 {
		return
	}
	f.unload()
	if f.changes != nil {
		f.changes.Close()
	}
	if f.source != nil {
		_ = f.source.Close() // nothing was written
	}
	s.queue.refund(footerBytes(f.File))
}

func (s *scanner) startGroups(f *openFile) error {
	<-f.ready
	if f.err != nil {
		return f.err
	}
	for _, group := range f.groups {
		decoder := f.reader.Footprint(s.filter.read, group)
		var ranges []store.Range
		var whole int64
		if s.remote {
			ranges = f.reader.Ranges(s.filter.read, group)
			for _, r := range ranges {
				whole += r.Length
			}
		}
		// A remote group too large to hold is read through buffers.
		buffers := min(whole, s.queue.limit/2)
		out, bytes := s.queue.open(s.tasks, decoder+whole, decoder+buffers)
		if out == nil {
			break
		}
		if bytes == decoder+whole {
			buffers = 0
		} else {
			ranges = nil
		}
		reader := f.reader.Tuned(s.options.Workers, buffers, s.filter.read)
		f.users.Add(1)
		s.running.Go(func() {
			err := s.readGroup(out, f, ranges, reader, group)
			s.leave(f)
			s.queue.finish(out, bytes, f.Blame(err))
		})
	}
	return s.ctx.Err()
}

func (s *scanner) readGroup(
	out *output, f *openFile, load []store.Range, reader *basefile.Reader, group int,
) error {
	parts, err := s.narrow(f, reader, group)
	if err != nil {
		return err
	}
	if len(load) > 0 {
		load = nil
		for _, part := range parts {
			load = append(load, part.Ranges(s.filter.read, group)...)
		}
		unload, err := f.source.Load(load...)
		if err != nil {
			return err
		}
		defer unload()
	}
	for _, part := range parts {
		if err := s.readRows(out, f, part, group); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) readRows(out *output, f *openFile, reader *basefile.Reader, group int) error {
	first := reader.FirstRow(group)
	whole := !s.filter.testsRows() && (f.changes == nil || !f.changes.HidesAny(first, f.reader.FirstRow(group+1)))
	mem := s.options.Allocator
	if !whole {
		// The kept rows are copied out, so the same few buffers can serve for every batch.
		mem = memory.OffHeap
	}
	rows, err := reader.Rows(s.ctx, mem, s.filter.read, []int{group})
	if err != nil {
		return err
	}
	defer rows.Release()
	var visible []arrowutil.Span
	for ; rows.Next(); first += rows.RecordBatch().NumRows() {
		batch := rows.RecordBatch()
		switch {
		case whole:
			err = s.deliver(out, batch, nil)
		case f.changes == nil:
			err = s.deliver(out, batch, allOf(batch))
		default:
			visible = f.changes.AppendVisible(visible[:0], first, batch.NumRows())
			if len(visible) > 0 {
				err = s.deliver(out, batch, visible)
			}
		}
		if err != nil {
			return err
		}
	}
	return rows.Err()
}

func allOf(b arrow.RecordBatch) []arrowutil.Span { return []arrowutil.Span{{Hi: int32(b.NumRows())}} }

// deliver queues a copy of those among some rows that pass the filter or, given no rows, the batch itself.
func (s *scanner) deliver(out *output, batch arrow.RecordBatch, rows []arrowutil.Span) (err error) {
	if rows == nil {
		batch.Retain()
	} else {
		batch, err = s.filter.apply(s.options.Allocator, batch, rows)
	}
	if batch != nil && !s.queue.push(out, batch) {
		return s.ctx.Err()
	}
	return err
}

// startLogs starts the task that reads a slice's logged rows.
func (s *scanner) startLogs(f *openFile) {
	if f.changes == nil {
		return
	}
	out, bytes := s.queue.open(s.tasks, f.changes.Footprint(), f.changes.Footprint())
	if out == nil {
		return
	}
	f.users.Add(1)
	s.running.Go(func() {
		deliver := func(batch arrow.RecordBatch) error {
			if s.filter.testsRows() {
				return s.deliver(out, batch, allOf(batch))
			}
			return s.deliver(out, batch, nil)
		}
		err := f.changes.EachBatch(s.ctx, s.options.Allocator, s.filter.read, s.filter.from, deliver)
		s.leave(f)
		s.queue.finish(out, bytes, err)
	})
}
