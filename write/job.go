package write

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/google/uuid"
	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// Job is an upsert whose stages run on many machines, with a shuffle in the
// place of the spools of keys and of verdicts:
//
//	Split    input rows  \  by key              by file or
//	                      >--------> Resolve  ------------> Write
//	Search   stored keys /  (bucket)          partition (target)
//
// There are as many targets as buckets, so a shuffle's width does not grow with
// the table. What a task sends depends on its input's batches alone: two attempts
// can be mixed, and two attempts at a file hold the same rows.
type Job struct {
	Properties []byte
	Schema     string
	// Rows is an Arrow stream, with no batch, of the columns that are shuffled.
	Rows    []byte
	Partial bool
	// Added names the columns of Rows in which no stored row has a value.
	Added []string
	// Sampled means that Properties spell keys as one stored row does, and others may not.
	Sampled bool
	Files   []fileview.File
	Frozen  map[fileview.Group]bool
	Buckets int
	Seed    uuid.UUID

	Encoding                 encode.Options
	FileBytes, RowGroupBytes int64
}

// NewJob checks a request, whose one stream gives only the input's schema.
// stored is the table's schema before the job.
func (w *Writer) NewJob(r *Request, stored *arrow.Schema, files []fileview.File, buckets int, o PlanOptions) (j *Job, err error) {
	preparers, _, err := r.preparers()
	if err != nil {
		return nil, err
	}
	j = &Job{
		Schema: r.Schema.Avro(), Partial: r.Partial, Sampled: r.sampled, Files: files, Frozen: map[fileview.Group]bool{}, Buckets: buckets, Seed: o.Seed,
		Encoding: w.Encoding, FileBytes: w.FileBytes, RowGroupBytes: w.RowGroupBytes,
	}
	for _, f := range files {
		if o.Frozen(f) {
			j.Frozen[f.Group()] = true
		}
	}
	placing := topLevel(r.Keys.Columns())
	fields := preparers[0].conformed.Fields()
	for _, f := range fields {
		if (len(files) == 0 || !stored.HasField(f.Name)) && !slices.Contains(placing, f.Name) && len(keys.DerivedFrom(r.properties, f.Name)) == 0 {
			j.Added = append(j.Added, f.Name)
		}
	}
	if !preparers[0].conformed.HasField(schema.IsDeleted) { // any input may bring it
		fields = append(fields, directives[0])
	}
	if j.Rows, err = appendRows(nil, arrow.NewSchema(fields, nil)); err != nil {
		return nil, err
	}
	j.Properties, err = r.Keys.Pin(r.properties).Encode()
	return j, err
}

// Added returns the columns that the job brings.
func (n *Node) Added() []arrow.Field {
	return slices.DeleteFunc(n.rows.Fields(), func(f arrow.Field) bool { return !slices.Contains(n.job.Added, f.Name) })
}

// Searches returns the numbers of the files that may hold keys of an input with
// rows in these partitions.
func (n *Node) Searches(partitions []string) (files []int) {
	mayHold := n.layout.Scope(partitions)
	for i, f := range n.job.Files {
		if mayHold(f) {
			files = append(files, i)
		}
	}
	return files
}

// Scope returns a test for the files that may hold keys of such an input.
func (l *Layout) Scope(partitions []string) func(fileview.File) bool {
	partitions, scoped := slices.Sorted(slices.Values(partitions)), l.withinPartition()
	return func(f fileview.File) bool {
		_, named := slices.BinarySearch(partitions, f.Partition)
		return named || !scoped && len(partitions) > 0
	}
}

// Node runs a job's tasks in one process. It is safe for concurrent use.
type Node struct {
	job    *Job
	writer Writer
	layout *Layout
	rows   *arrow.Schema
	form   *stashed
	// targets has the target of each of the job's files.
	targets []int32
}

// Join returns a node that has the writer's resources and the job's settings.
func (w *Writer) Join(j *Job) (*Node, error) {
	n := &Node{job: j, writer: *w}
	n.writer.Encoding, n.writer.FileBytes, n.writer.RowGroupBytes = j.Encoding, j.FileBytes, j.RowGroupBytes
	p, err := props.Parse(j.Properties)
	if err != nil {
		return nil, err
	}
	s, err := schema.FromAvro(j.Schema)
	if err != nil {
		return nil, err
	}
	if n.layout, err = NewLayout(p, s); err != nil {
		return nil, err
	}
	n.layout.sampled = j.Sampled
	empty, err := ipc.NewReader(bytes.NewReader(j.Rows))
	if err != nil {
		return nil, err
	}
	defer empty.Release()
	n.rows = empty.Schema()
	n.assignFiles()
	_, n.form, err = n.request(empty).preparers()
	return n, err
}

func (n *Node) request(streams ...array.RecordReader) *Request {
	return &Request{Layout: n.layout, Traits: Traits{LooksUp: true, StoresRows: true}, Streams: streams, Partial: n.job.Partial, Meter: new(Meter)}
}

// keySeed and bucketOf place a key alike in every process.
func (in *Input) keySeed(partition string) uint64 {
	if in.scoped {
		return xxh3.HashString(partition)
	}
	return 0
}

func (n *Node) bucketOf(key []byte, seed uint64) int {
	return int(xxh3.HashSeed(key, seed) % uint64(n.job.Buckets))
}

// targetOf deals a partition's files, and the shards of its inserts, to targets.
func (n *Node) targetOf(partition string, i int) int {
	return int((xxh3.HashString(partition)>>1 + uint64(i)) % uint64(n.job.Buckets))
}

// assignFiles deals the smallest files first, so that they meet the inserts.
func (n *Node) assignFiles() {
	files := n.job.Files
	order := make([]int, len(files))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(files[a].Partition, files[b].Partition), cmp.Compare(files[a].Size, files[b].Size))
	})
	n.targets = make([]int32, len(files))
	first := 0
	for rank, i := range order {
		if files[i].Partition != files[order[first]].Partition {
			first = rank
		}
		n.targets[i] = int32(n.targetOf(files[i].Partition, rank-first))
	}
}

func checkNumber(what string, number, count int) error {
	if number < 0 || number >= count {
		return fmt.Errorf("there is no %s %d: the job has %d", what, number, count)
	}
	return nil
}

// Marshal serialises a Job, a Report or an Outcome.
func Marshal(value any) ([]byte, error) {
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
