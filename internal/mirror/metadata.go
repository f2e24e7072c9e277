package mirror

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/google/uuid"
)

// Keys of a snapshot's summary that only Weir writes.
const (
	// stateKey holds the State of the table that the snapshot shows.
	stateKey = "weir.state"
	// versionKey holds the number of the metadata file that Weir wrote the
	// snapshot into. Another engine's file repeats the snapshot under a later number.
	versionKey = "weir.version"
	// acceptedKey holds a digest of the other engines' files that the user knows of.
	acceptedKey = "weir.accepted"
)

// Metadata is a metadata file of Iceberg's version 2. It lists one snapshot, the
// current one, so that it never names a file that the cleaner may delete.
type Metadata struct {
	FormatVersion     int               `json:"format-version"`
	UUID              string            `json:"table-uuid"`
	Location          string            `json:"location"`
	LastSequence      int64             `json:"last-sequence-number"`
	LastUpdated       int64             `json:"last-updated-ms"`
	LastColumnID      int               `json:"last-column-id"`
	Schemas           []Schema          `json:"schemas"`
	CurrentSchemaID   int               `json:"current-schema-id"`
	PartitionSpecs    json.RawMessage   `json:"partition-specs"`
	DefaultSpecID     int               `json:"default-spec-id"`
	LastPartitionID   int               `json:"last-partition-id"`
	SortOrders        json.RawMessage   `json:"sort-orders"`
	DefaultSortOrder  int               `json:"default-sort-order-id"`
	Properties        map[string]string `json:"properties"`
	CurrentSnapshotID int64             `json:"current-snapshot-id"`
	Snapshots         []Snapshot        `json:"snapshots"`
	SnapshotLog       []logEntry        `json:"snapshot-log"`
	Refs              map[string]ref    `json:"refs"`
}

// Snapshot is an Iceberg snapshot, as its JSON spells it.
type Snapshot struct {
	ID           int64             `json:"snapshot-id"`
	Sequence     int64             `json:"sequence-number"`
	Timestamp    int64             `json:"timestamp-ms"`
	ManifestList string            `json:"manifest-list"`
	Summary      map[string]string `json:"summary"`
	SchemaID     int               `json:"schema-id"`
}

type logEntry struct {
	SnapshotID int64 `json:"snapshot-id"`
	Timestamp  int64 `json:"timestamp-ms"`
}

type ref struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
}

// newSnapshot starts the snapshot that follows previous, which may be nil. Its
// sequence number is the time, so that it still rises when a dropped mirror is
// built again: a catalog takes no lower one.
func newSnapshot(previous *Metadata, now time.Time) Snapshot {
	sequence := now.UnixMilli()
	if previous != nil {
		sequence = max(sequence, previous.LastSequence+1)
	}
	return Snapshot{ID: max(rand.Int64(), 1), Sequence: sequence, Timestamp: sequence}
}

// nextSchema numbers a schema. The number changes only when the fields do.
func nextSchema(previous *Metadata, c *columns) Schema {
	schema := Schema{Type: "struct", Fields: c.fields}
	if previous == nil {
		return schema
	}
	schema.ID = previous.CurrentSchemaID
	if !schema.SameFields(previous.Schemas[0]) {
		schema.ID++
	}
	return schema
}

// newMetadata returns the file that publishes a snapshot.
func newMetadata(location string, c *columns, schema Schema, snapshot Snapshot) (*Metadata, error) {
	mapping, err := json.Marshal(c.mapping)
	if err != nil {
		return nil, err
	}
	// Iceberg's partition field ids start at 1000.
	const noPartitionFields = 999
	return &Metadata{
		FormatVersion: 2,
		// A mirror that is built again keeps its identity in a catalog.
		UUID:            uuid.NewSHA1(uuid.NameSpaceURL, []byte(location)).String(),
		Location:        location,
		LastSequence:    snapshot.Sequence,
		LastUpdated:     snapshot.Timestamp,
		LastColumnID:    c.lastID,
		Schemas:         []Schema{schema},
		CurrentSchemaID: schema.ID,
		// Null and the empty string share a Hudi partition, which no Iceberg
		// partition can say. Column bounds skip the same files.
		PartitionSpecs:  json.RawMessage(`[{"spec-id":0,"fields":[]}]`),
		LastPartitionID: noPartitionFields,
		SortOrders:      json.RawMessage(`[{"order-id":0,"fields":[]}]`),
		Properties: map[string]string{
			"schema.name-mapping.default": string(mapping),
			// Keeps other engines from deleting the base files.
			"gc.enabled": "false",
			// Spark's vectorised reader fails on delta encodings in Iceberg 1.10.
			"read.parquet.vectorization.enabled": "false",
			// A REST catalog writes a metadata file of its own for each commit.
			"write.metadata.delete-after-commit.enabled": "true",
			"write.metadata.previous-versions-max":       strconv.Itoa(keptVersions),
		},
		CurrentSnapshotID: snapshot.ID,
		Snapshots:         []Snapshot{snapshot},
		SnapshotLog:       []logEntry{{snapshot.ID, snapshot.Timestamp}},
		Refs:              map[string]ref{"main": {snapshot.ID, "branch"}},
	}, nil
}

// ownMetadata parses a metadata file. It returns nil for one that is not as Weir
// writes it under that version.
func ownMetadata(data []byte, version int) *Metadata {
	var m Metadata
	if json.Unmarshal(data, &m) != nil || len(m.Snapshots) != 1 || len(m.Schemas) != 1 {
		return nil
	}
	if m.Snapshots[0].Summary[versionKey] != strconv.Itoa(version) {
		return nil
	}
	return &m
}
