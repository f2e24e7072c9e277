package write

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/write/internal/prepare"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

// Traits say what a write does with its rows: whether it LooksUp their keys,
// StoresRows rather than deleting them, and KeepsMeta columns of stored rows.
type Traits = prepare.Traits

// Request is the input of one call.
type Request struct {
	Layout  *Layout
	Traits  Traits
	Streams []array.RecordReader
	// Partial makes a null keep the stored value, as a missing column always does.
	Partial bool
	// DeleteMissing deletes the stored rows whose keys are in neither Streams nor
	// Alive, and leaves a file as it is if nothing in it changes.
	DeleteMissing bool
	// Alive are streams with the columns of a delete, whose keys change nothing.
	Alive []array.RecordReader
	// IntoEmpty says that the table is likely to have no rows. It affects only the speed.
	IntoEmpty bool
	Meter     *Meter
}

func (w *Writer) prepareRequest(r *Request) *prepare.Request {
	return &prepare.Request{
		Table: r.Layout.table, Traits: r.Traits, Streams: r.Streams, Alive: r.Alive, Partial: r.Partial,
		Readers: cpu.ReaderCount(len(r.Streams)+len(r.Alive), w.pool.Level(), w.pool.MaxLevel()),
		Seed:    w.cache.Seed, DeferKeys: r.IntoEmpty,
	}
}

// Input is the prepared rows of one call. It does not depend on the table's
// files, so a write that loses a race uses it again.
type Input struct {
	writer   *Writer
	request  Request
	env      *work.Env
	prepared *prepare.Input
}

// Prepare reads the streams, several at once. The result equals that of their
// concatenation. The caller closes it.
func (w *Writer) Prepare(ctx context.Context, r *Request) (*Input, error) {
	env := w.resources().Open(r.Meter)
	prepared, err := prepare.Run(ctx, env, w.prepareRequest(r))
	if err != nil {
		env.Close()
		return nil, err
	}
	return &Input{writer: w, request: *r, env: env, prepared: prepared}, nil
}

// Rows is the number of rows read, those of Request.Alive included.
func (in *Input) Rows() int64 { return in.prepared.Rows.Rows }

// Partitions returns the partitions that the rows name.
func (in *Input) Partitions() []string { return in.prepared.Rows.Partitions.Paths() }

// HasPartition reports whether a row names the partition.
func (in *Input) HasPartition(path string) bool {
	return in.prepared.Rows.Partitions.ID(path) != segment.NoPartition
}

// Scoped reports whether the keys can be in those partitions only.
func (in *Input) Scoped() bool { return in.prepared.Hasher.Scoped }

// Close frees the input's memory and disk space.
func (in *Input) Close() {
	in.prepared.Close()
	in.env.Close()
}
