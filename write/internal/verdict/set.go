package verdict

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

// Set is the verdicts of one attempt at a write.
type Set struct {
	// Groups are the file groups that verdicts can name, by their place here.
	Groups []*Group
	// AllInserts stands for an Insert of every row, and spares spooling them.
	AllInserts bool
	// Fetched are stored rows that are the last layer of an insert. Their ids follow
	// those of the input's segments.
	Fetched []*segment.Segment
	// Stacks counts the inserts that have several layers.
	Stacks atomic.Int32
	// DroppedKeys is nil unless the table can have logs.
	DroppedKeys *DroppedKeys

	spool *spill.Spool
}

// NewSet returns an empty set that spills to a file. The caller closes it.
func NewSet(env *work.Env, file *spill.File) *Set {
	return &Set{spool: spill.NewSpool(env.Budget, file)}
}

// AllInserts returns a set that inserts every row. It needs no closing.
func AllInserts(env *work.Env) *Set {
	return &Set{AllInserts: true, spool: spill.NewSpool(env.Budget, nil)}
}

// AddGroup adds a file group, and returns its number. Without the shape of its base
// file, the group cannot be planned.
func (s *Set) AddGroup(slice fileview.Slice, shape *oldfile.Shape) int32 {
	g := &Group{Slice: slice, Shape: shape}
	g.incoming = sync.OnceValue(func() []atomic.Int64 {
		return make([]atomic.Int64, work.CeilDiv(shape.Rows, binRows))
	})
	s.Groups = append(s.Groups, g)
	return int32(len(s.Groups) - 1)
}

// The spool's first bucket has the drops that belong to no row. Each segment has
// a bucket after that.
const dropsBucket = 0

func bucketOf(seg *segment.Segment) int { return int(seg.ID) + 1 }

// Each visits the verdicts on a segment's rows, in no set order.
func (s *Set) Each(seg *segment.Segment, visit func(Verdict)) error {
	if !s.AllInserts {
		return s.spool.EachRecord(bucketOf(seg), func(r spill.Record) { visit(FromRecord(r)) })
	}
	for row := range seg.Rows {
		visit(Verdict{Kind: Insert, Row: int32(row), Partition: seg.PartitionOf(row)})
	}
	return nil
}

// EachRowlessDrop visits the drops that belong to no input row.
func (s *Set) EachRowlessDrop(visit func(Verdict)) error {
	return s.spool.EachRecord(dropsBucket, func(r spill.Record) { visit(FromRecord(r)) })
}

// Hits returns the slices that the verdicts depend on.
func (s *Set) Hits() (hits []fileview.Slice) {
	for _, g := range s.Groups {
		if g.hit.Load() || g.Edited() {
			hits = append(hits, g.Slice)
		}
	}
	return hits
}

// FreeVerdicts gives back the memory of what only planning needs.
func (s *Set) FreeVerdicts() { s.spool.Close() }

// Close frees all but the groups. It may be called again.
func (s *Set) Close() {
	s.spool.Close()
	if s.DroppedKeys != nil {
		s.DroppedKeys.spool.Close()
	}
}

// Writer adds one goroutine's verdicts to a set. It can be used again and again.
type Writer struct {
	set     *Set
	staging *spill.Staging
	keys    spill.Staging
}

// Begin points the writer at a set. It borrows the staging until End.
func (w *Writer) Begin(s *Set, staging *spill.Staging) {
	w.set, w.staging = s, staging.Begin(s.spool)
	if s.DroppedKeys != nil {
		w.keys.Begin(s.DroppedKeys.spool)
	}
}

// Add adds a verdict on a row of a segment.
func (w *Writer) Add(seg *segment.Segment, v Verdict) {
	if v.Kind != Insert {
		g := w.set.Groups[v.Group]
		g.MarkEdited()
		if v.Kind == Replace && g.Shape != nil {
			g.incoming()[v.OldRow/binRows].Add(seg.Sizes.Of(v.Row))
		}
	}
	w.staging.AddRecord(bucketOf(seg), v.Record())
}

// AddRowlessDrop drops a stored row for which no input row is at hand.
func (w *Writer) AddRowlessDrop(group, oldRow int32) {
	w.set.Groups[group].MarkEdited()
	w.staging.AddRecord(dropsBucket, Verdict{Kind: Drop, Group: group, OldRow: oldRow}.Record())
}

// End hands over the last verdicts, and reports any failure since Begin.
func (w *Writer) End() error {
	w.set = nil
	return errors.Join(w.staging.End(), w.keys.End())
}

// binRows is the grain at which the size of a file's replacements is known.
const binRows = 256

// Group is a live file group, and what the verdicts do to it.
type Group struct {
	Slice fileview.Slice
	// Shape is nil if the base file was not opened. It has no rows if there is none.
	Shape *oldfile.Shape

	// Partial counts the replacements that keep stored values, and Returning those
	// whose stored rows a log has deleted. Only a table that can have logs counts them.
	Partial, Returning atomic.Int64

	hit, edited, needsBase atomic.Bool
	incoming               func() []atomic.Int64 // the bytes of the replacements, by bin
}

// MarkHit records that the group holds a key of the input.
func (g *Group) MarkHit() { raise(&g.hit) }

// Edited reports whether the group must be written anew.
func (g *Group) Edited() bool { return g.edited.Load() }

// MarkEdited records that the group must be written anew.
func (g *Group) MarkEdited() { raise(&g.edited) }

// NeedsBase reports whether readers would get a log of the group's changes wrong.
func (g *Group) NeedsBase() bool { return g.needsBase.Load() }

// MarkNeedsBase records that the group's changes must go to a new base file.
func (g *Group) MarkNeedsBase() { raise(&g.needsBase) }

// raise sets a flag. A store for every row would make the cores fight over it.
func raise(flag *atomic.Bool) {
	if !flag.Load() {
		flag.Store(true)
	}
}

// IncomingBytes is about the decoded size of the replacements of rows [lo, hi).
func (g *Group) IncomingBytes(lo, hi int) (bytes int64) {
	bins := g.incoming()
	for lo < hi {
		bin := lo / binRows
		binEnd := min((bin+1)*binRows, g.Shape.Rows)
		n := min(hi, binEnd) - lo
		bytes += bins[bin].Load() * int64(n) / int64(binEnd-bin*binRows)
		lo += n
	}
	return bytes
}
