package tombstone

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/parquet-go/bitpack/unsafecast"

	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/work"
)

// Query is the keys of an input.
type Query struct {
	Keys     *spill.Spool
	Digester Digester
	// Scratch takes what spills.
	Scratch *spill.File
}

// Lookup adds an entry to found for each input row whose key has a tombstone. The
// entry has the flag Deletes, and the tombstone's ordering value. A tombstone that
// is below the row's value has no effect on it, and may be left out.
func (s *Set) Lookup(ctx context.Context, q Query, found *spill.Spool) error {
	if len(s.liveRuns()) == 0 {
		return nil
	}
	return s.eachBatch(ctx, q, func(probes []probe) error {
		values, err := s.find(probes)
		if err != nil {
			return err
		}
		staging := new(spill.Staging).Begin(found)
		for i, value := range values {
			if value != nil {
				k := probes[i].key()
				e := keyed.Entry{Hash: k.Hash(), Partition: k.Partition(), Key: k.Key()}
				e.Flags, e.Ordering = keyed.Deletes, value
				e.AddTo(staging)
			}
		}
		return staging.End()
	})
}

// MakesLate reports whether the set makes an input row late that an earlier set did not.
func (s *Set) MakesLate(ctx context.Context, q Query, earlier *Set) (bool, error) {
	var late atomic.Bool
	err := s.eachBatch(ctx, q, func(probes []probe) error {
		values, err := s.find(probes)
		if err != nil {
			return err
		}
		var lateNow []probe
		for i, p := range probes {
			if !p.key().Has(keyed.Deletes) && ordering.IsLate(p.key().Ordering(), values[i]) {
				lateNow = append(lateNow, p)
			}
		}
		values, err = earlier.find(lateNow)
		for i, value := range values {
			if !ordering.IsLate(lateNow[i].key().Ordering(), value) {
				late.Store(true)
			}
		}
		return err
	})
	return late.Load(), err
}

// probe is an input row to look up: its digest, and then its spooled key.
type probe []byte

func firstProbe(data []byte) probe { return data[:digestBytes+probe(data).key().Size()] }

func (p probe) key() keyed.Spooled { return keyed.Spooled(p[digestBytes:]) }

// batchBytes of keys are looked up at once.
const batchBytes = 1 << 20

// eachBatch passes the rows that a tombstone could reach to visit, some at a time and
// in parallel. A batch covers a narrow range of digests, and is sorted by them.
func (s *Set) eachBatch(ctx context.Context, q Query, visit func([]probe) error) error {
	byDigest := spill.NewSpool(s.env.Budget, q.Scratch)
	defer byDigest.Close()
	if err := s.sortByDigest(ctx, q, byDigest); err != nil {
		return err
	}
	parallel := s.env.Lane.Workers()
	if s.env.Remote() {
		parallel = max(parallel, remoteReads)
	}
	passes := keyed.Passes(byDigest, batchBytes/2)
	return work.ForEach(ctx, len(passes)-1, parallel, func(ctx context.Context, i int) error {
		return s.env.Reserved(ctx, 8*batchBytes+loadBytes, func() error {
			return visitPass(byDigest, passes[i], passes[i+1], visit)
		})
	})
}

func (s *Set) sortByDigest(ctx context.Context, q Query, byDigest *spill.Spool) error {
	var greatest ordering.Value
	for _, r := range s.liveRuns() {
		if bytes.Compare(r.greatest, greatest) > 0 {
			greatest = r.greatest
		}
	}
	shares := s.env.Lane.Workers()
	return work.ForEach(ctx, shares, shares, func(ctx context.Context, i int) error {
		return s.env.Reserved(ctx, 4*batchBytes, func() error {
			staging := new(spill.Staging).Begin(byDigest)
			err := keyed.Each(q.Keys, i*keyed.Buckets/shares, (i+1)*keyed.Buckets/shares, func(k keyed.Spooled) {
				if reaches(greatest, k) {
					d := q.Digester.of(k)
					room := staging.Add(bucketOf(d[:]), digestBytes+len(k))
					copy(room[copy(room, d[:]):], k)
				}
			})
			return errors.Join(err, staging.End())
		})
	})
}

