package bloom

import (
	"encoding/binary"

	"github.com/parquet-go/bitpack/unsafecast"
)

const (
	// lanes is the number of keys hashed side by side. Each hash of a key is seeded
	// by the one before, so a single key leaves the processor waiting.
	lanes = 4
	// pendingBits are set under one lock, where their cache misses overlap.
	pendingBits = 4096
)

// Adder adds many keys, several times as fast as Add. Each goroutine needs its
// own, and the keys are in the filter only after Flush.
type Adder struct {
	filter  *Filter
	keys    [lanes]mixedKey
	waiting int
	pending []uint32
}

// Adder starts adding keys in bulk.
func (f *Filter) Adder() *Adder { return &Adder{filter: f} }

// Add takes a key, which it does not keep.
func (a *Adder) Add(key []byte) {
	a.keys[a.waiting].set(key)
	a.waiting++
	if a.waiting < lanes {
		return
	}
	a.hashWaiting()
	if len(a.pending) >= pendingBits {
		a.Flush()
	}
}

// Flush puts the keys taken so far in the filter.
func (a *Adder) Flush() {
	a.hashWaiting()
	a.filter.set(a.pending)
	a.pending = a.pending[:0]
}

func (a *Adder) hashWaiting() {
	if a.waiting == 0 {
		return
	}
	k := &a.keys
	common := min(len(k[0].blocks), len(k[1].blocks), len(k[2].blocks), len(k[3].blocks))
	b0, b1, b2, b3 := k[0].blocks[:common], k[1].blocks[:common], k[2].blocks[:common], k[3].blocks[:common]
	var h [lanes]uint32
	for range a.filter.hashes {
		h0, h1, h2, h3 := h[0]^k[0].length, h[1]^k[1].length, h[2]^k[2].length, h[3]^k[3].length
		for i := range b0 {
			h0, h1, h2, h3 = h0*multiplier^b0[i], h1*multiplier^b1[i], h2*multiplier^b2[i], h3*multiplier^b3[i]
		}
		h[0], h[1] = k[0].finish(h0, common), k[1].finish(h1, common)
		h[2], h[3] = k[2].finish(h2, common), k[3].finish(h3, common)
		f := a.filter
		a.pending = append(a.pending, f.position(h[0]), f.position(h[1]), f.position(h[2]), f.position(h[3]))
		a.pending = a.pending[:len(a.pending)-(lanes-a.waiting)] // idle lanes hold no key
	}
	a.waiting = 0
}

// finish completes a hash that has taken in the key's first blocks.
func (k *mixedKey) finish(h uint32, hashed int) uint32 {
	for _, block := range k.blocks[hashed:] {
		h = h*multiplier ^ block
	}
	return finish(h, k.length, k.tail)
}

// mixedKey is the part of a key's hash that does not depend on the seed.
type mixedKey struct {
	blocks       []uint32
	length, tail uint32
}

func (k *mixedKey) set(key []byte) {
	n := len(key) / 4
	if cap(k.blocks) < n {
		k.blocks = make([]uint32, n)
	}
	blocks := k.blocks[:n]
	k.blocks, k.length, k.tail = blocks, uint32(len(key)), tailOf(key[4*n:])
	for i, word := range unsafecast.Slice[[4]byte](key)[:n] {
		blocks[i] = mix(binary.LittleEndian.Uint32(word[:]))
	}
}
