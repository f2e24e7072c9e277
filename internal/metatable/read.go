package metatable

import (
	"bytes"
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/hudi/hfile"
	"github.com/weirlake/weir/internal/hudi/logfile"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// A version is one stored value of a key.
type version struct {
	decoder *decoder
	value   []byte
}

func (v version) decode() (*record, error) { return v.decoder.decode(v.value) }

// A visitor gets a key with its versions since it was last removed, oldest first. There is at least one.
type visitor func(key []byte, versions []version) error

// A cursor is a run, at one of its records.
type cursor struct {
	run
	// age orders the runs as they apply.
	age int
	key []byte
	version
	path string
}

// cursors are a heap, by key and age.
type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)   { *h = append(*h, c.(*cursor)) }

func (h cursors) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].key, h[j].key), h[i].age-h[j].age) < 0
}

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// advance moves to the next record, and reports whether there is one.
func (c *cursor) advance() (more bool, err error) {
	previous := c.key
	c.key, c.value, err = c.Next()
	if errors.Is(err, io.EOF) {
		return false, nil
	}
	if err == nil && bytes.Compare(c.key, previous) < 0 {
		err = fmt.Errorf("%w: its keys are out of order", errMalformed)
	}
	return err == nil, inFile(c.path, err)
}

// inFile adds a file's name to an error, and the way out if the file is damaged.
func inFile(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, hfile.ErrDamaged), errors.Is(err, logfile.ErrDamaged), errors.Is(err, errMalformed):
		return unusable("%s: %w", path, err)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// readIndex visits every key of an index, from the last base files that are before a time.
func (k *Keeper) readIndex(ctx context.Context, l *layout, index, before string, visit visitor) error {
	for _, g := range l.groups[index] {
		if err := k.read(ctx, l, l.sliceBefore(g, before), l.counts, visit); err != nil {
			return err
		}
	}
	return nil
}

// read visits the keys of a slice in order. It holds one block of the base file and one
// of each block of a log. counts says which times' blocks apply.
func (k *Keeper) read(ctx context.Context, l *layout, s slice, counts func(string) bool, visit visitor) error {
	files := s.logs
	if s.base != nil {
		files = append([]file{*s.base}, files...)
	}
	opened := make([]store.File, len(files))
	defer func() {
		for _, f := range opened {
			if f != nil {
				_ = f.Close() // nothing was written
			}
		}
	}()
	runs := make([][]storedRun, len(files))
	err := fanout.Each(files, func(i int, f file) error {
		source, err := k.store().Open(ctx, s.path(f.name), f.size)
		if err == nil {
			opened[i] = source
			runs[i], err = runsOf(source, f, counts)
		}
		if _, known := l.writtenAt(f); !known && errors.Is(err, logfile.ErrDamaged) {
			// Its writer may have died, or still be at work.
			if committed, err := k.namedByACommit(ctx, l, s.index, f); !committed {
				return err
			}
		}
		return inFile(s.path(f.name), err)
	})
	if err != nil {
		return err
	}
	var open cursors
	known := decoders{}
	for i, f := range files {
		for _, r := range runs[i] {
			c := &cursor{run: r, age: len(open), path: s.path(f.name)}
			if !r.deletes {
				c.decoder, err = known.of(r.schema)
				if err != nil {
					return unusable("the schema of %s: %w", c.path, err)
				}
			}
			more, err := c.advance()
			if err != nil {
				return err
			}
			if more {
				open = append(open, c)
			}
		}
	}
	return open.merge(ctx, visit)
}

// namedByACommit reports whether a completed deltacommit wrote a log.
func (k *Keeper) namedByACommit(ctx context.Context, l *layout, index string, log file) (bool, error) {
	for _, in := range l.instants {
		if in.Action != timeline.DeltaCommit || !isCompleted(in) || in.Time < log.time {
			continue
		}
		content, err := k.store().Get(ctx, l.instantPath(in.FileName()))
		if err != nil {
			return false, err
		}
		var body timeline.CommitBody
		if err := timeline.DecodeBody(content, &body); err != nil {
			return false, unusable("%s: %w", in.FileName(), err)
		}
		for _, stat := range body.Written[index] {
			if path.Base(stat.Path) == log.name {
				return true, nil
			}
		}
	}
	return false, nil
}

func (h cursors) merge(ctx context.Context, visit visitor) error {
	heap.Init(&h)
	var versions []version
	for len(h) > 0 && ctx.Err() == nil {
		key := h[0].key
		versions = versions[:0]
		for len(h) > 0 && bytes.Equal(h[0].key, key) {
			if h[0].decoder == nil {
				versions = versions[:0]
			} else {
				versions = append(versions, h[0].version)
			}
			more, err := h[0].advance()
			switch {
			case err != nil:
				return err
			case more:
				heap.Fix(&h, 0)
			default:
				heap.Pop(&h)
			}
		}
		if len(versions) == 0 {
			continue
		}
		if err := visit(key, versions); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// mergeVersions merges as Hudi does (HoodieMetadataPayload). It returns nil if nothing is left.
func mergeVersions(versions []version) (merged *record, err error) {
	files := map[string]fileInfo{}
	for _, v := range versions {
		r, err := v.decode()
		if err != nil {
			return nil, err
		}
		for name, info := range r.Files {
			if info.Deleted {
				delete(files, name)
			} else {
				files[name] = fileInfo{Size: max(info.Size, files[name].Size)}
			}
		}
		switch {
		case r.Type == partitionsType || r.Type == filesType:
			r.Files = files
		case r.Stats == nil:
		case r.Stats.Deleted:
			r = nil
		case !r.Stats.Tight && merged != nil && merged.Stats != nil:
			if err := r.Stats.widen(merged.Stats); err != nil {
				return nil, err
			}
		}
		merged = r
	}
	return merged, nil
}
