package timeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
)

const (
	weirDir     = props.Dir + "/.weir"
	decisionDir = weirDir + "/decisions"
	// A record is deleted only when keptDecisions follow it. Its number can then
	// be taken again by a writer that was paused, so a record is believed only
	// if a later listing shows fewer than that after it.
	keptDecisions = 16
	maxLoads      = 10
)

var errOvertaken = errors.New("the timeline changed faster than it could be read")

// Journal reads and extends the timeline of one table. It is safe for concurrent use.
type Journal struct {
	store  store.Store
	now    func() time.Time
	logger *slog.Logger
	guard  func(*Timeline) error

	// turn queues this process's writers, which spares them polling a local lock.
	turn       chan struct{}
	background sync.WaitGroup
	late       atomic.Bool

	mu     sync.Mutex
	newest *Timeline
	bodies map[string]Body
}

// NewJournal returns the journal of the table in s. It reads nothing yet.
func NewJournal(s store.Store, now func() time.Time, logger *slog.Logger) *Journal {
	return &Journal{
		store:  s,
		now:    now,
		logger: logger,
		guard:  func(*Timeline) error { return nil },
		turn:   make(chan struct{}, 1),
		bodies: map[string]Body{},
	}
}

// SetGuard makes every decision pass a check of the timeline first. It must be
// called before the journal is used.
func (j *Journal) SetGuard(check func(*Timeline) error) { j.guard = check }

// Wait returns when the journal's background work has ended.
func (j *Journal) Wait() { j.background.Wait() }

// Store is where the table lives.
func (j *Journal) Store() store.Store { return j.store }

// Newest returns the latest timeline that the journal has read or made, or nil.
func (j *Journal) Newest() *Timeline {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.newest
}

// Load reads the current timeline, or returns fs.ErrNotExist if there is no
// table. It takes one round trip if nobody else has changed anything.
func (j *Journal) Load(ctx context.Context) (*Timeline, error) {
	known := j.Newest()
	var p *props.Properties
	var head int64
	var entries []store.Entry
	err := fanout.All(
		func() (err error) {
			p, err = props.Load(ctx, j.store)
			return err
		},
		func() (err error) {
			head, err = j.head(ctx)
			return err
		},
		func() (err error) {
			if known != nil {
				entries, err = j.store.List(ctx, known.props.TimelineDir())
			}
			return err
		})
	if err != nil {
		return nil, err
	}
	if known != nil && !known.partial && head == known.last.number {
		t := newTimeline(p, entries, known.last)
		if p.Version == known.props.Version && sameCompleted(t, known) {
			t.finished = known.finished || !t.last.outstanding(t)
			return j.remember(t), nil
		}
	}
	for range maxLoads {
		t, err := j.loadFrom(ctx, p, head)
		if err == nil {
			return j.remember(t), nil
		}
		if !errors.Is(err, errOvertaken) {
			return nil, err
		}
		head, err = j.head(ctx)
		if err != nil {
			return nil, err
		}
	}
	return nil, errOvertaken
}

func sameCompleted(a, b *Timeline) bool {
	completed := func(in Instant) bool { return in.State == Completed }
	return slices.EqualFunc(a.Select(completed), b.Select(completed), func(x, y Instant) bool {
		return x.Time == y.Time && x.Action == y.Action
	})
}

// loadFrom lists the timeline after decision first was seen. A listing is not
// atomic, so the commits from first on are taken from their records.
func (j *Journal) loadFrom(ctx context.Context, p *props.Properties, first int64) (*Timeline, error) {
	var entries []store.Entry
	var decisions []*Decision
	err := fanout.All(
		func() (err error) {
			entries, err = j.store.List(ctx, p.TimelineDir())
			return err
		},
		func() (err error) {
			decisions, err = j.readDecisions(ctx, first, first)
			return err
		})
	if err != nil {
		return nil, err
	}
	last, err := j.headNear(ctx, first)
	if err != nil {
		return nil, err
	}
	if last > first {
		later, err := j.readDecisions(ctx, first+1, last)
		if err != nil {
			return nil, err
		}
		if _, err := j.headNear(ctx, first); err != nil {
			return nil, err
		}
		decisions = append(decisions, later...)
	}
	return j.overlay(newTimeline(p, entries, decisions[0]), decisions)
}

// overlay adds the commits that are decided to a timeline as it was listed.
func (j *Journal) overlay(listed *Timeline, decisions []*Decision) (*Timeline, error) {
	entries := listed.entries
	horizon := listed.horizon
	outstanding := decisions[0].outstanding(listed)
	for i, d := range decisions {
		in, ok := d.commit()
		if !ok {
			continue
		}
		if err := j.keepBody(listed, in, d); err != nil {
			return nil, err
		}
		if i > 0 || outstanding {
			entries = withEntry(entries, d.Completes)
		}
		if i > 0 && in.Time <= horizon {
			horizon = commitBefore(listed.commits, in.Time)
		}
	}
	t := newTimeline(listed.props, entries, decisions[len(decisions)-1])
	t.partial = len(decisions) > 1
	if t.partial {
		t.horizon = horizon
	}
	t.finished = !t.partial && !outstanding
	return t, nil
}

// commitBefore returns the greatest time of a commit that is before time, or "".
func commitBefore(commits []Instant, time string) string {
	for _, in := range slices.Backward(commits) {
		if in.Time < time {
			return in.Time
		}
	}
	return ""
}

// remember keeps t as the newest timeline, unless one further on is known. It returns t.
func (j *Journal) remember(t *Timeline) *Timeline {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.newest == nil || !t.behind(j.newest) {
		j.newest = t
		j.forgetBodies(t)
	}
	return t
}

func (t *Timeline) behind(other *Timeline) bool {
	if t.last.number != other.last.number {
		return t.last.number < other.last.number
	}
	return other.finished && !t.finished
}

func decisionPath(number int64) string { return fmt.Sprintf("%s/%020d", decisionDir, number) }

// decisionNumbers lists the records, in order.
func (j *Journal) decisionNumbers(ctx context.Context) ([]int64, error) {
	entries, err := j.store.List(ctx, decisionDir)
	var numbers []int64
	for _, entry := range entries {
		if n, err := strconv.ParseInt(entry.Name, 10, 64); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

// head is the number of the last decision, or 0.
func (j *Journal) head(ctx context.Context) (int64, error) {
	numbers, err := j.decisionNumbers(ctx)
	if len(numbers) == 0 {
		return 0, err
	}
	return numbers[len(numbers)-1], err
}

// headNear is head, or errOvertaken if record number may have been deleted.
func (j *Journal) headNear(ctx context.Context, number int64) (int64, error) {
	head, err := j.head(ctx)
	if err == nil && (head < number || head >= number+keptDecisions) {
		err = errOvertaken
	}
	return head, err
}

func (j *Journal) readDecisions(ctx context.Context, first, last int64) ([]*Decision, error) {
	decisions := make([]*Decision, last-first+1)
	return decisions, fanout.Each(decisions, func(i int, _ *Decision) error {
		d := &Decision{number: first + int64(i)}
		decisions[i] = d
		if d.number == 0 {
			return nil
		}
		data, err := j.store.Get(ctx, decisionPath(d.number))
		if errors.Is(err, fs.ErrNotExist) {
			return errOvertaken
		}
		if err != nil {
			return err
		}
		if err := json.Unmarshal(data, d); err != nil {
			return fmt.Errorf("%s: %w", decisionPath(d.number), err)
		}
		return nil
	})
}
