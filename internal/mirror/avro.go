package mirror

import (
	"bytes"
	"compress/flate"
	_ "embed"
	"errors"
	"io"
	"sync"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// The schemas hold those fields of Iceberg's specification that the mirror fills.
var (
	//go:embed manifest.avsc
	manifestSchemaText string
	//go:embed manifest_list.avsc
	listSchemaText string

	manifestSchema = sync.OnceValues(func() (*avro.Schema, error) { return avro.Parse(manifestSchemaText) })
	listSchema     = sync.OnceValues(func() (*avro.Schema, error) { return avro.Parse(listSchemaText) })
)

// The status of an entry says whether its manifest's snapshot added the file.
const (
	statusExisting = 0
	statusAdded    = 1
	statusDeleted  = 2
)

// entry is a record of a manifest: one base file.
type entry struct {
	Status       int      `avro:"status"`
	SnapshotID   int64    `avro:"snapshot_id"`
	Sequence     int64    `avro:"sequence_number"`
	FileSequence int64    `avro:"file_sequence_number"`
	File         dataFile `avro:"data_file"`
}

type dataFile struct {
	Content   int      `avro:"content"`
	Path      string   `avro:"file_path"`
	Format    string   `avro:"file_format"`
	Partition struct{} `avro:"partition"`
	Rows      int64    `avro:"record_count"`
	Bytes     int64    `avro:"file_size_in_bytes"`
	Values    []count  `avro:"value_counts"`
	Nulls     []count  `avro:"null_value_counts"`
	NaNs      []count  `avro:"nan_value_counts"`
	Lower     []bound  `avro:"lower_bounds"`
	Upper     []bound  `avro:"upper_bounds"`
}

type count struct {
	FieldID int   `avro:"key"`
	Value   int64 `avro:"value"`
}

type bound struct {
	FieldID int    `avro:"key"`
	Value   []byte `avro:"value"`
}

// manifestFile is a record of a manifest list: one manifest.
type manifestFile struct {
	Path          string `avro:"manifest_path"`
	Length        int64  `avro:"manifest_length"`
	SpecID        int    `avro:"partition_spec_id"`
	Content       int    `avro:"content"`
	Sequence      int64  `avro:"sequence_number"`
	MinSequence   int64  `avro:"min_sequence_number"`
	SnapshotID    int64  `avro:"added_snapshot_id"`
	AddedFiles    int    `avro:"added_files_count"`
	ExistingFiles int    `avro:"existing_files_count"`
	DeletedFiles  int    `avro:"deleted_files_count"`
	AddedRows     int64  `avro:"added_rows_count"`
	ExistingRows  int64  `avro:"existing_rows_count"`
	DeletedRows   int64  `avro:"deleted_rows_count"`
	Partitions    []any  `avro:"partitions"`
}

// encodeAvro returns an Avro container with these records and header values.
func encodeAvro[Record any](
	parse func() (*avro.Schema, error), header map[string][]byte, records []Record,
) ([]byte, error) {
	schema, err := parse()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	// pyiceberg fails on a file that names no codec.
	w, err := ocf.NewWriter(&out, schema, ocf.WithMetadata(header), ocf.WithCodec(ocf.DeflateCodec(flate.BestSpeed)))
	if err != nil {
		return nil, err
	}
	for i := range records {
		if err := w.Encode(&records[i]); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

func decodeAvro[Record any](data []byte) (header map[string][]byte, records []Record, err error) {
	r, err := ocf.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	for {
		var record Record
		err := r.Decode(&record)
		if errors.Is(err, io.EOF) {
			return r.Metadata(), records, nil
		}
		if err != nil {
			return nil, nil, err
		}
		records = append(records, record)
	}
}
