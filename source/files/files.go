// Package files reads Parquet, Arrow, CSV and JSON Lines files as streams for
// a table's UpsertStreams.
//
// Opening has three steps: the files are located, each is identified by its first
// bytes, and a plan gives every column one type in all of them. Each stream then
// cuts its file into parts, which are decoded side by side.
package files

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/errs"
)

// Input is some files whose schemas are known. None is held open.
type Input struct {
	settings
	files []*file
	plan  *plan
	read  atomic.Int64
	tally tally

	mu      sync.Mutex
	streams []array.RecordReader
	closers []func() error
}

// Open finds the files and their schemas. A location is a path, a URL that
// package store opens, a pattern of either, or "-". The caller closes the input.
func Open(ctx context.Context, locations []string, opts *Options) (*Input, error) {
	return open(ctx, locations, opts, false)
}

// Load opens files for one write, and closes them. It is faster than Open, since
// it infers the types of text from the first rows. If a later value disagrees, a
// stream fails, and write is called once more with the types of all values. So
// write must change nothing when a stream fails, as a table's writes do not.
func Load(ctx context.Context, locations []string, opts *Options, write func(*Input) error) error {
	in, err := open(ctx, locations, opts, true)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }() // an error would make a durable commit look failed
	err = write(in)
	if !errors.Is(err, errs.ErrBadInput) || !in.isSampled() {
		return err
	}
	in.releaseStreams()
	guess := in.plan
	if err := in.planFromAllValues(ctx); err != nil {
		return err
	}
	if guess.equals(in.plan) && !errors.Is(err, errMisled) {
		return err
	}
	return write(in)
}

func open(ctx context.Context, locations []string, opts *Options, mayGuess bool) (*Input, error) {
	in := new(Input)
	if err := in.configure(*cmp.Or(opts, new(Options))); err != nil {
		return nil, err
	}
	err := in.findFiles(ctx, locations)
	if err == nil {
		err = in.planFirst(ctx, mayGuess)
	}
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func (in *Input) findFiles(ctx context.Context, locations []string) error {
	for _, location := range locations {
		objects, err := in.locate(ctx, location)
		if err != nil {
			return err
		}
		for _, o := range objects {
			in.files = append(in.files, &file{object: o, settings: &in.settings})
		}
	}
	if len(in.files) == 0 {
		return errors.New("no file is named")
	}
	for _, f := range in.files {
		f.workers = max(1, in.Workers/len(in.files))
		f.memory = in.Memory / int64(min(len(in.files), concurrentStreams()))
	}
	if err := in.eachFile(ctx, in.identify); err != nil {
		return err
	}
	// A job may leave empty parts, but no rows at all suggests that it failed.
	first := in.files[0]
	in.files = slices.DeleteFunc(in.files, func(f *file) bool { return f.format == emptyFile })
	if len(in.files) == 0 {
		return &Error{File: first.name, Err: errs.BadInput("the file is empty")}
	}
	return nil
}

// planFirst plans from the files' first rows, and reads them whole if that will not do.
func (in *Input) planFirst(ctx context.Context, mayGuess bool) (err error) {
	in.plan, err = in.makePlan()
	if !in.isSampled() {
		return err
	}
	// With dead letters, a value that disagrees with the sample would pass for a bad one.
	if err == nil && in.DeadLetter == nil && (mayGuess || !in.plan.guesses) {
		return nil
	}
	return in.planFromAllValues(ctx)
}

func (in *Input) isSampled() bool {
	return slices.ContainsFunc(in.files, func(f *file) bool { return f.sampled })
}

func (in *Input) planFromAllValues(ctx context.Context) error {
	err := in.eachFile(ctx, func(ctx context.Context, f *file) error { return f.surveyAll(ctx) })
	if err != nil {
		return err
	}
	in.plan, err = in.makePlan()
	return err
}

func (in *Input) eachFile(ctx context.Context, visit func(context.Context, *file) error) error {
	jobs, ctx := errgroup.WithContext(ctx)
	jobs.SetLimit(in.Workers)
	for _, f := range in.files {
		jobs.Go(func() error { return inFile(f.name, visit(ctx, f)) })
	}
	return jobs.Wait()
}

// Schema returns the columns of the first stream, under the names that the file has.
func (in *Input) Schema() *arrow.Schema { return in.plan.layouts[0].padded }

// Schemas returns each file's own columns, without those that later files add.
func (in *Input) Schemas() []*arrow.Schema {
	schemas := make([]*arrow.Schema, len(in.files))
	for i, l := range in.plan.layouts {
		schemas[i] = l.own
	}
	return schemas
}

// Names returns the files' names, in the order of the streams.
func (in *Input) Names() []string {
	names := make([]string, len(in.files))
	for i, f := range in.files {
		names[i] = f.name
	}
	return names
}

// Notes returns sentences on what may surprise: the first of a few values that
// keep a column from being numbers or dates, or spaces that look like layout.
func (in *Input) Notes() []string { return in.plan.notes }

// Streams returns a reader for each file, from its start. Each opens its file
// when it is first read and closes it at its end. Close releases them.
func (in *Input) Streams(ctx context.Context) []array.RecordReader {
	in.read.Store(0)
	in.tally.start(len(in.files))
	streams := make([]array.RecordReader, len(in.files))
	for i := range in.files {
		streams[i] = in.stream(ctx, i)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.streams = append(in.streams, streams...)
	return streams
}

// releaseStreams stops those that are still reading.
func (in *Input) releaseStreams() {
	for _, stream := range in.streams {
		stream.Release()
	}
	in.streams = nil
}

// Progress returns how many of the files' bytes the streams have read. It may
// be called while they are in use.
func (in *Input) Progress() (read, total int64) {
	for _, f := range in.files {
		total += f.size
	}
	return min(in.read.Load(), total), total
}

func (in *Input) closeLater(closer func() error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closers = append(in.closers, closer)
}

// Close releases the streams and removes temporary files.
func (in *Input) Close() (err error) {
	in.releaseStreams()
	for _, closer := range slices.Backward(in.closers) {
		err = errors.Join(err, closer())
	}
	in.closers = nil
	return err
}