// reaches reports whether tombstones up to some value can bear on a row.
func reaches(greatest ordering.Value, k keyed.Spooled) bool {
	value := k.Ordering()
	return len(value) > 0 && bytes.Compare(value, greatest) <= 0
}

// visitPass makes several batches of a pass if a key repeats very often.
func visitPass(byDigest *spill.Spool, lo, hi int, visit func([]probe) error) (failure error) {
	held := make([]byte, 0, min(byDigest.Size(lo, hi), 2*batchBytes))
	flush := func() {
		if failure == nil {
			failure = visit(sortedProbes(held))
		}
		held = held[:0]
	}
	err := byDigest.Each(lo, hi, func(data []byte) {
		held = append(held, data...)
		if len(held) >= batchBytes {
			flush()
		}
	})
	flush()
	return cmp.Or(err, failure)
}

// sortedProbes cuts some bytes into probes, and sorts those by their pages.
func sortedProbes(data []byte) []probe {
	// Plain numbers sort several times faster than probes, so each is a page and an offset.
	const offsetBits = 64 - maxPageBits
	var places []uint64
	for offset := 0; offset < len(data); offset += len(firstProbe(data[offset:])) {
		places = append(places, uint64(pageOf(data[offset:], maxPageBits))<<offsetBits|uint64(offset))
	}
	slices.Sort(places)
	probes := make([]probe, len(places))
	for i, place := range places {
		probes[i] = firstProbe(data[place%(1<<offsetBits):])
	}
	return probes
}

// find returns the ordering value of each probe's greatest tombstone, or nil.
func (s *Set) find(probes []probe) ([]ordering.Value, error) {
	values := make([]ordering.Value, len(probes))
	reached := make([]int, 0, len(probes))
	var entries []entry
	for _, r := range s.liveRuns() {
		reached = reached[:0]
		for i, p := range probes {
			if reaches(r.greatest, p.key()) {
				reached = append(reached, i)
			}
		}
		var likely []int
		err := r.eachProbedPage(fingerprintSection, probes, reached, func(data []byte, chosen []int) error {
			fingerprints := unsafecast.Slice[uint32](data)
			for _, i := range chosen {
				if hasFingerprint(fingerprints, fingerprintOf(probes[i], r.pageBits)) {
					likely = append(likely, i)
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		err = r.eachProbedPage(entrySection, probes, likely, func(data []byte, chosen []int) error {
			var whole bool
			entries, whole = cutEntries(entries[:0], data)
			if !whole {
				return errDamaged
			}
			for _, i := range chosen {
				e := findEntry(entries, probes[i][:digestBytes])
				if e != nil && e.written() >= s.cutoff && bytes.Compare(e.ordering(), values[i]) > 0 {
					values[i] = bytes.Clone(e.ordering())
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// hasFingerprint searches sorted fingerprints. They are spread evenly, so each lies a
// few steps from where its value says, which is quicker than a binary search.
func hasFingerprint(sorted []uint32, wanted uint32) bool {
	at := int(uint64(wanted) * uint64(len(sorted)) >> 32)
	for at > 0 && sorted[at-1] >= wanted {
		at--
	}
	for at < len(sorted) && sorted[at] < wanted {
		at++
	}
	return at < len(sorted) && sorted[at] == wanted
}

func findEntry(entries []entry, d []byte) entry {
	i, ok := slices.BinarySearchFunc(entries, d, func(e entry, d []byte) int { return bytes.Compare(e.digest(), d) })
	if !ok {
		return nil
	}
	return entries[i]
}

// eachProbedPage visits a section of each page in which some of the chosen probes
// fall, with those probes.
func (r *run) eachProbedPage(section int, probes []probe, chosen []int, visit func([]byte, []int) error) error {
	var pages, starts []int // each page's probes begin at its start in chosen
	for n, i := range chosen {
		page := pageOf(probes[i], r.pageBits)
		if n == 0 || page != pages[len(pages)-1] {
			pages, starts = append(pages, page), append(starts, n)
		}
	}
	starts = append(starts, len(chosen))
	return r.eachPage(section, pages, func(_ int, data []byte) error {
		inPage := chosen[starts[0]:starts[1]]
		starts = starts[1:]
		return visit(data, inPage)
	})
}
