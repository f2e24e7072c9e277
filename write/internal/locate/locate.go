// Package locate is the second stage of a write. It joins the input's keys with
// the stored ones, picks the winning row of each key, and gives the verdicts.
package locate

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/index"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/tombstone"
	"github.com/weirlake/weir/write/internal/verdict"
	"github.com/weirlake/weir/write/internal/work"
)

// cachedKeyBytes of keys are joined at once if they are few, so that their hash
// table stays in the processor's cache.
const cachedKeyBytes = 512 << 10

// Request is a prepared input, and where to look for its keys.
type Request struct {
	Rows   *segment.Set
	Keys   *spill.Spool
	Hasher keyed.Hasher

	Slices []fileview.Slice
	Index  index.Index
	// Tombstones are the table's. Hits needs none.
	Tombstones *tombstone.Set
	// HasResets means that some key has the flag keyed.Resets.
	HasResets bool
	// DeleteMissing drops the stored rows whose keys the input lacks.
	DeleteMissing bool

	// Opener reads the stored rows that a partial update moves.
	Opener *oldfile.Opener
	// Scratch takes what spills. It must outlive the result.
	Scratch *spill.File
}

// Result is the fate of each input row. The groups of Verdicts are the request's
// slices. The caller closes it.
type Result struct {
	Verdicts *verdict.Set
	Counts   verdict.Counts
	// Tombstones are those that the input's deletes leave.
	Tombstones *tombstone.Additions
}

// Close frees the verdicts and the tombstones.
func (r *Result) Close() {
	r.Verdicts.Close()
	r.Tombstones.Spool.Close()
}

// join is the state that all passes over the keys share.
type join struct {
	env     *work.Env
	request Request
	// partitions has the input's id for the partition of each group.
	partitions []int32
	passes     []int // as keyed.Passes gives them
	stored     *spill.Spool
	// moving has, by group, the verdicts on stored rows that must be fetched.
	moving   *spill.Spool
	verdicts *verdict.Set
	required []layout.RequiredColumn

	digester tombstone.Digester
	// tombstones has those of the input's keys, and additions the new ones.
	tombstones *spill.Spool
	additions  *tombstone.Additions
}

// Run decides what becomes of each row.
func Run(ctx context.Context, env *work.Env, r Request) (*Result, error) {
	j := newJoin(env, r)
	defer j.close()
	j.digester = tombstone.NewDigester(r.Rows.Layout.Table, r.Rows.Partitions.Paths())
	j.additions = r.Tombstones.NewAdditions(r.Scratch)
	result := &Result{Verdicts: j.verdicts, Tombstones: j.additions}
	err := j.lookUp(ctx)
	if err == nil {
		query := tombstone.Query{Keys: r.Keys, Digester: j.digester, Scratch: r.Scratch}
		err = r.Tombstones.Lookup(ctx, query, j.tombstones)
	}
	if err == nil {
		result.Counts, err = j.decide(ctx)
	}
	if err != nil {
		result.Close()
		return nil, err
	}
	return result, nil
}

// Hits returns the slices that hold a key of the input, and decides nothing.
func Hits(ctx context.Context, env *work.Env, r Request) ([]fileview.Slice, error) {
	r.DeleteMissing = false
	j := newJoin(env, r)
	defer j.close()
	defer j.verdicts.Close()
	if err := j.lookUp(ctx); err != nil {
		return nil, err
	}
	if j.stored.Size(0, keyed.Buckets) == 0 {
		return nil, nil
	}
	if err := j.eachPass(ctx, (*resolver).match); err != nil {
		return nil, err
	}
	return j.verdicts.Hits(), nil
}

func newJoin(env *work.Env, r Request) *join {
	// Each pass over a spilled spool reads a little of every block, so a large
	// input gets no more passes than the budget forces.
	passBytes := max(cachedKeyBytes, min(r.Keys.FileBytes()/256, env.Budget.Total()/64))
	j := &join{
		env: env, request: r,
		passes:     keyed.Passes(r.Keys, passBytes),
		stored:     spill.NewSpool(env.Budget, r.Scratch),
		tombstones: spill.NewSpool(env.Budget, r.Scratch),
		moving:     spill.NewSpool(env.Budget, r.Scratch),
		verdicts:   verdict.NewSet(env, r.Scratch),
		required:   r.Rows.Layout.Required(),
	}
	if r.Rows.Layout.Table.Properties.MergeOnRead() {
		j.verdicts.DroppedKeys = verdict.NewDroppedKeys(env, r.Scratch)
	}
	for _, slice := range r.Slices {
		j.partitions = append(j.partitions, r.Rows.Partitions.ID(slice.Partition))
	}
	return j
}

func (j *join) close() {
	j.stored.Close()
	j.moving.Close()
	j.tombstones.Close()
}

// lookUp spools the stored keys that may be in the input.
func (j *join) lookUp(ctx context.Context) error {
	r := j.request
	query := index.Query{Slices: r.Slices, Partitions: j.partitions, Hasher: r.Hasher}
	if !r.DeleteMissing {
		query.Keys, query.Count = r.Keys, r.Rows.Rows
	}
	shapes, err := r.Index.Lookup(ctx, query, j.stored)
	if err != nil {
		return err
	}
	for i, slice := range r.Slices {
		var shape *oldfile.Shape
		if shapes != nil {
			shape = shapes[i]
		}
		j.verdicts.AddGroup(slice, shape)
	}
	return nil
}

func (j *join) decide(ctx context.Context) (counts verdict.Counts, err error) {
	allNew, err := j.allRowsAreNew(ctx)
	if err != nil {
		return counts, err
	}
	if allNew {
		j.verdicts.AllInserts = true
		return verdict.Counts{Inserted: j.request.Rows.Rows}, nil
	}
	var counting sync.Mutex
	err = j.eachPass(ctx, func(r *resolver, lo, hi int) error {
		if err := r.match(lo, hi); err != nil {
			return err
		}
		err := r.decide()
		counting.Lock()
		defer counting.Unlock()
		counts.Add(r.counts)
		return err
	})
	if err != nil {
		return counts, err
	}
	return counts, j.fetchMoving(ctx)
}

// allRowsAreNew reports whether no key is stored, repeated or deleted, and each
// segment knows its rows' partitions. The join can then be skipped.
func (j *join) allRowsAreNew(ctx context.Context) (bool, error) {
	needsJoin := func(s *segment.Segment) bool { return s.PartitionOf == nil }
	found := j.stored.Size(0, keyed.Buckets) + j.tombstones.Size(0, keyed.Buckets)
	if found > 0 || slices.ContainsFunc(j.request.Rows.ByID, needsJoin) {
		return false, nil
	}
	err := j.eachPass(ctx, (*resolver).checkDistinct)
	if errors.Is(err, errNeedsJoin) {
		return false, nil
	}
	return err == nil, err
}

// eachPass calls do for each run of buckets, in parallel.
func (j *join) eachPass(ctx context.Context, do func(r *resolver, lo, hi int) error) error {
	return work.ForEach(ctx, len(j.passes)-1, j.env.Lane.Workers(), func(ctx context.Context, i int) error {
		lo, hi := j.passes[i], j.passes[i+1]
		return j.env.Reserved(ctx, 4*j.request.Keys.Size(lo, hi), func() error {
			return j.env.Lane.Do(ctx, cpu.Urgent, func(w *cpu.Worker) error {
				r := cpu.Local[resolver](w)
				r.begin(j, w)
				return errors.Join(do(r, lo, hi), r.end())
			})
		})
	})
}
