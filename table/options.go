package table

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"time"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write"
)

const (
	defaultCompression   = "zstd"
	defaultFileBytes     = 64 << 20
	defaultRowGroupBytes = 32 << 20
	// defaultPageBytes stays within one block of the zstd encoder.
	defaultPageBytes = 60 << 10
	// maxRowGroupBytes keeps a chunk's values within 32-bit offsets.
	maxRowGroupBytes = 512 << 20
)

// Options say how this process works on a table. A nil pointer and zero fields
// mean the defaults.
type Options struct {
	// Compression is "zstd", "snappy", "gzip" or "none". The default is what the
	// table was created with, or else zstd.
	Compression string
	// Budget bounds memory. The default, memory.Default(), is process-wide.
	Budget *memory.Budget
	// TempDir takes the input that exceeds the budget. The default is the system's.
	TempDir string

	// MinTasks and MaxTasks bound the number of files merged at once. They
	// default to the number of cores and twice that; equal values fix it.
	MinTasks, MaxTasks int
	// UtilisationOnly stops the pool from trying more tasks when they mostly
	// wait for storage.
	UtilisationOnly bool
	// Workers caps the cores that the table uses. By default all tables on a
	// budget share one worker for each core.
	Workers int

	// FileBytes is the size up to which inserts fill a file (64 MiB).
	FileBytes int
	// RowGroupBytes (32 MiB) and PageBytes (60 KiB) are sizes before encoding.
	RowGroupBytes, PageBytes int

	// Retention says how long replaced files stay. A table stores the one that it
	// is created with. The default is that, or else 10 commits and 15 minutes.
	Retention *Retention
	// ManualUpkeep leaves Rollback, Clean and Archive to the caller. By default
	// they run in the background, after every tenth commit. It also leaves it to
	// the caller to Compact a merge-on-read table.
	ManualUpkeep bool

	// Store replaces the one that the URL names. The caller closes it.
	Store store.Store
	// Allocator makes scanned batches and converted input. The default is the heap.
	Allocator arrowmemory.Allocator
	// Logger hears of retries and of upkeep. By default nothing is logged.
	Logger *slog.Logger
	// TracerProvider and MeterProvider take OpenTelemetry spans and metrics. The
	// defaults are the global ones.
	TracerProvider trace.TracerProvider
	MeterProvider  metric.MeterProvider
	// Now and Rand replace the clock and the source of file ids, so that a run
	// can be replayed.
	Now  func() time.Time
	Rand io.Reader
}

// withDefaults fills in the zero fields and refuses invalid ones.
func (given *Options) withDefaults() (o Options, err error) {
	if given != nil {
		o = *given
	}
	for name, value := range map[string]int{
		"MinTasks": o.MinTasks, "MaxTasks": o.MaxTasks, "Workers": o.Workers,
		"FileBytes": o.FileBytes, "RowGroupBytes": o.RowGroupBytes, "PageBytes": o.PageBytes,
	} {
		if value < 0 {
			return o, fmt.Errorf("option %s is %d: give a positive value, or 0 for the default", name, value)
		}
	}
	if max(o.RowGroupBytes, o.PageBytes) > maxRowGroupBytes {
		return o, fmt.Errorf("options RowGroupBytes and PageBytes can be at most %d MiB", maxRowGroupBytes>>20)
	}
	if _, err := encode.ParseCodec(cmp.Or(o.Compression, defaultCompression)); err != nil {
		return o, err
	}
	cores := runtime.GOMAXPROCS(0)
	o.MaxTasks = cmp.Or(o.MaxTasks, max(2*cores, o.MinTasks))
	o.MinTasks = cmp.Or(o.MinTasks, min(cores, o.MaxTasks))
	if o.MinTasks > o.MaxTasks {
		return o, fmt.Errorf("option MinTasks is %d, above MaxTasks %d", o.MinTasks, o.MaxTasks)
	}
	o.FileBytes = cmp.Or(o.FileBytes, defaultFileBytes)
	o.RowGroupBytes = cmp.Or(o.RowGroupBytes, defaultRowGroupBytes)
	o.PageBytes = cmp.Or(o.PageBytes, defaultPageBytes)
	o.Allocator = cmp.Or(o.Allocator, arrowmemory.DefaultAllocator)
	o.Rand = cmp.Or(o.Rand, rand.Reader)
	if o.Budget == nil {
		o.Budget = memory.Default()
	}
	return o, nil
}

func (o Options) engine(compactor engine.Compactor, followers ...engine.Follower) engine.Options {
	return engine.Options{
		Now:          o.Now,
		Logger:       o.Logger,
		Retention:    (*engine.Retention)(o.Retention),
		ManualUpkeep: o.ManualUpkeep,
		Compactor:    compactor,
		Budget:       o.Budget,
		TempDir:      o.TempDir,
		Followers:    followers,
	}
}

func (o Options) writer(st store.Store, storedCompression string) (*write.Writer, error) {
	const dictionaryPages = 16
	codec, err := encode.ParseCodec(cmp.Or(o.Compression, storedCompression, defaultCompression))
	w := &write.Writer{
		Store: st, Budget: o.Budget, Allocator: o.Allocator, TempDir: o.TempDir, Now: o.Now,
		Workers: o.Workers, MinTasks: o.MinTasks, MaxTasks: o.MaxTasks, Probing: !o.UtilisationOnly,
		Encoding:  encode.Options{Codec: codec, PageBytes: o.PageBytes, DictionaryBytes: dictionaryPages * o.PageBytes},
		FileBytes: int64(o.FileBytes), RowGroupBytes: int64(o.RowGroupBytes),
	}
	return w.Open(), err
}
