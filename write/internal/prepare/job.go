package prepare

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/hudi/ordering"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/keyed"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/segment"
)

// segmentJob prepares one segment.
type segmentJob struct {
	stream *stream
	in     *Input
	seg    *segment.Segment

	masks       *batchMasks // nil if no row can keep values
	partitionOf func(row int) int32
	regrouping  regrouping
	// skipsKeys means that no spooled key says what partition a row is in.
	skipsKeys bool
}

// scratch is what a worker reuses from one job to the next.
type scratch struct {
	vectors  []encode.Vector
	ordering ordering.Value
}

func scratchOf(w *cpu.Worker, s *stream) *scratch {
	local := cpu.Local[scratch](w)
	if len(local.vectors) < len(s.table.Ordering) {
		local.vectors = make([]encode.Vector, len(s.table.Ordering))
	}
	return local
}

func (j *segmentJob) run(w *cpu.Worker, raw rawSegment) error {
	s := j.stream
	if s.traits.KeepsMeta {
		return j.holdStored(raw)
	}
	local, staging := scratchOf(w, s), cpu.Local[spill.Staging](w)
	k, err := s.key(j.in.env.Allocator, raw, local.vectors)
	if err != nil {
		return err
	}
	defer k.release()
	if s.masker != nil {
		j.masks, err = s.masker.mask(k.Batch, raw.firstRow)
		if err != nil {
			return err
		}
	}
	j.numberPartitions(k.paths, k.pathOfRow)
	if !s.traits.StoresRows {
		return j.spoolKeys(k, staging, local)
	}
	j.regrouping = regroup(len(k.paths), k.pathOfRow)
	j.skipsKeys = (!s.traits.LooksUp || j.mayDefer()) && j.allPlain(k, local)
	if !j.skipsKeys {
		err = j.spoolKeys(k, staging, local)
	} else if s.traits.LooksUp {
		err = j.deferKeys(k, staging)
	}
	if err != nil {
		return err
	}
	return j.hold(k.Batch, k.keys)
}

// allPlain reports whether spoolKeys would refuse no row, and flag none.
func (j *segmentJob) allPlain(k *Keyed, local *scratch) bool {
	if j.masks != nil {
		return false
	}
	deleted, canBeLong := deleteFlags(k.Batch), j.stream.orderingCanBeLong()
	for row := range j.seg.Rows {
		if len(k.Key(row)) > keyed.MaxBytes || deleted != nil && deleted.IsValid(row) && deleted.Value(row) {
			return false
		}
		if !canBeLong {
			continue
		}
		local.ordering = k.AppendOrdering(local.ordering[:0], row)
		if len(local.ordering) > keyed.MaxBytes {
			return false
		}
	}
	return true
}

// holdStored takes rows that come from the table, and so need no checks.
func (j *segmentJob) holdStored(raw rawSegment) error {
	batch, err := j.stream.conform(j.in.env.Allocator, raw)
	if err != nil {
		return err
	}
	defer batch.Release()
	ids := j.in.Rows.Partitions.Add(j.stream.partition)
	j.partitionOf = func(int) int32 { return ids[0] }
	return j.hold(batch, nil)
}

func (j *segmentJob) numberPartitions(paths []string, pathOfRow []int32) {
	ids := j.in.Rows.Partitions.Add(paths...)
	switch {
	case len(paths) == 0:
		j.partitionOf = func(int) int32 { return segment.NoPartition }
	case pathOfRow == nil:
		j.seg.OnePartition = true
		j.partitionOf = func(int) int32 { return ids[0] }
	default:
		j.partitionOf = func(row int) int32 { return ids[pathOfRow[row]] }
	}
}

// spoolKeys checks the rows' keys, and spools them if they are looked up.
func (j *segmentJob) spoolKeys(k *Keyed, staging *spill.Staging, local *scratch) error {
	deleted := deleteFlags(k.Batch)
	if k.valueOfRow != nil {
		j.in.HasResets.Store(true)
	}
	staging.Begin(j.in.Keys)
	e := keyed.Entry{Holder: j.seg.ID}
	for row := range j.seg.Rows {
		local.ordering = k.AppendOrdering(local.ordering[:0], row)
		e.Key, e.Ordering = k.Key(row), local.ordering
		e.Row, e.Arrival = j.regrouping.place(row), uint16(row)
		e.Partition = j.partitionOf(row)
		e.Flags, e.Mask = 0, nil
		switch {
		case j.stream.onlyAlive:
			e.Flags = keyed.OnlyAlive
		case k.lacksOrdering(row):
			e.Flags = keyed.Deletes | keyed.Resets
		case !j.stream.traits.StoresRows, deleted != nil && deleted.IsValid(row) && deleted.Value(row):
			e.Flags = keyed.Deletes
		case j.masks != nil:
			flags, err := j.masks.flagsOf(row)
			if err != nil {
				return err
			}
			e.Flags, e.Mask = flags, j.masks.masks.Of(row)
		}

		looksUp := j.stream.traits.LooksUp
		if max(len(e.Key), len(e.Ordering)) > keyed.MaxBytes || (!looksUp && e.Flags == keyed.Deletes) {
			return j.refuse(&e, row)
		}
		if looksUp {
			e.Hash = j.in.Hasher.Hash(e.Key, e.Partition)
			e.AddTo(staging)
		}
	}
	return staging.End()
}

// refuse says what spoolKeys found wrong with a row.
func (j *segmentJob) refuse(e *keyed.Entry, row int) error {
	at, properties := j.seg.FirstRow+int64(row), j.stream.table.Properties
	switch {
	case len(e.Key) > keyed.MaxBytes:
		return badRow(at, properties.KeyFields, "the key has over %d bytes", keyed.MaxBytes)
	case len(e.Ordering) > keyed.MaxBytes:
		return badRow(at, properties.OrderingFields, "the ordering value has over %d bytes", keyed.MaxBytes)
	default:
		return badRow(at, []string{schema.IsDeleted}, "an insert cannot delete: upsert instead")
	}
}

func deleteFlags(batch arrow.RecordBatch) (flags *array.Boolean) {
	for _, i := range batch.Schema().FieldIndices(schema.IsDeleted) {
		flags, _ = batch.Column(i).(*array.Boolean)
	}
	return flags
}

// hold puts the segment's rows into the input.
func (j *segmentJob) hold(conformed arrow.RecordBatch, keys arrow.Array) error {
	var masks layout.Masks
	if j.masks != nil {
		masks = j.masks.masks
	}
	assembled := j.stream.rows.Assemble(j.in.env.Allocator, conformed, keys, masks)
	defer assembled.Release()
	batch, err := j.regrouping.apply(assembled)
	if err != nil {
		return err
	}
	defer batch.Release()
	if j.seg.OnePartition || j.skipsKeys || !j.stream.traits.LooksUp {
		j.seg.PartitionOf = j.regrouping.partitionsByPlace(j.partitionOf)
	}
	if j.in.inMemory {
		j.in.Rows.HoldInMemory(j.seg, batch)
		return nil
	}
	return j.in.Rows.Hold(j.seg, batch)
}
