package write

import (
	"fmt"
	"iter"
	"slices"

	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/engine"
)

const (
	splitStage = iota
	searchStage
	resolveStage
	writeStage
)

// Report is what one attempt at a job's task did.
type Report struct {
	Job         uuid.UUID
	Stage, Task int
	// Input stands for the Task of a split. It is the same for each attempt.
	Input uint64
	// Rows counts the input's rows, as a split sent them or a bucket got them.
	Rows int64
	// Sent and Received count parts of stored keys, and single verdicts.
	Sent, Received int64
	Counts
	Written         []engine.Written
	Copied, Encoded int64
}

// Outcome is what a job's tasks did in all.
type Outcome struct {
	Partitions []string
	Counts
	Written         []engine.Written
	Copied, Encoded int64
}

// Sign serialises a report of this node's.
func (n *Node) Sign(r *Report) ([]byte, error) {
	r.Job = n.job.Seed
	return Marshal(r)
}

// Sum keeps one attempt at each task. It fails if rows, stored keys or verdicts
// went missing on the way, which would duplicate or lose rows.
func (n *Node) Sum(partitions []string, reports iter.Seq[[]byte]) (*Outcome, error) {
	o := new(Outcome)
	var rows, sent, received [writeStage + 1]int64
	type task struct {
		stage, number int
		input         uint64
	}
	done := map[task]bool{}
	for data := range reports {
		r, err := Unmarshal[Report](data)
		switch {
		case err != nil:
			return nil, err
		case r.Job != n.job.Seed:
			return nil, fmt.Errorf("the report of task %d is from another job", r.Task)
		case done[task{r.Stage, r.Task, r.Input}]:
			continue
		}
		done[task{r.Stage, r.Task, r.Input}] = true
		rows[r.Stage] += r.Rows
		sent[r.Stage], received[r.Stage] = sent[r.Stage]+r.Sent, received[r.Stage]+r.Received
		o.Counts, o.Written = o.plus(r.Counts), append(o.Written, r.Written...)
		o.Copied, o.Encoded = o.Copied+r.Copied, o.Encoded+r.Encoded
	}

	// A partition that the caller left out must not go unsearched.
	o.Partitions = slices.Clone(partitions)
	for _, w := range o.Written {
		o.Partitions = append(o.Partitions, w.File.Partition)
	}
	slices.Sort(o.Partitions)
	o.Partitions = slices.Compact(o.Partitions)
	for _, file := range n.Searches(o.Partitions) {
		if !done[task{stage: searchStage, number: file}] {
			return nil, fmt.Errorf("the job is incomplete: there is no report of a search of file %d", file)
		}
	}
	if sent[searchStage] != received[resolveStage] || sent[resolveStage] != received[writeStage] {
		return nil, fmt.Errorf("the job is incomplete: buckets report %d of %d parts with stored keys, and targets %d of %d changes",
			received[resolveStage], sent[searchStage], received[writeStage], sent[resolveStage])
	}
	if rows[splitStage] != rows[resolveStage] {
		return nil, fmt.Errorf("the job is incomplete: buckets report %d input rows, and the reports of Split %d: a part or a report was lost",
			rows[resolveStage], rows[splitStage])
	}
	return o, nil
}
