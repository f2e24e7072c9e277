package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// launch begins a job with a file's columns and prints its name. Once its input
// closes, it commits and prints the result.
func launch(ctx context.Context, url, file string) (err error) {
	in, err := files.Open(ctx, []string{file}, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.Close()) }()
	t, err := table.Open(ctx, url, &table.Options{FileBytes: 32 << 10})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	result, err := t.Distribute(
		ctx,
		in.Schema(),
		&table.JobOptions{Buckets: 2},
		func(_ context.Context, job string) error {
			fmt.Println(job)
			_, err := io.Copy(io.Discard, os.Stdin)
			return err
		},
	)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

// task is one call of a Worker.
type task struct {
	Stage      string
	Number     int
	File       string
	Partitions []string
	// Values are parts, or reports.
	Values [][]byte
	// Dies kills the process right after its first put of a base file. Pauses holds
	// that put back, after the last check, until standard input closes.
	Dies, Pauses bool
}

type taskOutput struct {
	Parts      map[int][][]byte
	Partitions []string
	Files      []int
	Report     []byte
}

// work runs the JSON task on its standard input, and prints a taskOutput.
func work(ctx context.Context, url, job string) (err error) {
	var k task
	if err := json.NewDecoder(os.Stdin).Decode(&k); err != nil {
		return err
	}
	st, err := store.Open(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, st.Close()) }()
	t, err := table.Open(ctx, url, &table.Options{Store: mortalStore{st, k}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	w, err := t.Join(ctx, job)
	if err != nil {
		return err
	}
	out := &taskOutput{Parts: map[int][][]byte{}}
	if err := k.run(ctx, w, out); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(out)
}

func (k task) run(ctx context.Context, w *table.Worker, out *taskOutput) (err error) {
	emit := func(to int, part []byte) error {
		out.Parts[to] = append(out.Parts[to], part)
		return nil
	}
	switch k.Stage {
	case "split":
		var in *files.Input
		in, err = files.Open(ctx, []string{k.File}, nil)
		if err == nil {
			out.Partitions, out.Report, err = w.Split(ctx, int64(k.Number), in.Streams(ctx)[0], emit)
			err = errors.Join(err, in.Close())
		}
	case "searches":
		out.Files = w.Searches(k.Partitions)
	case "search":
		out.Report, err = w.Search(ctx, k.Number, emit)
	case "resolve":
		out.Report, err = w.Resolve(ctx, k.Number, slices.Values(k.Values), emit)
	case "write":
		out.Report, err = w.Write(ctx, k.Number, slices.Values(k.Values))
	case "finish":
		err = w.Finish(ctx, k.Partitions, slices.Values(k.Values))
	default:
		err = fmt.Errorf("there is no stage %q", k.Stage)
	}
	return err
}

type mortalStore struct {
	store.Store
	task task
}

func (s mortalStore) Stage(ctx context.Context, name, dir string, proceed func() error) (store.Upload, error) {
	upload, err := s.Store.Stage(ctx, name, dir, func() error {
		if err := proceed(); err != nil || !s.task.Pauses {
			return err
		}
		fmt.Println("paused")
		_, err := io.Copy(io.Discard, os.Stdin)
		return err
	})
	if err != nil || !s.task.Dies {
		return upload, err
	}
	return lastUpload{upload}, nil
}

type lastUpload struct{ store.Upload }

func (u lastUpload) Commit() error {
	fmt.Println("put:", u.Upload.Commit())
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return self.Kill()
}
