package tombstone

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write/internal/work"
)

// A run is a file of tombstones in the order of their digests, whose first bits
// choose a page. Numbers are little-endian, and checksums are CRC-32C.
//
//	entries        page after page
//	fingerprints   for each entry, the 32 bits of its digest that follow the page's
//	directory      for each page: end of its entries (8) | checksum (4) | the same of its fingerprints
//	greatest       the greatest ordering value
//	trailer        newest entry's time (8) | length of greatest (2) | bits of a page number (1) |
//	               checksum (4) | magic (4)
//
// The last checksum covers all from the directory up to itself. Most rows are newer than
// every tombstone, and a look-up of those reads no page. Most others have no tombstone,
// and a look-up of those reads only fingerprints.
const (
	magic            = "WTS1"
	trailerBytes     = 8 + 2 + 1 + 4 + len(magic)
	fingerprintBytes = 4
	sliceRefBytes    = 8 + 4
	pageRefBytes     = sections * sliceRefBytes
	maxPageBits      = 24
	// tailBytes of a run are fetched when it is opened: all of a small one.
	tailBytes = 256 << 10
)

// The sections of a run that have a slice for each page.
const (
	entrySection = iota
	fingerprintSection
	sections
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("the file is damaged")
)

func pageOf(d []byte, pageBits uint8) int { return int(head(d) >> (64 - pageBits)) }

func fingerprintOf(d []byte, pageBits uint8) uint32 { return uint32(head(d) << pageBits >> 32) }

// run is an open run. It is safe for concurrent use.
type run struct {
	file      fileview.StateFile
	bytes     store.File
	budget    *memory.Budget
	charge    int64
	newest    int64
	greatest  ordering.Value
	pageBits  uint8
	directory []byte
	// starts has the offset of each section.
	starts [sections]int64
}

func openRun(ctx context.Context, env *work.Env, file fileview.StateFile) (*run, error) {
	r := &run{file: file, budget: env.Budget}
	bytes, err := env.Store.Open(ctx, file.Path(), file.Size)
	if err != nil {
		return nil, r.blame(err)
	}
	r.bytes = bytes
	if err := r.readDirectory(); err != nil {
		r.close()
		return nil, r.blame(err)
	}
	r.charge = 2*int64(len(r.directory)+len(r.greatest)) + min(file.Size, tailBytes)
	r.budget.Hold(memory.Index, r.charge)
	return r, nil
}

func (r *run) readDirectory() error {
	size := r.file.Size
	if size < int64(trailerBytes) {
		return errDamaged
	}
	tail := min(size, tailBytes)
	if _, err := r.bytes.Load(store.Range{Offset: size - tail, Length: tail}); err != nil {
		return err
	}
	trailer, err := r.read(nil, store.Range{Offset: size - int64(trailerBytes), Length: int64(trailerBytes)})
	if err != nil {
		return err
	}
	r.newest, r.pageBits = int64(le.Uint64(trailer)), trailer[10]
	if string(trailer[15:]) != magic || r.pageBits > maxPageBits {
		return errDamaged
	}
	directoryBytes := pageRefBytes * r.pages()
	length := int64(directoryBytes) + int64(le.Uint16(trailer[8:]))
	start := size - int64(trailerBytes) - length
	if start < 0 {
		return errDamaged
	}
	checked, err := r.read(nil, store.Range{Offset: start, Length: length})
	if err != nil {
		return err
	}
	if crc32.Update(crc32.Checksum(checked, castagnoli), castagnoli, trailer[:11]) != le.Uint32(trailer[11:]) {
		return errDamaged
	}
	r.directory, r.greatest = checked[:directoryBytes], checked[directoryBytes:]
	return r.checkSections(start)
}

// checkSections finds where the sections start, and that they fill the file up to end.
func (r *run) checkSections(end int64) error {
	var offset int64
	for section := range sections {
		r.starts[section] = offset
		for page := range r.pages() {
			length := r.rangeOf(section, page).Length
			if length < 0 || length > end-offset {
				return errDamaged
			}
			offset += length
		}
	}
	if offset != end {
		return errDamaged
	}
	return nil
}

func (r *run) pages() int { return 1 << r.pageBits }

func (r *run) ref(section, page int) []byte {
	return r.directory[page*pageRefBytes+section*sliceRefBytes:]
}

// count is the number of entries.
func (r *run) count() int64 {
	return int64(le.Uint64(r.ref(fingerprintSection, r.pages()-1))) / fingerprintBytes
}

func (r *run) rangeOf(section, page int) store.Range {
	var start int64
	if page > 0 {
		start = int64(le.Uint64(r.ref(section, page-1)))
	}
	return store.Range{Offset: r.starts[section] + start, Length: int64(le.Uint64(r.ref(section, page))) - start}
}

func (r *run) read(buf []byte, at store.Range) ([]byte, error) {
	buf = slices.Grow(buf[:0], int(at.Length))[:at.Length]
	if len(buf) == 0 {
		return buf, nil
	}
	if n, err := r.bytes.ReadAt(buf, at.Offset); n < len(buf) {
		return nil, err
	}
	return buf, nil
}

const (
	// loadBytes of pages are fetched from an object store at once.
	loadBytes = 4 << 20
	// readBytes of neighbouring pages are read at once, which the processor's cache holds.
	readBytes = 128 << 10
)

// eachPage visits a section of some pages, which are in order. The data is valid
// during the visit.
func (r *run) eachPage(section int, pages []int, visit func(page int, data []byte) error) error {
	var buf []byte
	for len(pages) > 0 {
		ranges := r.firstRanges(section, pages)
		unload, err := r.bytes.Load(ranges...)
		if err != nil {
			return r.blame(err)
		}
		for i := 0; i < len(ranges) && err == nil; i++ {
			buf, err = r.read(buf, ranges[i])
			if err == nil {
				pages, err = r.visitRange(section, pages, ranges[i], buf, visit)
			}
		}
		unload()
		if err != nil {
			return r.blame(err)
		}
	}
	return nil
}

// firstRanges returns where the first pages lie, up to about loadBytes of them.
func (r *run) firstRanges(section int, pages []int) (ranges []store.Range) {
	var bytes int64
	for i := 0; i < len(pages) && bytes < loadBytes; i++ {
		next, last := r.rangeOf(section, pages[i]), len(ranges)-1
		bytes += next.Length
		if i > 0 && pages[i] == pages[i-1]+1 && ranges[last].Length < readBytes {
			ranges[last].Length += next.Length
		} else {
			ranges = append(ranges, next)
		}
	}
	return ranges
}

// visitRange visits the first pages, as far as data holds them, and returns the others.
func (r *run) visitRange(
	section int, pages []int, held store.Range, data []byte, visit func(int, []byte) error,
) (rest []int, err error) {
	for i, page := range pages {
		at := r.rangeOf(section, page)
		start := at.Offset - held.Offset
		if start+at.Length > held.Length {
			return pages[i:], nil
		}
		content := data[start : start+at.Length]
		if crc32.Checksum(content, castagnoli) != le.Uint32(r.ref(section, page)[8:]) {
			return nil, errDamaged
		}
		if err := visit(page, content); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (r *run) close() {
	_ = r.bytes.Close() // it was only read
	r.budget.Drop(memory.Index, r.charge)
}

func (r *run) blame(err error) error { return fmt.Errorf("tombstones %s: %w", r.file.Path(), err) }
