// Package write turns input rows into new files of a table. It is a part of package
// table, not a supported API, and knows nothing of locks or publishing.
//
// A write goes through four stages. Each is a package under internal, which takes
// and returns plain data; this package only wires them together.
//
//	prepare  cuts the input into segments, and sorts their keys into buckets.
//	locate   joins those keys with an index's, and gives a verdict on each row.
//	plan     sends the rows to the row groups of the files to write.
//	merge    has a sink write those files, one task each.
//
// What grows with the input lives in package spill, so every stage has one code
// path whether or not the input fits in memory.
package write

import (
	"time"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/pool"
	"github.com/weirlake/weir/write/internal/work"
)

// Writer holds what the writes to one open table share. Its owner sets the fields
// and calls Open. It is then safe for concurrent use.
type Writer struct {
	Store     store.Store
	Budget    *memory.Budget
	Allocator arrowmemory.Allocator
	TempDir   string
	// Now dates tombstones. If it is nil, Open takes the system's clock.
	Now func() time.Time

	Encoding encode.Options
	// FileBytes is the size up to which inserts fill a file.
	FileBytes int64
	// RowGroupBytes is the decoded size up to which inserts fill a row group.
	RowGroupBytes int64

	// Workers caps the cores. With 0, all writers on the budget share a worker for each core.
	Workers int
	// MinTasks and MaxTasks bound the number of files that are written at once. With
	// Probing, more are tried also when the tasks mostly wait for storage.
	MinTasks, MaxTasks int
	Probing            bool

	queue *cpu.Queue
	pool  *pool.Pool
	cache *oldfile.Cache
}

// Open makes the writer ready, and returns it. The caller closes it.
func (w *Writer) Open() *Writer {
	if w.Now == nil {
		w.Now = time.Now
	}
	if w.Workers > 0 {
		w.queue = newQueue(w.Budget, w.Workers)
	} else {
		w.queue = sharedQueue(w.Budget)
	}
	w.pool = pool.New(w.MinTasks, w.MaxTasks, w.Probing)
	w.cache = oldfile.NewCache(w.Budget)
	return w
}

// Close gives back what the writer remembers of the table's files.
func (w *Writer) Close() { w.cache.Close() }

func (w *Writer) resources() work.Env {
	return work.Env{Store: w.Store, Budget: w.Budget, Allocator: w.Allocator, TempDir: w.TempDir, Queue: w.queue}
}

func (w *Writer) sizes() layout.Sizes {
	return layout.Sizes{Encoding: w.Encoding, FileBytes: w.FileBytes, RowGroupBytes: w.RowGroupBytes}
}

// Meter adds up what one call cost, and reports its progress.
type Meter = work.Meter

// Costs are a Meter's readings.
type Costs = work.Costs

// Round is one measurement of the pool of tasks.
type Round = work.Round
