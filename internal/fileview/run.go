package fileview

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/twmb/avro"

	"github.com/weirlake/weir/store"
)

// A run is a state file that holds sorted entries of the list:
//
//	block...   an Avro array of records
//	index      an Avro array of blockInfo
//
// A reader of a few partitions fetches the index and then only their blocks.
const (
	// RunKind is the kind of state file that a run is.
	RunKind      = "files"
	blockEntries = 512
	// A run up to smallRun bytes is fetched whole, which saves a round trip.
	smallRun = 256 << 10
)

// runInfo is what the ledger says of a run.
type runInfo struct {
	Path    string `json:"path"`
	Entries int    `json:"entries"`
	// Index is the last part of the file.
	Index extent `json:"index"`
}

// An extent is a checksummed part of a run.
type extent struct {
	Offset   int64 `json:"offset" avro:"offset"`
	Length   int64 `json:"length" avro:"length"`
	Checksum int64 `json:"checksum" avro:"checksum"`
}

type blockInfo struct {
	FirstPartition string `avro:"first"`
	LastPartition  string `avro:"last"`
	Extent         extent `avro:"extent"`
}

func (r runInfo) size() int64 { return r.Index.Offset + r.Index.Length }

// overlaps reports whether the block may hold one of some sorted partitions, nil being all.
func (b blockInfo) overlaps(partitions []string) bool {
	i, _ := slices.BinarySearch(partitions, b.FirstPartition)
	return partitions == nil || (i < len(partitions) && partitions[i] <= b.LastPartition)
}

// array wraps a slice, since an Avro schema is derived from a struct.
type array[T any] struct {
	Items []T `avro:"items"`
}

type (
	recordArray array[record]
	indexArray  array[blockInfo]
)

var (
	blockSchema = sync.OnceValues(func() (*avro.Schema, error) { return avro.SchemaFor[recordArray]() })
	indexSchema = sync.OnceValues(func() (*avro.Schema, error) { return avro.SchemaFor[indexArray]() })
)

// appendPart encodes a value at the end of data.
func appendPart(data []byte, schemaOf func() (*avro.Schema, error), value any) ([]byte, extent, error) {
	schema, err := schemaOf()
	if err != nil {
		return nil, extent{}, err
	}
	part, err := schema.Encode(value)
	at := extent{Offset: int64(len(data)), Length: int64(len(part)), Checksum: int64(crc32.ChecksumIEEE(part))}
	return append(data, part...), at, err
}

// run is a run with the parts that have been read. It is safe for concurrent use.
type run struct {
	runInfo

	mu     sync.Mutex
	index  []blockInfo
	blocks [][]entry // nil until the index is read, and each nil until it is
}

// encodeRun returns a new run, with all its parts in memory, and its file's content.
func encodeRun(path string, entries []entry) (r *run, data []byte, err error) {
	r = &run{runInfo: runInfo{Path: path, Entries: len(entries)}, blocks: [][]entry{}}
	for block := range slices.Chunk(entries, blockEntries) {
		info := blockInfo{FirstPartition: block[0].Partition, LastPartition: block[len(block)-1].Partition}
		data, info.Extent, err = appendPart(data, blockSchema, &recordArray{toRecords(block)})
		if err != nil {
			return nil, nil, err
		}
		r.index = append(r.index, info)
		r.blocks = append(r.blocks, block)
	}
	data, r.Index, err = appendPart(data, indexSchema, &indexArray{r.index})
	return r, data, err
}

// read returns the entries of some sorted partitions, nil being all.
func (r *run) read(ctx context.Context, s store.Store, partitions []string) ([]entry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.blocks == nil || len(r.unread(partitions)) > 0 {
		err := r.fetch(ctx, s, partitions)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, &MissingError{Path: r.Path}
		}
		if errors.Is(err, errDamaged) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, &MissingError{Path: r.Path, Damage: "does not match its checksum"}
		}
		if err != nil {
			return nil, err
		}
	}
	var parts [][]entry
	for i, info := range r.index {
		if info.overlaps(partitions) {
			parts = append(parts, within(r.blocks[i], partitions))
		}
	}
	return slices.Concat(parts...), nil
}

// unread returns the numbers of the blocks that are wanted and not in memory.
func (r *run) unread(partitions []string) (blocks []int) {
	for i, info := range r.index {
		if r.blocks[i] == nil && info.overlaps(partitions) {
			blocks = append(blocks, i)
		}
	}
	return blocks
}

func (r *run) fetch(ctx context.Context, s store.Store, partitions []string) error {
	file, err := s.Open(ctx, r.Path, r.size())
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // nothing was written; this also unloads
	if partitions == nil || r.size() <= smallRun {
		if _, err := file.Load(store.Range{Length: r.size()}); err != nil {
			return err
		}
	}
	if r.blocks == nil {
		var index indexArray
		if err := readPart(file, r.Index, indexSchema, &index); err != nil {
			return err
		}
		r.index = index.Items
		r.blocks = make([][]entry, len(r.index))
	}
	return r.fetchBlocks(file, r.unread(partitions))
}

func (r *run) fetchBlocks(file store.File, blocks []int) error {
	var ranges []store.Range
	for _, i := range blocks {
		ranges = append(ranges, store.Range{Offset: r.index[i].Extent.Offset, Length: r.index[i].Extent.Length})
	}
	if _, err := file.Load(ranges...); err != nil {
		return err
	}
	for _, i := range blocks {
		var block recordArray
		if err := readPart(file, r.index[i].Extent, blockSchema, &block); err != nil {
			return err
		}
		entries, err := fromRecords(block.Items)
		if err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		r.blocks[i] = entries
	}
	return nil
}

var errDamaged = errors.New("damaged")

// maxPart is far above any block or index, and keeps a damaged length from taking all memory.
const maxPart = 64 << 20

func readPart(file io.ReaderAt, at extent, schemaOf func() (*avro.Schema, error), value any) error {
	schema, err := schemaOf()
	if err != nil {
		return err
	}
	if at.Length < 0 || at.Length > maxPart {
		return errDamaged
	}
	data := make([]byte, at.Length)
	if _, err := io.ReadFull(io.NewSectionReader(file, at.Offset, at.Length), data); err != nil {
		return err
	}
	if int64(crc32.ChecksumIEEE(data)) != at.Checksum {
		return errDamaged
	}
	if _, err := schema.Decode(data, value); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}
