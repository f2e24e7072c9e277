package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/table"
)

// ErrClosed is returned for rows that are added after Close.
var ErrClosed = errors.New("the writer is closed")

// Writer commits the changes of many goroutines in batches. Changes to one key
// take effect in the order in which the writer accepted them.
//
// A failure that a retry cannot mend stops the writer. It then drops the rows
// that wait, since committing later ones would break their order, and every call
// returns the cause.
type Writer struct {
	table     *table.Table
	options   Options
	log       *slog.Logger
	columns   *columnChecker
	shaper    *shaper
	committer *committer
	unheard   unheardRows

	wake    chan struct{} // tells the committing goroutine to look at pending
	abandon context.CancelCauseFunc
	done    chan struct{}

	mu         sync.Mutex
	pending    *batch // takes the changes that arrive
	committing *batch // nil between commits
	position   string // as stored in the table
	closed     bool
	failure    *UncommittedError
}

// NewWriter starts a writer, which runs until Close, even if ctx ends. The caller
// closes the table after the writer.
func NewWriter(ctx context.Context, t *table.Table, opts *Options) (*Writer, error) {
	options, err := withDefaults(opts)
	if err != nil {
		return nil, err
	}
	w := &Writer{
		table:   t,
		options: options,
		log:     t.Options().Logger,
		shaper:  &shaper{table: t, partial: options.Write.Partial},
		wake:    make(chan struct{}, 1),
		done:    make(chan struct{}),
	}
	if w.log == nil {
		w.log = slog.New(slog.DiscardHandler)
	}
	if options.Checkpoint != "" {
		w.position, err = t.Checkpoint(ctx, options.Checkpoint)
		if err != nil {
			return nil, err
		}
	}
	w.columns = newColumnChecker(t, options.Write, w.uncommittedSchemas)
	w.committer = newCommitter(t, options, w.log, w.position)
	w.pending = newBatch(t.Options())
	ctx, w.abandon = context.WithCancelCause(context.WithoutCancel(ctx))
	go w.run(ctx)
	return w, nil
}

// Position returns the source position that the table stores, as of NewWriter or
// the writer's last commit. A source resumes there. It is empty at first.
func (w *Writer) Position() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.position
}

// Done is closed when the writer has stopped, by Close or by a failure.
func (w *Writer) Done() <-chan struct{} { return w.done }

// Err returns the failure that stopped the writer, or nil.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil {
		return nil
	}
	return w.failure
}

// Flush commits the rows that were added before it, and waits for that. If ctx
// ends first, the commit goes on.
//
// It returns an *UncommittedError if the writer has stopped, or if there were bad
// rows that neither OnBadRow nor Receipt.Wait nor an earlier Flush has reported.
func (w *Writer) Flush(ctx context.Context) error {
	w.mu.Lock()
	last := w.committing
	if !w.pending.empty() {
		last = w.pending
		w.makeDue(last)
	}
	w.mu.Unlock()
	if last != nil {
		if err := last.outcome.wait(ctx); err != nil {
			return err
		}
	}
	return w.report()
}

// Close refuses further rows, commits those that wait, and stops the writer. If
// ctx ends first, the rows are given up. It returns what Flush would.
func (w *Writer) Close(ctx context.Context) error {
	giveUp := func() { w.abandon(fmt.Errorf("the writer was closed before it had finished: %w", context.Cause(ctx))) }
	if ctx.Err() != nil {
		giveUp()
	}
	defer context.AfterFunc(ctx, giveUp)()

	w.mu.Lock()
	w.closed = true
	w.makeDue(w.pending)
	w.mu.Unlock()
	<-w.done
	return w.report()
}

// report tells what was not committed.
func (w *Writer) report() error {
	report := w.unheard.take()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure != nil {
		report.Rows += w.failure.Rows
		report.Err = w.failure.Err
	}
	if report.Rows == 0 && report.Err == nil {
		return nil
	}
	return &report
}

// uncommittedSchemas returns those of the rows that wait or are committing, in order.
func (w *Writer) uncommittedSchemas() []*arrow.Schema {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.committing == nil {
		return slices.Clone(w.pending.schemas)
	}
	return slices.Concat(w.committing.schemas, w.pending.schemas)
}

// makeDue has a batch committed as soon as the one before it is. It needs the lock.
func (w *Writer) makeDue(b *batch) {
	b.due = true
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// startAgeing starts the clock of a batch at its first change. It needs the lock.
func (w *Writer) startAgeing(b *batch) {
	if b.timer != nil {
		return
	}
	b.timer = time.AfterFunc(w.options.FlushInterval, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.makeDue(b)
	})
}

// run commits one batch after another, until the writer is closed or fails.
func (w *Writer) run(ctx context.Context) {
	defer close(w.done)
	defer w.abandon(nil)
	for range w.wake {
		b, last := w.takeDue()
		if b == nil {
			continue
		}
		err := w.committer.commit(ctx, b)
		w.finish(b, err)
		if err != nil || last {
			return
		}
	}
}

// takeDue returns the pending batch if it is due, and whether no other will follow.
func (w *Writer) takeDue() (b *batch, last bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.pending.due {
		return nil, false
	}
	w.committing = w.replacePending()
	return w.committing, w.closed
}

// replacePending ends the pending batch and wakes the callers that wait for room.
// It needs the lock.
func (w *Writer) replacePending() *batch {
	b := w.pending
	w.sealBuffer(b)
	if b.timer != nil {
		b.timer.Stop()
	}
	w.pending = newBatch(w.table.Options())
	close(b.replaced)
	return b
}

// finish gives a batch's outcome to those who wait for it.
func (w *Writer) finish(b *batch, err error) {
	if w.options.OnBadRow == nil && err == nil && b.badRows > 0 {
		w.log.Warn("the table refused rows", "count", b.badRows)
		w.unheard.add(b)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.committing = nil
	w.position = w.committer.position
	if err != nil {
		dropped := w.replacePending()
		w.failure = &UncommittedError{Rows: b.rows + dropped.rows, Err: err}
		dropped.end(fmt.Errorf("%w: %s", errEarlierBatch, err.Error()))
	}
	b.end(err)
}

// errEarlierBatch stands for the cause without wrapping it: ErrCommitUnknown would
// not be true of rows that were never sent.
var errEarlierBatch = errors.New("the writer stopped at an earlier batch")
