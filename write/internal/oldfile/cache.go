package oldfile

import (
	"hash/maphash"
	"sync"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/bloom"
	"github.com/weirlake/weir/memory"
)

const (
	// cacheShare is the part of a budget that the caches of all its tables take.
	cacheShare = 8
	// chunkBytes is a column chunk's part of a decoded footer.
	chunkBytes = 1 << 10
	// entryBytes is what an entry takes without a footer.
	entryBytes = 256
	// A bloom filter of up to tinyFilterBytes is kept decoded, for tables of very many files.
	tinyFilterBytes  = 16 << 10
	fingerprintBytes = 4
	// heapFactor allows for the garbage collector's headroom.
	heapFactor = 2
)

// Fingerprints have the low half of each key's bare hash, for each row group. They
// are nil for a row group whose keys were never all read.
type Fingerprints [][]uint32

// Of returns those of a row group, or nil.
func (p Fingerprints) Of(rowGroup int) []uint32 {
	if rowGroup >= len(p) {
		return nil
	}
	return p[rowGroup]
}

// Cache is what an open table remembers of its base files, which never change. It
// has at most one version of a file group.
type Cache struct {
	// Seed hashes the table's keys for as long as their fingerprints are kept.
	Seed maphash.Seed

	budget *memory.Budget
	mu     sync.Mutex
	files  map[fileview.Group]*Entry // nil once closed
	// search counts the calls of Pin, and swept is its value at the last eviction.
	search, swept int
}

// Entry is what the cache has of one file.
type Entry struct {
	group        fileview.Group
	name         string
	footer       *encode.File  // nil if only spelledAlike is known
	filter       *bloom.Filter // nil unless the footer is tiny
	fingerprints Fingerprints
	spelledAlike bool
	charge       int64
	lastSearch   int
}

// NewCache returns an empty cache. The caller closes it.
func NewCache(budget *memory.Budget) *Cache {
	return &Cache{Seed: maphash.MakeSeed(), budget: budget, files: map[fileview.Group]*Entry{}}
}

// Pin protects the files that a search will read. We avoid LRU: when the files
// exceed the cache, LRU evicts each one just before it is needed, and never hits.
func (c *Cache) Pin(slices []fileview.Slice) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.search++
	for _, s := range slices {
		if e := c.files[s.Group]; e != nil {
			e.lastSearch = c.search
		}
	}
}

// lookUp returns a copy of a file's entry, or an empty one.
func (c *Cache) lookUp(f fileview.File) Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.files[f.Group()]; e != nil && e.name == f.Name {
		return *e
	}
	return Entry{group: f.Group(), name: f.Name}
}

func (c *Cache) get(f fileview.File) (*encode.File, Fingerprints) {
	e := c.lookUp(f)
	return e.footer, e.fingerprints
}

// Has reports whether a file's footer is cached.
func (c *Cache) Has(f fileview.File) bool { return c.lookUp(f).footer != nil }

// Filter returns a file's bloom filter if that is cached, or else nil.
func (c *Cache) Filter(f fileview.File) *bloom.Filter { return c.lookUp(f).filter }

// SpelledAlike reports whether a file is known to spell its keys as we do.
func (c *Cache) SpelledAlike(f fileview.File) bool { return c.lookUp(f).spelledAlike }

// SetSpelledAlike remembers that a file spells its keys as we do, if there is room.
func (c *Cache) SetSpelledAlike(f fileview.File) {
	e := c.lookUp(f)
	e.spelledAlike = true
	e.charge = max(e.charge, heapFactor*entryBytes)
	c.Keep(c.admit(&e))
}

// Put remembers a committed file, if there is room.
func (c *Cache) Put(f fileview.File, footer *encode.File, fingerprints Fingerprints) {
	c.Keep(c.Prepare(f, footer, fingerprints))
}

// Prepare forgets a file's other versions, and charges the budget for this one. It
// returns nil if there is no room. The caller gives the result to Keep or Discard.
func (c *Cache) Prepare(f fileview.File, footer *encode.File, fingerprints Fingerprints) *Entry {
	e := c.lookUp(f)
	e.footer, e.fingerprints = footer.On(nil), fingerprints
	bytes := f.Size - footer.MetadataStart + chunkBytes*int64(footer.Chunks()+1)
	if stored := len(footer.Value(bloom.FooterKey)); stored <= tinyFilterBytes {
		e.filter = BloomFilter(footer)
		bytes += int64(stored)
	}
	for _, rowGroup := range fingerprints {
		bytes += fingerprintBytes * int64(len(rowGroup))
	}
	e.charge = heapFactor * bytes
	return c.admit(&e)
}

func (c *Cache) admit(e *Entry) *Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(e.group)
	if !c.makeRoom(e.charge) || !c.budget.TryHold(memory.Cache, e.charge) {
		return nil
	}
	return e
}

// Keep adds a prepared entry, which may be nil.
func (c *Cache) Keep(e *Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e == nil || c.files == nil {
		c.Discard(e)
		return
	}
	c.evict(e.group)
	e.lastSearch = c.search
	c.files[e.group] = e
}

// Discard gives back the charge for a prepared entry, which may be nil.
func (c *Cache) Discard(e *Entry) {
	if e != nil {
		c.budget.Drop(memory.Cache, e.charge)
	}
}

// HasRoom reports whether so many more fingerprints are worth collecting.
func (c *Cache) HasRoom(rows int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.makeRoom(heapFactor * fingerprintBytes * int64(rows))
}

// makeRoom evicts the files that the latest search did not pin, if it must.
func (c *Cache) makeRoom(bytes int64) bool {
	fits := func() bool { return c.budget.Usage().Cache+bytes <= c.budget.Total()/cacheShare }
	if !fits() && c.swept != c.search {
		c.swept = c.search
		for group, e := range c.files {
			if e.lastSearch != c.search {
				c.evict(group)
			}
		}
	}
	return fits()
}

func (c *Cache) evict(group fileview.Group) {
	c.Discard(c.files[group])
	delete(c.files, group)
}

// Close gives the memory back.
func (c *Cache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for group := range c.files {
		c.evict(group)
	}
	c.files = nil
}
