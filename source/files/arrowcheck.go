package files

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/weirlake/weir/internal/errs"
)

// arrow-go allocates for whatever count or length it reads, so one flipped bit can
// end the process. This file checks them first. Like arrow-go, it panics on an
// offset that leads outside a flatbuffer, and guard makes an error of that.

// The slots of Arrow's flatbuffer tables, from its Schema.fbs, Message.fbs and File.fbs.
const (
	messageHeader  = 2
	footerSchema   = 1
	schemaFields   = 1
	schemaMetadata = 2
	fieldChildren  = 5
	fieldMetadata  = 6
)

const mostSchemaBytes = 64 << 20

// ipcOptions keep a reader from allocating more than a sound file needs.
func (f *file) ipcOptions() []ipc.Option {
	options := []ipc.Option{ipc.WithAllocator(boundedAllocator{arrowmemory.DefaultAllocator})}
	if f.gzipped {
		return options // arrow-go's own limits hold
	}
	return append(options, ipc.WithMetadataSizeLimit(min(f.size, mostSchemaBytes)), ipc.WithBodySizeLimit(f.size))
}

// boundedAllocator refuses a buffer that is too large for a column of a table's batch.
type boundedAllocator struct{ arrowmemory.Allocator }

func (a boundedAllocator) Allocate(size int) []byte {
	if size > math.MaxInt32 {
		panic(fmt.Sprintf("it asks for a buffer of %d bytes, and a batch may have 2 GiB", size))
	}
	return a.Allocator.Allocate(size)
}

// checkStreamSchema consumes the first message of a stream.
func checkStreamSchema(content io.Reader) error {
	var prefix struct{ Continuation, Length uint32 }
	if err := binary.Read(content, binary.LittleEndian, &prefix); err != nil {
		return err
	}
	return checkSchemaIn(io.LimitReader(content, int64(prefix.Length)), messageHeader)
}

func checkFileSchema(r io.ReaderAt, size int64) error {
	const tailBytes = 4 + len("ARROW1")
	end := size - int64(tailBytes)
	var length uint32
	if err := binary.Read(io.NewSectionReader(r, end, 4), binary.LittleEndian, &length); err != nil {
		return err
	}
	if int64(length) > end {
		return errs.BadInput("the Arrow file does not end with a footer: is it cut short?")
	}
	return checkSchemaIn(io.NewSectionReader(r, end-int64(length), int64(length)), footerSchema)
}

// checkSchemaIn reads a flatbuffer whose root has a schema in a slot.
func checkSchemaIn(source io.Reader, slot int) error {
	data, err := io.ReadAll(io.LimitReader(source, mostSchemaBytes))
	if err != nil {
		return err
	}
	root := flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}
	schema := flatbuffers.Table{Bytes: data, Pos: root.Indirect(root.Pos + slotOffset(root, slot))}
	room := len(data) / flatbuffers.SizeUOffsetT
	if !countsFit(schema, schemaFields, schemaMetadata, &room, 0) {
		return errs.BadInput("the file is damaged: its schema has fewer fields than it counts")
	}
	return nil
}

func slotOffset(table flatbuffers.Table, slot int) flatbuffers.UOffsetT {
	position := (flatbuffers.VtableMetadataFields + slot) * flatbuffers.SizeVOffsetT
	return flatbuffers.UOffsetT(table.Offset(flatbuffers.VOffsetT(position)))
}

// countsFit takes the fields and metadata of a schema or a field, at any depth,
// from the number that the flatbuffer has room for.
func countsFit(table flatbuffers.Table, fieldsSlot, metadataSlot int, room *int, depth int) bool {
	const deepest = 128
	if metadata := slotOffset(table, metadataSlot); metadata != 0 {
		*room -= table.VectorLen(metadata)
	}
	fields := slotOffset(table, fieldsSlot)
	if fields == 0 {
		return *room >= 0
	}
	count := table.VectorLen(fields)
	*room -= count
	for i := 0; i < count && *room >= 0; i++ {
		position := table.Indirect(table.Vector(fields) + flatbuffers.UOffsetT(i*flatbuffers.SizeUOffsetT))
		field := flatbuffers.Table{Bytes: table.Bytes, Pos: position}
		if depth == deepest || !countsFit(field, fieldChildren, fieldMetadata, room, depth+1) {
			return false
		}
	}
	return *room >= 0
}
