package ops

import (
	"context"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/errs"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/write"
)

// minWindow is the fewest rows that findBadRows checks at once.
const minWindow = 16

// withoutBadRows puts a reader in front of each stream, which hands the rows
// that the table would refuse to the option OnBadRow and passes the others on.
func (r *run) withoutBadRows(ctx context.Context, in *input, streams []array.RecordReader) []array.RecordReader {
	var mu sync.Mutex // streams are read at once, and the caller's function need not bear that
	report := func(bad *errs.RowError) error {
		mu.Lock()
		defer mu.Unlock()
		return r.options.OnBadRow(bad)
	}
	check := func(rows arrow.RecordBatch) error { return r.checkRows(ctx, in, rows) }
	sieved := make([]array.RecordReader, len(streams))
	for i, stream := range streams {
		s := &sieve{source: stream, stream: i, check: check, report: report}
		sieved[i] = array.ReaderFromIter(stream.Schema(), s.batches)
		in.releases = append(in.releases, sieved[i].Release)
	}
	return sieved
}

// checkRows prepares rows as the input's own would be, and throws the result
// away. So no second set of rules can come to differ from the real ones.
func (r *run) checkRows(ctx context.Context, in *input, rows arrow.RecordBatch) error {
	reader, err := array.NewRecordReader(rows.Schema(), []arrow.RecordBatch{rows})
	if err != nil {
		return err
	}
	defer reader.Release()
	writer, state := r.table.Writer, in.boundTo
	streams := []array.RecordReader{reader}
	streams, release := keys.Derive(writer.Allocator, state.Properties, state.Schema.Arrow(), streams)
	defer release()
	request := in.request
	request.Streams = streams
	request.Meter = new(write.Meter)
	prepared, err := writer.Prepare(ctx, &request)
	if err == nil {
		prepared.Close()
	}
	return err
}

// sieve takes the bad rows out of one stream.
type sieve struct {
	source array.RecordReader
	stream int
	check  func(arrow.RecordBatch) error
	report func(*errs.RowError) error
	// passed is the number of the source's rows before the present batch.
	passed int64
}

// batches yields the runs of good rows.
func (s *sieve) batches(yield func(arrow.RecordBatch, error) bool) {
	for s.source.Next() {
		batch := s.source.RecordBatch()
		bad, err := s.reportBadRows(batch)
		if err != nil {
			yield(nil, err)
			return
		}
		var start int64
		for _, end := range append(bad, batch.NumRows()) {
			if start < end && !yield(batch.NewSlice(start, end), nil) {
				return
			}
			start = end + 1
		}
		s.passed += batch.NumRows()
	}
	if err := s.source.Err(); err != nil {
		yield(nil, err)
	}
}

// reportBadRows returns the places of a batch's bad rows, once they are reported.
func (s *sieve) reportBadRows(batch arrow.RecordBatch) (places []int64, err error) {
	found, err := findBadRows(batch, 0, batch.NumRows(), s.check)
	if err != nil {
		return nil, err
	}
	for _, bad := range found {
		places = append(places, bad.Row)
		bad.Stream, bad.Row = s.stream, s.passed+bad.Row
		if err := s.report(&bad); err != nil {
			return nil, err
		}
	}
	return places, nil
}

// findBadRows returns the bad rows of batch[start:end], in order. A check names
// only one, so it goes on after each. Its window follows the distance between
// bad rows, which keeps the work linear however many there are.
func findBadRows(
	batch arrow.RecordBatch, start, end int64, check func(arrow.RecordBatch) error,
) (found []errs.RowError, _ error) {
	for window := end - start; start < end; {
		rows := batch.NewSlice(start, min(start+window, end))
		err := check(rows)
		checked := rows.NumRows()
		rows.Release()
		if err == nil {
			start += checked
			window *= 2
			continue
		}
		var named *errs.RowError
		if !errors.As(err, &named) || named.Row >= checked {
			return nil, err
		}
		bad := *named
		bad.Row += start
		// Columns are checked in turn, so an earlier row may be bad in a later column.
		earlier, err := findBadRows(batch, start, bad.Row, check)
		if err != nil {
			return nil, err
		}
		found = append(append(found, earlier...), bad)
		start, window = bad.Row+1, max(minWindow, 2*named.Row)
	}
	return found, nil
}
