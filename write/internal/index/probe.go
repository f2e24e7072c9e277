package index

import (
	"bytes"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/oldfile"
)

const (
	// listedKeyBytes of input keys are listed to skip pages by their bounds.
	// More keys than that rarely miss a page within their range.
	listedKeyBytes = 1 << 20
	// bloomKeys is the most keys for which a file's filter is likely to say no.
	bloomKeys = 128
	// Bounds are tried against the unsorted keys until that has cost so many passes over
	// them, which is half of a sort. If most pages have a key, it never does.
	unsortedPasses = 8
)

// probe tells quickly which stored keys cannot be in the input.
type probe struct {
	// everything means that all stored keys are wanted.
	everything bool
	// words is a bloom filter with two bits for each input key, both in one word.
	words  []uint64
	bounds encode.Bounds
	// ordered means that the stored ordering values are wanted too.
	ordered bool
	// All input keys and their fingerprints, in no set order; nil if they are too many.
	listed       [][]byte
	fingerprints []uint32
	arena        []byte // holds the listed keys
	// These sort them when it is first needed.
	sortedKeys         func() [][]byte
	sortedFingerprints func() []uint32
	// tried counts the comparisons of unsorted keys with bounds.
	tried atomic.Int64
	// indexHashes are the sorted hashes to look up in key indexes, if those are of use.
	indexHashes []uint32

	budget *memory.Budget
}

// newProbe summarises the input's keys. The caller closes the result, even on an error.
func newProbe(q Query, budget *memory.Budget) (*probe, error) {
	if q.Keys == nil {
		p := emptyProbe(0, listedKeyBytes+1, budget)
		p.everything, p.ordered = true, true
		for i := range p.words {
			p.words[i] = ^uint64(0)
		}
		return p, nil
	}
	p := emptyProbe(q.Count, q.Keys.Size(0, keyed.Buckets), budget)
	err := keyed.Each(q.Keys, 0, keyed.Buckets, func(k keyed.Spooled) {
		p.add(k.Key(), k.Hash())
		p.ordered = p.ordered || len(k.Ordering()) > 0
	})
	return p, err
}

// emptyProbe has room for some keys that take at most so many bytes.
func emptyProbe(keys, keyBytes int64, budget *memory.Budget) *probe {
	const bytesPerKey = 4
	size := max(4<<10, min(bytesPerKey*keys, budget.Total()/16))
	size = 1 << bits.Len64(uint64(size-1))
	budget.Hold(memory.Index, size)
	p := &probe{words: unsafecast.Slice[uint64](memory.Alloc(int(size))), budget: budget}
	clear(p.words)
	if 0 < keyBytes && keyBytes <= listedKeyBytes {
		p.arena = make([]byte, 0, keyBytes)
		p.listed, p.fingerprints = make([][]byte, 0, keys), make([]uint32, 0, keys)
	}
	p.sortedKeys = sync.OnceValue(func() [][]byte {
		sorted := slices.Clone(p.listed)
		slices.SortFunc(sorted, bytes.Compare)
		return sorted
	})
	p.sortedFingerprints = sync.OnceValue(func() []uint32 { return slices.Sorted(slices.Values(p.fingerprints)) })
	return p
}

func (p *probe) add(key []byte, hash uint64) {
	word, mask := p.bitsOf(uint32(hash))
	*word |= mask
	if p.bounds.Min == nil || bytes.Compare(key, p.bounds.Min) < 0 {
		p.bounds.Min = append(p.bounds.Min[:0], key...)
	}
	if bytes.Compare(key, p.bounds.Max) > 0 {
		p.bounds.Max = append(p.bounds.Max[:0], key...)
	}
	if p.arena != nil {
		start := len(p.arena)
		p.arena = append(p.arena, key...)
		p.listed = append(p.listed, p.arena[start:])
		p.fingerprints = append(p.fingerprints, uint32(hash))
	}
}

func (p *probe) close() {
	words := unsafecast.Slice[byte](p.words)
	p.budget.Drop(memory.Index, int64(len(words)))
	memory.Free(words)
}

func (p *probe) bitsOf(fingerprint uint32) (word *uint64, mask uint64) {
	mixed := fingerprint * 0x9e3779b1
	return &p.words[fingerprint&uint32(len(p.words)-1)], 1<<(mixed>>26) | 1<<(mixed>>20&63)
}

// mayHave takes the low half of a key's hash.
func (p *probe) mayHave(fingerprint uint32) bool {
	word, mask := p.bitsOf(fingerprint)
	return *word&mask == mask
}

// sift returns the places of the bare hashes that pass mayHave in a scope. It does not
// branch on the outcome, so that the cache misses of a large filter overlap.
func (p *probe) sift(room []int32, hashes []uint64, scope uint64) []int32 {
	passed, n := slices.Grow(room[:0], len(hashes))[:len(hashes)], 0
	for i, bare := range hashes {
		passed[n] = int32(i)
		step := 0
		if p.mayHave(uint32(bare + scope)) {
			step = 1
		}
		n += step
	}
	return passed[:n]
}

// mayHaveAny takes the fingerprints of stored keys, and their scope. It looks
// closer than mayHave, since one false match costs a whole page.
func (p *probe) mayHaveAny(stored []uint32, scope uint64) bool {
	for _, bare := range stored {
		fingerprint := bare + uint32(scope)
		if !p.mayHave(fingerprint) {
			continue
		}
		_, found := slices.BinarySearch(p.sortedFingerprints(), fingerprint)
		if found || p.fingerprints == nil {
			return true
		}
	}
	return false
}

// mayMeet reports whether an input key may lie within the bounds.
func (p *probe) mayMeet(b encode.Bounds) bool {
	if p.everything {
		return true
	}
	if bytes.Compare(b.Min, p.bounds.Max) > 0 || bytes.Compare(p.bounds.Min, b.Max) > 0 {
		return false
	}
	if p.listed == nil {
		return true
	}
	if p.tried.Load() < unsortedPasses*int64(len(p.listed)) {
		return p.anyUnsortedWithin(b)
	}
	sorted := p.sortedKeys()
	i, _ := slices.BinarySearchFunc(sorted, b.Min, bytes.Compare)
	return i < len(sorted) && bytes.Compare(sorted[i], b.Max) <= 0
}

func (p *probe) anyUnsortedWithin(b encode.Bounds) bool {
	for i, key := range p.listed {
		if bytes.Compare(b.Min, key) <= 0 && bytes.Compare(key, b.Max) <= 0 {
			p.tried.Add(int64(i))
			return true
		}
	}
	p.tried.Add(int64(len(p.listed)))
	return false
}

// mayMeetRange is mayMeet for a file's key range, which is in UTF-16 order or unknown.
func (p *probe) mayMeetRange(b encode.Bounds) bool { return !oldfile.SortsAlike(b) || p.mayMeet(b) }

// mayBeIn consults a file's key range and bloom filter.
func (p *probe) mayBeIn(footer *encode.File) bool {
	if !p.mayMeetRange(oldfile.KeyRange(footer)) {
		return false
	}
	if !p.suitsFilters() {
		return true
	}
	filter := oldfile.BloomFilter(footer)
	return filter == nil || slices.ContainsFunc(p.listed, filter.MayContain)
}

// suitsFilters reports whether the keys are so few that a bloom filter is likely to have none.
func (p *probe) suitsFilters() bool { return p.listed != nil && len(p.listed) <= bloomKeys }
