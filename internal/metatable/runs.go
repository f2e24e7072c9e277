package metatable

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weirlake/weir/internal/hudi/hfile"
	"github.com/weirlake/weir/internal/hudi/logfile"
)

// How much is read at once of a base file, and of each block of a log.
const (
	baseWindow = 2 << 20
	logWindow  = 128 << 10
)

// A run is records in the order of their keys.
type run interface {
	// Next returns io.EOF after the last.
	Next() (key, value []byte, err error)
}

// A storedRun is a base file or a block of a log.
type storedRun struct {
	run
	// Either the run removes its keys, or its values have a schema.
	deletes bool
	schema  string
}

// runsOf returns the runs of a file that count, in the order in which they apply.
func runsOf(source io.ReaderAt, f file, counts func(time string) bool) ([]storedRun, error) {
	if !f.isLog() {
		whole := &window{source: source, size: f.size, most: baseWindow}
		r, err := openRun(f, logfile.HFileBlock, io.NewSectionReader(whole, 0, f.size))
		return []storedRun{r}, err
	}
	whole := &window{source: source, size: f.size, most: logWindow}
	blocks, err := logfile.ReadBlocks(whole, f.size)
	if err != nil {
		return nil, err
	}
	var runs []storedRun
	for _, block := range blocks {
		if block.Type == logfile.CommandBlock || !counts(block.Header[logfile.InstantTime]) {
			// A command only takes back the blocks of an instant that is gone, which do not count.
			continue
		}
		content := block.Content
		if f.size > logWindow {
			// Blocks are read side by side, so each needs a window of its own.
			_, offset, size := content.Outer()
			own := &window{source: io.NewSectionReader(source, offset, size), size: size, most: logWindow}
			content = io.NewSectionReader(own, 0, size)
		}
		if block.Header[logfile.CompactedTimes] != "" {
			return nil, fmt.Errorf("%w: it is the result of a log compaction", errMalformed)
		}
		r, err := openRun(f, block.Type, content)
		if err != nil {
			return nil, err
		}
		runs = append(runs, r)
	}
	return runs, nil
}

// openRun reads another engine's run twice. Hudi does not sort deletes, and sorts
// records as UTF-16. A run that is not in the order of bytes is sorted in memory.
func openRun(f file, kind logfile.Type, content *io.SectionReader) (storedRun, error) {
	r, err := readRun(kind, content)
	if err != nil || f.byWeir() {
		return r, err
	}
	inOrder := true
	var last []byte
	err = eachRecord(r, func(key, _ []byte) {
		inOrder = inOrder && bytes.Compare(last, key) <= 0
		last = key
	})
	if err != nil {
		return r, err
	}
	r, err = readRun(kind, content)
	if err != nil || inOrder {
		return r, err
	}
	var held heldRun
	err = eachRecord(r, func(key, value []byte) { held = append(held, entry{string(key), value}) })
	slices.SortStableFunc(held, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	r.run = &held
	return r, err
}

func readRun(kind logfile.Type, content *io.SectionReader) (storedRun, error) {
	switch kind {
	case logfile.DeleteBlock:
		return storedRun{run: newDeleteReader(content), deletes: true}, nil
	case logfile.HFileBlock:
		records, err := hfile.NewReader(content, content.Size())
		if err != nil {
			return storedRun{}, err
		}
		return storedRun{run: records, schema: records.Schema}, nil
	}
	return storedRun{}, fmt.Errorf("%w: it has a block of type %d", errMalformed, kind)
}

func eachRecord(r run, visit func(key, value []byte)) error {
	for {
		key, value, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		visit(key, value)
	}
}

type heldRun []entry

func (r *heldRun) Next() (key, value []byte, err error) {
	if len(*r) == 0 {
		return nil, nil, io.EOF
	}
	first := (*r)[0]
	*r = (*r)[1:]
	return []byte(first.key), first.value, nil
}

// A window reads ahead, since each read of a remote file is a round trip.
type window struct {
	source     io.ReaderAt
	size, most int64

	start int64
	held  []byte
}

func (w *window) ReadAt(p []byte, offset int64) (int, error) {
	end := offset + int64(len(p))
	if int64(len(p)) > w.most || offset < 0 || end > w.size {
		return w.source.ReadAt(p, offset)
	}
	if offset < w.start || end > w.start+int64(len(w.held)) {
		// Near the end it reaches back instead, so a small file is read once.
		start := max(0, min(offset, w.size-w.most))
		held := make([]byte, min(w.most, w.size))
		if _, err := io.ReadFull(io.NewSectionReader(w.source, start, int64(len(held))), held); err != nil {
			return 0, err
		}
		w.start, w.held = start, held
	}
	return copy(p, w.held[offset-w.start:]), nil
}
