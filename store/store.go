// Package store is where a table's bytes live: local disk, memory or an
// object store. It knows nothing of Hudi's files, except that the lock of an
// object store has Hudi's format, and that its test of conditional writes keeps
// an object in Hudi's directory of locks.
package store

import (
	"context"
	"errors"
	"io"
	"time"
)

// ErrChanged reports a lost compare-and-swap, or an object replaced during a read.
var ErrChanged = errors.New("the object was changed by another writer")

// Store holds the objects of one table. Names are relative to the table's
// root and use "/". A missing object is fs.ErrNotExist. A write appears whole
// or not at all, and is durable when it returns nil. An object store repeats a
// request during an outage for over a minute, and then returns ErrUnavailable.
type Store interface {
	// URL names the table's root, without credentials or options.
	URL() string
	// Get returns a small object.
	Get(ctx context.Context, name string) ([]byte, error)
	// Put creates or replaces a small object.
	Put(ctx context.Context, name string, data []byte) error
	// PutNew creates a small object, or returns fs.ErrExist. A lost reply can
	// make a writer meet its own object, so callers that race read it back.
	PutNew(ctx context.Context, name string, data []byte) error
	// Delete removes objects, in no set order. Missing ones are no error. On
	// disk it also removes unfinished writes of these names, and directories
	// below the second level that it leaves empty.
	Delete(ctx context.Context, names ...string) error
	// List returns the entries of a directory in name order; a missing
	// directory has none. The root is "".
	List(ctx context.Context, dir string) ([]Entry, error)
	// Walk returns every object below dir in name order, named relative to dir.
	Walk(ctx context.Context, dir string) ([]Entry, error)
	// Open prepares ranged reads of an immutable object of a known size. The
	// context governs every read. On an object store, a read that meets a
	// replaced object returns ErrChanged.
	Open(ctx context.Context, name string, size int64) (File, error)
	// Create starts a streamed write of a large object.
	Create(ctx context.Context, name string) (Upload, error)
	// Stage is Create for a write that another process can call off. It keeps a
	// ticket below dir until the upload ends. Commit calls proceed once the ticket
	// is there, and publishes the object only if that returns nil. The object must
	// not be empty, and its name must be new.
	Stage(ctx context.Context, name, dir string, proceed func() error) (Upload, error)
	// Revoke calls off the uploads that have a ticket below dir. Afterwards each has
	// been published, or never will be.
	Revoke(ctx context.Context, dir string) error
	// Lock waits for the table's lock.
	Lock(ctx context.Context, name string) (Lease, error)
	// Traits tells callers what reads and writes cost.
	Traits() Traits
	io.Closer
}

// Entry is an object or a directory in a listing.
type Entry struct {
	Name     string
	Size     int64
	Modified time.Time // by the store's clock
	Dir      bool
}

// Traits are what callers plan around: a store's costs, and its name in other engines.
type Traits struct {
	// Remote means that each read is a round trip, and that File.Load holds
	// its ranges in memory.
	Remote bool
	// UploadBytes is the most memory that one Upload holds.
	UploadBytes int64
	// HadoopURL is how other engines spell the table's root, if not as URL does.
	HadoopURL string
}

// Range is a run of bytes in an object.
type Range struct{ Offset, Length int64 }

// File reads an immutable object. It is safe for concurrent use.
type File interface {
	io.ReaderAt
	// Load announces reads. A remote store fetches what is not yet loaded, in
	// few parallel requests, and serves it from memory until unload or Close.
	Load(ranges ...Range) (unload func(), err error)
	io.Closer
}

// Upload is an object being written. Nothing is visible before Commit.
type Upload interface {
	io.Writer
	// Copy appends a range of a file, inside the kernel where it can.
	Copy(from File, r Range) error
	// Commit publishes the object durably.
	Commit() error
	// Abort discards the object. After Commit it does nothing.
	Abort()
}

// Lease is a held lock. It renews itself, but a paused holder can lose it
// without noticing, so it orders writers and does not fence them.
type Lease interface {
	Release(ctx context.Context) error
}
