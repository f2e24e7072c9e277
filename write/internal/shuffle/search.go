package shuffle

import (
	"context"
	"errors"

	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/index"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/segment"
	"github.com/weirlake/weir/write/internal/work"
)

// Search sends all keys and ordering values of one of the job's slices to their buckets.
func (w *Worker) Search(ctx context.Context, number int, emit Emit) ([]byte, error) {
	if err := checkNumber("file", number, len(w.job.Slices)); err != nil {
		return nil, err
	}
	env := w.resources.Open(new(work.Meter))
	defer env.Close()
	scratch := env.NewSpillFile()
	defer env.CloseSpillFile(scratch)
	found := spill.NewSpool(env.Budget, scratch)
	defer found.Close()

	opener := oldfile.NewOpener(ctx, env, w.cache)
	baseFiles := index.BaseFiles{Env: env, Table: w.table, Sizes: w.job.Sizes, Opener: opener}
	everyKey := index.Query{
		Slices:     w.job.Slices[number : number+1],
		Partitions: []int32{segment.NoPartition},
		Hasher:     keyed.Hasher{Seed: w.cache.Seed},
	}
	_, err := baseFiles.Lookup(ctx, everyKey, found)
	opener.Close()
	if err != nil {
		return nil, err
	}

	sorted := spill.NewSpool(env.Budget, scratch)
	defer sorted.Close()
	report := w.newReport(searchStage, number)
	err = env.Reserved(ctx, 4*segment.MaxBytes, func() (err error) {
		report.Sent, err = w.sendKeys(number, found, sorted, emit)
		return err
	})
	return report.marshal(err)
}

// sendKeys cuts each bucket's keys into parts by their rows, since the order in
// which they were found differs from run to run.
func (w *Worker) sendKeys(number int, found, sorted *spill.Spool, emit Emit) (sent int64, err error) {
	perBucket := int(work.CeilDiv(found.Size(0, keyed.Buckets), int64(w.job.Buckets)*segment.MaxBytes))
	staging := new(spill.Staging).Begin(sorted)
	seed := w.keySeed(w.job.Slices[number].Partition)
	var data []byte
	var refusal error
	err = keyed.Each(found, 0, keyed.Buckets, func(k keyed.Spooled) {
		if k.Row() < 0 {
			refusal = errKeysInLogs
			return
		}
		data = appendStoredKey(data[:0], k)
		part := w.bucketOf(k.Key(), seed)*perBucket + int(k.Row())%perBucket
		copy(staging.Add(part, len(data)), data)
	})
	if err := errors.Join(err, refusal, staging.End()); err != nil {
		return 0, err
	}
	for part := range w.job.Buckets * perBucket {
		data = data[:0]
		if err := sorted.Each(part, part+1, func(entries []byte) { data = append(data, entries...) }); err != nil {
			return 0, err
		}
		if len(data) == 0 {
			continue
		}
		h := partHeader{Kind: keysPart, Source: int64(number), Count: 1}
		h.To, h.First = int64(part/perBucket), int64(part%perBucket)
		if err := w.send(emit, h, data); err != nil {
			return 0, err
		}
		sent++
	}
	return sent, nil
}

// searchedKeys is the index.Index of a bucket: the keys that the searches sent it.
// It must be asked about all the job's slices.
type searchedKeys struct {
	env   *work.Env
	parts []received
}

func (s searchedKeys) Lookup(ctx context.Context, q index.Query, found *spill.Spool) ([]*oldfile.Shape, error) {
	return nil, s.env.Reserved(ctx, 4*segment.MaxBytes, func() error {
		staging := new(spill.Staging).Begin(found)
		for _, part := range s.parts {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if err := spoolKeys(part, q, staging); err != nil {
				return err
			}
		}
		return staging.End()
	})
}

func spoolKeys(part received, q index.Query, staging *spill.Staging) error {
	number := int(part.header.Source)
	if err := checkNumber("file", number, len(q.Slices)); err != nil {
		return err
	}
	b, err := part.body()
	if err != nil {
		return err
	}
	for b.more() {
		e := b.storedKey()
		if b.err != nil {
			return b.err
		}
		e.Holder, e.Partition = int32(number), q.Partitions[number]
		e.Hash = q.Hasher.Hash(e.Key, e.Partition)
		e.AddTo(staging)
	}
	return nil
}
