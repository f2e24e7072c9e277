// Package oldfile opens the base files that a write searches or replaces.
package oldfile

import (
	"context"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/basefile"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write/internal/work"
)

const (
	// StreamBytes buffer a row group on an object store that is too large to load.
	StreamBytes = 16 << 20
	// DecoderBytes is what File.Decode holds while it streams.
	DecoderBytes = 16 << 20
)

// File is an open base file.
type File struct {
	Footer *encode.File
	Bytes  store.File
	// Fingerprints are those that the cache had.
	Fingerprints Fingerprints
	// TailLoaded means that the footer was not cached, so the file's Tail was read.
	TailLoaded bool

	readAhead int64
	decoder   func() (*basefile.Reader, error)
}

// Tail is the end of a file that is likely to hold its metadata. For a small file
// it is the whole file, which then takes one round trip.
func Tail(size int64) encode.Range {
	length := min(size, 1<<20+size/20)
	return encode.Range{Offset: size - length, Length: length}
}

// Load announces reads. On an object store it fetches the ranges.
func (f *File) Load(ranges ...encode.Range) (unload func(), err error) {
	converted := make([]store.Range, len(ranges))
	for i, r := range ranges {
		converted[i] = store.Range(r)
	}
	return f.Bytes.Load(converted...)
}

// Decode reads some fields of some row groups, or of all if groups is nil. It is
// the slow way, for columns whose pages package encode cannot read.
func (f *File) Decode(
	ctx context.Context, mem arrowmemory.Allocator, fields *arrow.Schema, groups []int,
) (array.RecordReader, error) {
	decoder, err := f.decoder()
	if err != nil {
		return nil, err
	}
	return decoder.Tuned(1, f.readAhead, fields).Rows(ctx, mem, fields, groups)
}

// Close drops its error, because the file was only read.
func (f *File) Close() { _ = f.Bytes.Close() }

// Opener opens the files of one attempt at a write. It can keep a file open from
// the search to the merge, so that an object store need not send it twice.
type Opener struct {
	Cache *Cache

	env    *work.Env
	life   context.Context
	cancel context.CancelFunc
	mu     sync.Mutex
	kept   map[fileview.Group]keptFile
}

type keptFile struct {
	file   *File
	charge int64
}

// NewOpener returns an opener whose kept files can be read until the context ends.
// The caller closes it.
func NewOpener(ctx context.Context, env *work.Env, cache *Cache) *Opener {
	life, cancel := context.WithCancel(ctx)
	return &Opener{Cache: cache, env: env, life: life, cancel: cancel, kept: map[fileview.Group]keptFile{}}
}

// Open reads a file's footer, unless it is cached. The caller closes the file.
func (o *Opener) Open(ctx context.Context, f fileview.File) (*File, error) {
	bytes, err := o.env.Store.Open(ctx, f.Path(), f.Size)
	if err != nil {
		return nil, err
	}
	file := &File{Bytes: bytes}
	file.decoder = sync.OnceValues(func() (*basefile.Reader, error) { return basefile.Open(bytes, f.Size) })
	if o.env.Remote() {
		file.readAhead = StreamBytes / 2 // it is on the heap, where it counts double
	}
	if footer, fingerprints := o.Cache.get(f); footer != nil {
		file.Footer, file.Fingerprints = footer.On(bytes), fingerprints
		return file, nil
	}
	if err := file.readFooter(f.Size); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (f *File) readFooter(size int64) error {
	if _, err := f.Load(Tail(size)); err != nil {
		return err
	}
	footer, err := encode.OpenFile(f.Bytes, size)
	if err != nil {
		return err
	}
	f.Footer, f.TailLoaded = footer, true
	if !footer.Ours() { // Decode reads the footer again
		_, err = f.Load(encode.Range{Offset: footer.MetadataStart, Length: size - footer.MetadataStart})
	}
	return err
}

// OpenToKeep is Open for a file that may be given to Keep.
func (o *Opener) OpenToKeep(f fileview.File) (*File, error) { return o.Open(o.life, f) }

// Keep takes over an open file, if the budget has room for what is loaded of it.
func (o *Opener) Keep(g fileview.Group, f *File, charge int64) bool {
	if !o.env.Budget.TryHold(memory.Index, charge) {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.kept[g] = keptFile{f, charge}
	return true
}

// Kept returns a group's open file, or nil. It stays open until Release.
func (o *Opener) Kept(g fileview.Group) *File {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept[g].file
}

// Release closes a group's file, if it was kept.
func (o *Opener) Release(g fileview.Group) {
	o.mu.Lock()
	kept, ok := o.kept[g]
	delete(o.kept, g)
	o.mu.Unlock()
	if ok {
		kept.file.Close()
		o.env.Budget.Drop(memory.Index, kept.charge)
	}
}

// ReleaseExcept closes the kept files of all other groups.
func (o *Opener) ReleaseExcept(needed map[fileview.Group]bool) {
	for g := range o.kept {
		if !needed[g] {
			o.Release(g)
		}
	}
}

// Close closes the kept files.
func (o *Opener) Close() {
	o.ReleaseExcept(nil)
	o.cancel()
}

// Blame names the file that an error is about.
func Blame(f fileview.File, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("base file %s: %w", f.Path(), err)
}
