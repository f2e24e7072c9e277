// Package index finds the stored keys that may be in the input of a write.
package index

import (
	"context"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/oldfile"
)

// Index is a source of stored keys.
type Index interface {
	// Lookup adds a keyed.Entry to found for each stored row whose key may be in the
	// input. It may add others, since the join compares the keys. An entry's holder is
	// the place of its slice in the query.
	//
	// Logs are applied. A key that is only in them has a negative row. A row of a base
	// file that they delete has the flag Deletes, and the least ordering value with
	// which a logged row would bring its key back.
	//
	// It returns the shapes of the base files that it opened, by slice, or nil. Only a
	// group that has a shape can be rewritten.
	Lookup(ctx context.Context, q Query, found *spill.Spool) ([]*oldfile.Shape, error)
}

// Query asks for the keys of an input in some slices.
type Query struct {
	Slices []fileview.Slice
	// Partitions has the input's id for the partition of each slice.
	Partitions []int32
	Hasher     keyed.Hasher
	// Keys has the input's keys, and Count is their number. If Keys is nil, the query
	// is for every stored key.
	Keys  *spill.Spool
	Count int64
}
