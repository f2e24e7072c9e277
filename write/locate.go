package write

import (
	"context"
	"sync/atomic"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/memory"
)

const (
	noPartition = -1
	// remoteFiles are searched at once on an object store, where each mostly waits.
	remoteFiles = 32
	// plainReadBytes is what the plain reader holds while it streams.
	plainReadBytes = 16 << 20
)

// Located is the fate of each input row against one snapshot's files.
type Located struct {
	*Input
	Counts
	files   []*oldFile
	scratch *spill.File
	// verdicts has a bucket for each segment.
	verdicts *spill.Spool
	// allInserted stands for a verdict of insert on every row.
	allInserted bool
	// fetched are stored rows that move, and layered numbers the inserts that
	// are made of several rows.
	fetched []*segment
	layered atomic.Int32
	// cacheLife governs reads of the files that stay open for Merge.
	cacheLife context.Context
	endCache  context.CancelFunc
}

// Counts say what became of the input's rows.
type Counts struct{ Inserted, Updated, Deleted, Late, Repeated int64 }

func (c Counts) plus(d Counts) Counts {
	return Counts{c.Inserted + d.Inserted, c.Updated + d.Updated, c.Deleted + d.Deleted, c.Late + d.Late, c.Repeated + d.Repeated}
}

// Locate looks the input's keys up in the files. The caller closes the result.
func (in *Input) Locate(ctx context.Context, files []fileview.File) (*Located, error) {
	l := in.newLocated(ctx)
	for _, f := range files {
		if partition := in.partitionID(f.Partition); partition != noPartition || !in.scoped && in.rows > 0 {
			l.files = append(l.files, &oldFile{File: f, index: int32(len(l.files)), partition: partition})
		}
	}
	stored := spill.NewSpool(in.Budget, l.scratch)
	defer stored.Close()
	err := l.search(ctx, stored)
	if err == nil {
		err = l.resolve(ctx, stored)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (in *Input) newLocated(ctx context.Context) *Located {
	l := &Located{Input: in, scratch: spill.NewFile(in.TempDir), allInserted: !in.traits.LooksUp}
	l.verdicts = spill.NewSpool(in.Budget, l.scratch)
	l.cacheLife, l.endCache = context.WithCancel(ctx)
	return l
}

// Hits returns the files that hold a key of the input.
func (l *Located) Hits() (files []fileview.File) {
	for _, f := range l.files {
		if f.hit.Load() {
			files = append(files, f.File)
		}
	}
	return files
}

// Close frees what Locate kept. The input stays.
func (l *Located) Close() {
	for _, f := range l.files {
		l.uncache(f)
	}
	l.endCache()
	l.verdicts.Close()
	l.closeFile(l.scratch)
}

func (l *Located) uncache(f *oldFile) {
	if f.cached != nil {
		f.cached.close()
		l.Budget.Drop(memory.Index, f.cachedBytes)
		f.cached = nil
	}
}

// search spools the stored keys that may be in the input.
func (l *Located) search(ctx context.Context, stored *spill.Spool) error {
	if len(l.files) == 0 {
		return nil
	}
	l.Budget.Hold(memory.Index, l.probeBytes())
	defer l.Budget.Drop(memory.Index, l.probeBytes())
	p, err := l.newProbe()
	defer p.close()
	if err != nil {
		return err
	}
	l.Known.want(l.files)
	l.meter.Begin("locate", int64(len(l.files)))
	limit := 2 * l.Queue.Workers()
	if l.Store.Traits().Remote {
		limit = max(limit, remoteFiles)
	}
	return forEach(ctx, len(l.files), limit, func(ctx context.Context, i int) error {
		defer l.meter.Advance(1)
		s := &fileSearch{Located: l, probe: p, stored: stored, file: l.files[i]}
		return inFile(s.file.File, l.reserved(ctx, l.meter, s.footprint(), func() error { return s.run(ctx) }))
	})
}
