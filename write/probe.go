package write

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/memory"
)

const (
	// listedKeyBytes of input keys are listed to skip pages by their bounds.
	// More keys than that rarely miss a page within their range.
	listedKeyBytes = 1 << 20
	// bloomKeys is the most keys for which a file's filter is likely to say no.
	bloomKeys = 128
)

// probe tells quickly which stored keys cannot be in the input.
type probe struct {
	words  []uint64 // two bits for each input key
	bounds encode.Bounds
	// ordered means that some input row has an ordering value to compare.
	ordered bool
	// All input keys and their fingerprints, each sorted; nil if they are too many.
	listed [][]byte
	prints []uint32
}

func (in *Input) probeBytes() int64 {
	const bytesPerKey = 4
	size := max(4<<10, min(bytesPerKey*in.rows, in.Budget.Total()/16))
	return 1 << bits.Len64(uint64(size-1))
}

// newProbe summarises the input's keys. The caller closes the result.
func (in *Input) newProbe() (*probe, error) {
	p := &probe{words: unsafecast.Slice[uint64](memory.Alloc(int(in.probeBytes())))}
	clear(p.words)
	var arena []byte
	if size := in.keys.Size(0, keyBuckets); size <= listedKeyBytes {
		arena = make([]byte, 0, size)
	}
	err := eachKey(in.keys, 0, keyBuckets, func(k spooledKey) {
		word, mask := p.locate(uint32(k.hash()))
		*word |= mask
		key := k.key()
		p.ordered = p.ordered || len(k.ordering()) > 0
		if p.bounds.Min == nil || bytes.Compare(key, p.bounds.Min) < 0 {
			p.bounds.Min = append(p.bounds.Min[:0], key...)
		}
		if bytes.Compare(key, p.bounds.Max) > 0 {
			p.bounds.Max = append(p.bounds.Max[:0], key...)
		}
		if arena != nil {
			arena = append(arena, key...)
			p.listed, p.prints = append(p.listed, arena[len(arena)-len(key):]), append(p.prints, uint32(k.hash()))
		}
	})
	slices.SortFunc(p.listed, bytes.Compare)
	slices.Sort(p.prints)
	return p, err
}

func (p *probe) close() { memory.Free(unsafecast.Slice[byte](p.words)) }

func (p *probe) locate(print uint32) (word *uint64, mask uint64) {
	mixed := print * 0x9e3779b1
	return &p.words[print&uint32(len(p.words)-1)], 1<<(mixed>>26) | 1<<(mixed>>20&63)
}

// mayHave takes the low half of a key's hash.
func (p *probe) mayHave(print uint32) bool {
	word, mask := p.locate(print)
	return *word&mask == mask
}

// mayHaveAny takes the fingerprints of stored keys, and their scope. It looks
// closer than mayHave, since one false match costs a whole page.
func (p *probe) mayHaveAny(prints []uint32, scope uint64) bool {
	for _, print := range prints {
		if print += uint32(scope); p.mayHave(print) {
			if _, found := slices.BinarySearch(p.prints, print); found || p.prints == nil {
				return true
			}
		}
	}
	return false
}

// mayMeet reports whether an input key may lie within the bounds.
func (p *probe) mayMeet(b encode.Bounds) bool {
	if p.listed == nil {
		return bytes.Compare(b.Min, p.bounds.Max) <= 0 && bytes.Compare(p.bounds.Min, b.Max) <= 0
	}
	i, _ := slices.BinarySearchFunc(p.listed, b.Min, bytes.Compare)
	return i < len(p.listed) && bytes.Compare(p.listed[i], b.Max) <= 0
}

// mayBeIn consults a file's key range and bloom filter.
func (p *probe) mayBeIn(f *encode.File) bool {
	if b := (encode.Bounds{Min: f.Value(bloom.MinKey), Max: f.Value(bloom.MaxKey)}); sortsAlike(b) && !p.mayMeet(b) {
		return false
	}
	if p.listed == nil || len(p.listed) > bloomKeys {
		return true
	}
	filter := filterOf(f)
	return filter == nil || slices.ContainsFunc(p.listed, filter.MayContain)
}

// sortsAlike reports whether every key compares with both bounds in UTF-16,
// Hudi's order for key ranges, as it does in UTF-8. The two differ from U+E000.
func sortsAlike(b encode.Bounds) bool {
	differs := func(c byte) bool { return c >= 0xee }
	return len(b.Min) > 0 && len(b.Max) > 0 && !slices.ContainsFunc(b.Min, differs) && !slices.ContainsFunc(b.Max, differs)
}

// filterOf returns a file's bloom filter, or nil if it has none that we read.
func filterOf(f *encode.File) *bloom.Filter {
	filter, err := bloom.Parse(string(f.Value(bloom.TypeKey)), f.Value(bloom.FooterKey))
	if err != nil {
		return nil
	}
	return filter
}
