package shuffle

import (
	"fmt"
	"iter"
	"slices"

	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/write/internal/tombstone"
	"github.com/weirlake/weir/write/internal/verdict"
)

const (
	splitStage = iota
	searchStage
	resolveStage
	writeStage
	stages
)

// Report is what one attempt at a task did.
type Report struct {
	Job         uuid.UUID
	Stage, Task int
	// Input stands for the Task of a split. It is the same for each attempt.
	Input uint64
	// Rows counts the input's rows, as a split sent them or a bucket got them.
	Rows int64
	// Sent and Received count parts of stored keys or tombstones, and single verdicts.
	Sent, Received  int64
	Counts          verdict.Counts
	Written         []fileview.Written
	Tombstones      tombstone.Change
	Copied, Encoded int64
}

// Outcome is what a job's tasks did in all.
type Outcome struct {
	Partitions      []string
	Counts          verdict.Counts
	Written         []fileview.Written
	Tombstones      tombstone.Change
	Copied, Encoded int64
}

func (w *Worker) newReport(stage, task int) *Report {
	return &Report{Job: w.job.Seed, Stage: stage, Task: task}
}

// marshal serialises the report of a task, unless that failed.
func (r *Report) marshal(failure error) ([]byte, error) {
	if failure != nil {
		return nil, failure
	}
	return Marshal(r)
}

// tally adds up one report of each task.
type tally struct {
	outcome              Outcome
	done                 map[taskID]bool
	rows, sent, received [stages]int64
}

type taskID struct {
	stage, number int
	input         uint64
}

func (t *tally) add(r *Report) {
	id := taskID{r.Stage, r.Task, r.Input}
	if t.done[id] {
		return
	}
	t.done[id] = true
	t.rows[r.Stage] += r.Rows
	t.sent[r.Stage] += r.Sent
	t.received[r.Stage] += r.Received
	t.outcome.Counts.Add(r.Counts)
	t.outcome.Written = append(t.outcome.Written, r.Written...)
	if r.Stage == writeStage && r.Task == tombstonesTarget {
		t.outcome.Tombstones = r.Tombstones
	}
	t.outcome.Copied += r.Copied
	t.outcome.Encoded += r.Encoded
}

// Sum serialises the Outcome of one attempt at each task. It fails if rows, stored
// keys or verdicts went missing on the way, which would duplicate or lose rows.
func (w *Worker) Sum(partitions []string, reports iter.Seq[[]byte]) ([]byte, error) {
	t := &tally{done: map[taskID]bool{}}
	for data := range reports {
		r, err := Unmarshal[Report](data)
		if err != nil {
			return nil, err
		}
		if r.Job != w.job.Seed || r.Stage < 0 || r.Stage >= stages {
			return nil, fmt.Errorf("the report of task %d is from another job", r.Task)
		}
		t.add(r)
	}

	// A partition that the caller left out must not go unsearched.
	partitions = slices.Clone(partitions)
	for _, written := range t.outcome.Written {
		partitions = append(partitions, written.File.Partition)
	}
	slices.Sort(partitions)
	t.outcome.Partitions = slices.Compact(partitions)
	if err := t.check(w.Searches(t.outcome.Partitions)); err != nil {
		return nil, fmt.Errorf("the job is incomplete: %w", err)
	}
	return Marshal(&t.outcome)
}

func (t *tally) check(searches []int) error {
	for _, number := range searches {
		if !t.done[taskID{stage: searchStage, number: number}] {
			return fmt.Errorf("there is no report of a search of file %d", number)
		}
	}
	if t.sent[searchStage] != t.received[resolveStage] || t.sent[resolveStage] != t.received[writeStage] {
		return fmt.Errorf("buckets report %d of %d parts with stored keys, and targets %d of %d changes",
			t.received[resolveStage], t.sent[searchStage], t.received[writeStage], t.sent[resolveStage])
	}
	if t.rows[splitStage] != t.rows[resolveStage] {
		return fmt.Errorf("buckets report %d input rows, and the reports of Split %d: a part or a report was lost",
			t.rows[resolveStage], t.rows[splitStage])
	}
	return nil
}
