package scan

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/store"
)

// openFile is a file whose footer is read, or being read.
type openFile struct {
	fileview.File
	users atomic.Int32  // the planner, and the tasks of its row groups
	ready chan struct{} // closed once the fields below are set

	source store.File
	reader *basefile.Reader
	groups []int // that may hold wanted rows
	unload func()
	err    error
}

// footerBytes estimates a footer, most of which is the bloom filter. A small file
// counts whole, and is fetched whole from a remote store.
func footerBytes(f fileview.File) int64 { return min(f.Size, max(f.Size/16, 256<<10)) }

// plan opens files ahead and starts a task for each row group, in order.
func (s *scanner) plan(files []fileview.File) error {
	files = s.filter.files(files)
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
			if !s.queue.charge(footerBytes(files[0]), needed) {
				break
			}
			ahead = append(ahead, s.open(files[0]))
			files = files[1:]
		}
		if err := s.startGroups(ahead[0]); err != nil {
			return err
		}
		s.leave(ahead[0])
		ahead = slices.Delete(ahead, 0, 1)
	}
	return nil
}

func (s *scanner) open(file fileview.File) *openFile {
	f := &openFile{File: file, ready: make(chan struct{}), unload: func() {}}
	f.users.Store(1)
	s.running.Go(func() {
		defer close(f.ready)
		f.err = f.wrap(s.readFooter(f))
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
	if err == nil {
		f.groups = s.filter.groups(f.reader)
	}
	return err
}

func (f *openFile) wrap(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w (or it was cleaned during this read: then read again)",
			&fileview.MissingError{Path: f.Path()})
	}
	return fmt.Errorf("read %s: %w", f.Path(), err)
}

func (s *scanner) leave(f *openFile) {
	if f.users.Add(-1) > 0 {
		return
	}
	f.unload()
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
			err := s.readGroup(out, f.source, ranges, reader, group)
			s.leave(f)
			s.queue.finish(out, bytes, f.wrap(err))
		})
	}
	return s.ctx.Err()
}

func (s *scanner) readGroup(
	out *output, source store.File, load []store.Range, reader *basefile.Reader, group int,
) error {
	parts, err := s.narrow(source, reader, group)
	if err != nil {
		return err
	}
	if len(load) > 0 {
		load = nil
		for _, part := range parts {
			load = append(load, part.Ranges(s.filter.read, group)...)
		}
		unload, err := source.Load(load...)
		if err != nil {
			return err
		}
		defer unload()
	}
	for _, part := range parts {
		if err := s.readRows(out, part, group); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) readRows(out *output, reader *basefile.Reader, group int) error {
	rows, err := reader.Rows(s.ctx, s.options.Allocator, s.filter.read, []int{group})
	if err != nil {
		return err
	}
	defer rows.Release()
	for rows.Next() {
		kept, err := s.filter.apply(s.options.Allocator, rows.RecordBatch())
		if err != nil {
			return err
		}
		if kept != nil && !s.queue.push(out, kept) {
			return s.ctx.Err()
		}
	}
	return rows.Err()
}
