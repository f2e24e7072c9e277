package tombstone

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
)

// Additions are the tombstones that a write leaves.
type Additions struct {
	// Spool has their bytes, in buckets by digest.
	Spool *spill.Spool
	now   int64
}

// NewAdditions returns none so far. The caller closes their spool.
func (s *Set) NewAdditions(scratch *spill.File) *Additions {
	return &Additions{Spool: spill.NewSpool(s.env.Budget, scratch), now: s.now}
}

// Add adds the tombstone of a delete to a staging of the spool.
func (a *Additions) Add(staging *spill.Staging, digester Digester, k keyed.Spooled) {
	d, value := digester.of(k), k.Ordering()
	e := staging.Add(bucketOf(d[:]), entryHeaderBytes+len(value))[:0]
	e = append(e, d[:]...)
	e = le.AppendUint64(e, uint64(a.now))
	e = le.AppendUint16(e, uint16(len(value)))
	copy(e[len(e):len(e)+len(value)], value)
}

// AddSpooled adds bytes from the spool of other additions.
func (a *Additions) AddSpooled(data []byte) error {
	entries, whole := cutEntries(nil, data)
	if !whole {
		return errors.New("the tombstones are cut short")
	}
	staging := new(spill.Staging).Begin(a.Spool)
	for _, e := range entries {
		copy(staging.Add(bucketOf(e), len(e)), e)
	}
	return staging.End()
}

func (a *Additions) bytes() int64 { return a.Spool.Size(0, keyed.Buckets) }

// Change is what a write does to a table's runs.
type Change struct{ Added, Retired []fileview.StateFile }

// Namer names a new run.
type Namer = func(context.Context) (fileview.StateFile, error)

const (
	// A new run takes in each old one that is at most mergeFactor times as large as
	// it is so far, or smaller than tailBytes. So n tombstones make O(log n) runs.
	mergeFactor = 2
	// pageEntries is about the most entries in a page.
	pageEntries = 1024
)

// Write stores the additions, if there are any, as a run.
func (s *Set) Write(ctx context.Context, a *Additions, scratch *spill.File, name Namer) (Change, error) {
	size := a.bytes()
	if size == 0 {
		return Change{}, nil
	}
	change := Change{Retired: s.Expired()}
	most := size / entryHeaderBytes
	var merged []*run
	bySize := func(a, b *run) int { return cmp.Compare(a.file.Size, b.file.Size) }
	for _, r := range slices.SortedFunc(slices.Values(s.liveRuns()), bySize) {
		if r.file.Size > max(mergeFactor*size, tailBytes) {
			break
		}
		merged = append(merged, r)
		change.Retired = append(change.Retired, r.file)
		size += r.file.Size
		most += r.count()
	}

	file, err := name(ctx)
	if err != nil {
		return Change{}, err
	}
	w := &runWriter{pageBits: uint8(min(bits.Len64(uint64(most/pageEntries)), maxPageBits))}
	fingerprints := spill.NewSpool(s.env.Budget, scratch)
	defer fingerprints.Close()
	footprint := s.env.Store.Traits().UploadBytes + 6*min(size, loadBytes) + 2*pageRefBytes<<w.pageBits
	err = s.env.Reserved(ctx, footprint+6*size/keyed.Buckets, func() error {
		upload, err := s.env.Store.Create(ctx, file.Path())
		if err != nil {
			return err
		}
		defer upload.Abort()
		w.begin(upload, fingerprints)
		if err := s.merge(ctx, w, a, merged, size); err != nil {
			return err
		}
		file.Size, err = w.end()
		if err != nil {
			return err
		}
		return upload.Commit()
	})
	change.Added = []fileview.StateFile{file}
	return change, err
}

