package main

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
)

// The generator's source is part of a cached history's name, so that an edit
// never meets stale inputs.
var (
	//go:embed column.go
	columnSource string
	//go:embed scenario.go
	scenarioSource string
	//go:embed model.go
	modelSource string
	//go:embed digest.go
	digestSource string
)

// A history is a scenario's operations as Arrow IPC files, and their outcome.
type history struct {
	scenario
	steps []step
	want  digest
}

type step struct {
	op   op
	file string
}

// ordinary is a load, some upserts and a delete.
func ordinary(upserts int) []op {
	return slices.Concat([]op{opLoad}, slices.Repeat([]op{opUpsert}, upserts), []op{opDelete})
}

// newHistory generates the inputs below root, unless an earlier run did.
func newHistory(root string, s scenario, ops []op) (history, error) {
	version := hashString(fmt.Sprint(columnSource, scenarioSource, modelSource, digestSource, s.count, ops))
	dir := filepath.Join(root, fmt.Sprintf("%s-%d-%08x", s.name, s.rows, uint32(version)))
	h := history{scenario: s}
	for i, o := range ops {
		h.steps = append(h.steps, step{o, filepath.Join(dir, fmt.Sprintf("%03d-%s.arrow", i, o))})
	}
	outcome := filepath.Join(dir, "digest.json") // written last
	if saved, err := os.ReadFile(outcome); err == nil {
		return h, json.Unmarshal(saved, &h.want)
	}
	err := os.MkdirAll(dir, 0o755)
	if err != nil {
		return h, err
	}
	m := newModel(s)
	for _, step := range h.steps {
		if err := writeArrow(step.file, m.next(step.op)); err != nil {
			return h, err
		}
	}
	h.want, err = m.digest()
	if err != nil {
		return h, err
	}
	return h, writeJSON(outcome, h.want)
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

func writeArrow(path string, rows array.RecordReader) (err error) {
	defer rows.Release()
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	buffered := bufio.NewWriterSize(f, 1<<20)
	w, err := ipc.NewFileWriter(buffered, ipc.WithSchema(rows.Schema()))
	if err != nil {
		return err
	}
	for rows.Next() {
		if err := w.Write(rows.RecordBatch()); err != nil {
			return err
		}
	}
	return errors.Join(rows.Err(), w.Close(), buffered.Flush())
}

// streamArrow reads a file a batch at a time. Closing it is left to the caller.
func streamArrow(path string) (array.RecordReader, io.Closer, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	r, err := ipc.NewFileReader(f)
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return array.ReaderFromIter(r.Schema(), func(yield func(arrow.RecordBatch, error) bool) {
		for i := range r.NumRecords() {
			if !yield(r.RecordBatchAt(i)) {
				return
			}
		}
	}), f, nil
}

// resident reads all the rows into memory.
func resident(rows array.RecordReader) (array.RecordReader, error) {
	defer rows.Release()
	var batches []arrow.RecordBatch
	for rows.Next() {
		rows.RecordBatch().Retain()
		batches = append(batches, rows.RecordBatch())
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return array.NewRecordReader(rows.Schema(), batches)
}
