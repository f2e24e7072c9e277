package metatable

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"strings"
	"sync"

	"github.com/twmb/avro"
)

// recordDefinition is HoodieMetadataRecord. Java resolves it by name against its own.
//
//go:embed record.avsc
var recordDefinition []byte

// The types of record.
const (
	partitionsType     = 1
	filesType          = 2
	columnStatsType    = 3
	locationType       = 5
	partitionStatsType = 6
)

// A record is the value of one key. One of its parts is set, as its Type says.
type record struct {
	Type     int32               `avro:"type"`
	Files    map[string]fileInfo `avro:"filesystemMetadata,omitzero"`
	Stats    *stats              `avro:"ColumnStatsMetadata"`
	Location *location           `avro:"recordIndexMetadata"`

	// These stay empty.
	Key           string  `avro:"key"`
	CommitTime    *string `avro:"_hoodie_commit_time"`
	Seqno         *string `avro:"_hoodie_commit_seqno"`
	RecordKey     *string `avro:"_hoodie_record_key"`
	PartitionPath *string `avro:"_hoodie_partition_path"`
	FileName      *string `avro:"_hoodie_file_name"`
	Bloom         any     `avro:"BloomFilterMetadata"`
	Secondary     any     `avro:"SecondaryIndexMetadata"`
}

type fileInfo struct {
	Size    int64 `avro:"size"`
	Deleted bool  `avro:"isDeleted"`
}

// stats describes one column of a file or of a partition.
type stats struct {
	// Name is that of the file or the partition.
	Name   string `avro:"fileName"`
	Column string `avro:"columnName"`
	// Min and Max are wrapped values. Nil says that the column has no value.
	Min               any   `avro:"minValue"`
	Max               any   `avro:"maxValue"`
	Values            int64 `avro:"valueCount"`
	Nulls             int64 `avro:"nullCount"`
	CompressedBytes   int64 `avro:"totalSize"`
	UncompressedBytes int64 `avro:"totalUncompressedSize"`
	Deleted           bool  `avro:"isDeleted"`
	// Tight makes the record replace an earlier one. Otherwise it widens it.
	Tight bool `avro:"isTightBound"`
	// Type is nil in the first version of the statistics.
	Type *valueType `avro:"valueType"`
}

type valueType struct {
	Ordinal int32 `avro:"typeOrdinal"`
	// Details is "precision,scale" for a decimal.
	Details *string `avro:"additionalInfo"`
}

// A location is the file group that holds a key.
type location struct {
	Partition string `avro:"partitionName"`
	// The group's id is High and Low as a UUID, a dash and Counter, unless Encoding says that it is ID.
	High     int64  `avro:"fileIdHighBits"`
	Low      int64  `avro:"fileIdLowBits"`
	Counter  int32  `avro:"fileIndex"`
	ID       string `avro:"fileId"`
	Encoding int32  `avro:"fileIdEncoding"`
	Millis   int64  `avro:"instantTime"`
	Position *int64 `avro:"position"`
}

// recordSchemas are the forms of the schema that Weir writes.
type recordSchemas struct {
	// forCommits lacks the meta columns, which forFiles has.
	forCommits, forFiles string
	parsed               *avro.Schema
}

var ownSchemas = sync.OnceValues(func() (s recordSchemas, err error) {
	var compact bytes.Buffer
	if err := json.Compact(&compact, recordDefinition); err != nil {
		return s, err
	}
	const opening = `"fields":[`
	fields := opening
	for _, name := range []string{"commit_time", "commit_seqno", "record_key", "partition_path", "file_name"} {
		fields += `{"name":"_hoodie_` + name + `","type":["null","string"],"default":null},`
	}
	s.forCommits = compact.String()
	s.forFiles = strings.Replace(s.forCommits, opening, fields, 1)
	s.parsed, err = avro.Parse(s.forFiles)
	return s, err
})

func (r *record) encode() ([]byte, error) {
	own, err := ownSchemas()
	if err != nil {
		return nil, err
	}
	return own.parsed.Encode(r)
}

// A decoder reads the values of files that have one schema. Older releases of Hudi have fewer fields.
type decoder struct {
	schema *avro.Schema
	// same says that the values are spelled as Weir spells them.
	same bool
}

// decoders holds a decoder for each schema met so far.
type decoders map[string]*decoder

func (known decoders) of(text string) (*decoder, error) {
	if d, ok := known[text]; ok {
		return d, nil
	}
	own, err := ownSchemas()
	if err != nil {
		return nil, err
	}
	written, err := avro.Parse(text)
	if err != nil {
		return nil, err
	}
	d := &decoder{schema: own.parsed, same: bytes.Equal(written.Canonical(), own.parsed.Canonical())}
	if !d.same {
		d.schema, err = avro.Resolve(written, own.parsed)
		if err != nil {
			return nil, err
		}
	}
	known[text] = d
	return d, nil
}

func (d *decoder) decode(value []byte) (*record, error) {
	r := new(record)
	if _, err := d.schema.Decode(value, r, avro.TaggedUnions()); err != nil {
		return nil, unusable("a record does not parse: %w", err)
	}
	return r, nil
}