// merge sorts the additions and the runs, which have size bytes in all, a few buckets
// at a time. It leaves out the tombstones that have expired or do not count.
func (s *Set) merge(ctx context.Context, w *runWriter, a *Additions, runs []*run, size int64) error {
	step := int(max(1, min(keyed.Buckets, keyed.Buckets*loadBytes/size)))
	var held []byte
	var entries []entry
	for lo := 0; lo < keyed.Buckets; lo += step {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		hi := min(lo+step, keyed.Buckets)
		held = held[:0]
		if err := a.Spool.Each(lo, hi, func(data []byte) { held = append(held, data...) }); err != nil {
			return err
		}
		for _, r := range runs {
			err := r.eachPage(entrySection, r.pagesOf(lo, hi), func(_ int, data []byte) error {
				held = append(held, data...)
				return nil
			})
			if err != nil {
				return err
			}
		}
		var whole bool
		entries, whole = cutEntries(entries[:0], held)
		if !whole {
			return errDamaged
		}
		entries = slices.DeleteFunc(entries, func(e entry) bool {
			return bucketOf(e) < lo || bucketOf(e) >= hi || e.written() < s.cutoff
		})
		slices.SortFunc(entries, compareEntries)
		sameKey := func(a, b entry) bool { return bytes.Equal(a.digest(), b.digest()) }
		for _, e := range slices.CompactFunc(entries, sameKey) {
			w.add(e)
		}
	}
	return nil
}

// pagesOf returns the pages that overlap buckets [lo, hi).
func (r *run) pagesOf(lo, hi int) (pages []int) {
	for page := lo * r.pages() / keyed.Buckets; page*keyed.Buckets < hi*r.pages(); page++ {
		pages = append(pages, page)
	}
	return pages
}

// runWriter writes entries, which come in order, as a run. Its buffer keeps the first
// error for end.
type runWriter struct {
	pageBits uint8
	out      *bufio.Writer
	newest   int64
	greatest ordering.Value
	// The fingerprints wait in a spool, with a bucket for each page.
	fingerprints *spill.Spool
	staging      spill.Staging

	directory []byte
	page      [sections][]byte
	ends      [sections]int64
}

func (w *runWriter) begin(out io.Writer, fingerprints *spill.Spool) {
	w.out, w.fingerprints = bufio.NewWriterSize(out, 64<<10), fingerprints
	w.staging.Begin(fingerprints)
}

func (w *runWriter) add(e entry) {
	w.endPagesBefore(pageOf(e, w.pageBits))
	w.newest = max(w.newest, e.written())
	if bytes.Compare(e.ordering(), w.greatest) > 0 {
		w.greatest = append(w.greatest[:0], e.ordering()...)
	}
	w.page[entrySection] = append(w.page[entrySection], e...)
	w.page[fingerprintSection] = le.AppendUint32(w.page[fingerprintSection], fingerprintOf(e, w.pageBits))
}

func (w *runWriter) endPagesBefore(end int) {
	for page := len(w.directory) / pageRefBytes; page < end; page++ {
		_, _ = w.out.Write(w.page[entrySection])
		if fingerprints := w.page[fingerprintSection]; len(fingerprints) > 0 {
			copy(w.staging.Add(page, len(fingerprints)), fingerprints)
		}
		for section, data := range w.page {
			w.ends[section] += int64(len(data))
			w.directory = le.AppendUint64(w.directory, uint64(w.ends[section]))
			w.directory = le.AppendUint32(w.directory, crc32.Checksum(data, castagnoli))
			w.page[section] = data[:0]
		}
	}
}

// end writes the rest of the run, and returns its size.
func (w *runWriter) end() (int64, error) {
	pages := 1 << w.pageBits
	w.endPagesBefore(pages)
	if err := w.staging.End(); err != nil {
		return 0, err
	}
	for page := range pages {
		if err := w.fingerprints.Each(page, page+1, func(data []byte) { _, _ = w.out.Write(data) }); err != nil {
			return 0, err
		}
	}
	tail := le.AppendUint64(append(w.directory, w.greatest...), uint64(w.newest))
	tail = append(le.AppendUint16(tail, uint16(len(w.greatest))), w.pageBits)
	tail = append(le.AppendUint32(tail, crc32.Checksum(tail, castagnoli)), magic...)
	_, _ = w.out.Write(tail)
	return w.ends[entrySection] + w.ends[fingerprintSection] + int64(len(tail)), w.out.Flush()
}
