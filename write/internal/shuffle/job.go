// Package shuffle runs the stages of an upsert on many machines. Where one process
// would spool keys and verdicts, its tasks send them to each other as parts:
//
//	Split    input rows  \  by key              by file or
//	                      >--------> Resolve  ------------> Write
//	Search   stored keys /  (bucket)          partition (target)
//
// Resolve runs the stages prepare and locate, and Write runs plan and merge. There
// are as many targets as buckets, so a shuffle's width does not grow with the table.
// What a task sends depends on its input's batches alone: two attempts can be mixed,
// and two attempts at a file hold the same rows.
package shuffle

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/prepare"
)

// errKeysInLogs refuses rows that verdicts cannot name by their place in a base file.
var errKeysInLogs = fmt.Errorf("%w: another engine has put new keys in log files: compact the table, "+
	"and run the job again", props.ErrUnsupported)

// Job is what every worker must know of a distributed upsert.
type Job struct {
	Slices     []fileview.Slice
	Tombstones []fileview.StateFile
	// Began is the time by which tombstones are written and expire.
	Began   time.Time
	Frozen  map[fileview.Group]bool
	Buckets int
	Seed    uuid.UUID
	Sizes   layout.Sizes

	// SetInput fills in the rest.
	Properties    []byte
	Schema        string
	CheckSpelling bool
	// Columns is an Arrow stream, with no batch, of the columns that are shuffled.
	Columns []byte
	Partial bool
	// Added names the shuffled columns in which no stored row has a value.
	Added []string
}

// SetInput checks a request, whose one stream gives only the input's schema.
// stored is the table's schema before the job.
func (j *Job) SetInput(r *prepare.Request, stored *arrow.Schema) error {
	if slices.ContainsFunc(j.Slices, func(s fileview.Slice) bool { return s.Base == nil }) {
		return errKeysInLogs
	}
	table := r.Table
	_, columns, err := prepare.Describe(r)
	if err != nil {
		return err
	}
	j.Schema, j.CheckSpelling = table.Schema.Avro(), table.CheckSpelling
	j.Partial = r.Partial
	placing := layout.TopLevel(table.Keys.Columns())
	for _, f := range columns.Fields() {
		isNew := len(j.Slices) == 0 || !stored.HasField(f.Name)
		brought := f.Name != schema.IsDeleted || r.Streams[0].Schema().HasField(f.Name)
		places := slices.Contains(placing, f.Name) || len(keys.DerivedFrom(table.Properties, f.Name)) > 0
		if isNew && brought && !places {
			j.Added = append(j.Added, f.Name)
		}
	}
	j.Columns, err = appendRows(nil, columns)
	if err != nil {
		return err
	}
	// A worker has no stored row at hand from which to tell how keys are spelled.
	j.Properties, err = table.Keys.Pin(table.Properties).Encode()
	return err
}

// MayHold returns a test for the partitions that may hold a key of an input with
// rows in the given ones.
func MayHold(table *layout.Table, partitions []string) func(partition string) bool {
	partitions = slices.Sorted(slices.Values(partitions))
	anywhere := !table.Scoped() && len(partitions) > 0
	return func(partition string) bool {
		_, named := slices.BinarySearch(partitions, partition)
		return named || anywhere
	}
}

// Marshal serialises a Job, a Report or an Outcome.
func Marshal[T Job | Report | Outcome](value *T) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

// Unmarshal undoes Marshal.
func Unmarshal[T Job | Report | Outcome](data []byte) (*T, error) {
	value := new(T)
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(value); err != nil {
		return nil, fmt.Errorf("reading a %T: %w", value, err)
	}
	return value, nil
}
