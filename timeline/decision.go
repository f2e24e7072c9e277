package timeline

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/weirlake/weir/store"
)

// Decision is one change of a table, with all that is needed to carry it out.
// Anyone may do that, any number of times and however late.
type Decision struct {
	// ID tells a writer's own record from a rival's after a lost reply.
	ID string `json:"id"`
	Ledger
	Steps []step `json:"steps,omitempty"`
	// Completes names the timeline file that the last step creates, if any.
	Completes string `json:"completes,omitempty"`

	number int64
	base   *Timeline
	now    time.Time
	result *Timeline
}

// Result is the timeline just after the decision. It is nil unless this process
// recorded the decision and carried it out without a failure.
func (d *Decision) Result() *Timeline { return d.result }

// A step is done when all its calls are. Names are from the table's root.
type step struct {
	Create map[string][]byte `json:"create,omitempty"`
	Delete []string          `json:"delete,omitempty"`
}

func (t *Timeline) draft(now time.Time) *Decision {
	d := &Decision{ID: rand.Text(), Ledger: t.last.Ledger, number: t.last.number + 1, base: t, now: now}
	d.Time = t.lastTime()
	d.Version = min(d.Version, ledgerVersion)
	return d
}

// newTime returns a time after every other on the timeline.
func (d *Decision) newTime() (string, error) {
	next, err := timeAfter(d.Time, FormatTime(d.now.In(d.base.Zone())), forDecision)
	d.Time = max(d.Time, next)
	return next, err
}

// Request adds a new instant with its plan, and returns its time.
func (d *Decision) Request(a Action, plan Body) (string, error) {
	requested, err := d.newTime()
	if err != nil {
		return "", err
	}
	data, err := encodeAvro(plan)
	d.Create(d.base.path(Instant{Time: requested, Action: a}.fileName()), data)
	if a == Clean && d.base.props.Version == 6 {
		// Hudi 0.15 reads the plan from this file too, and cannot archive without it.
		d.Create(d.base.path(Instant{Time: requested, Action: a, State: Inflight}.fileName()), data)
	}
	return requested, err
}

// Complete ends an instant. It comes last in a decision.
func (d *Decision) Complete(a Action, requested string, body Body) error {
	completion, err := d.newTime()
	if err != nil {
		return err
	}
	var data []byte
	if commit, isCommit := body.(*CommitBody); isCommit {
		commit.Extra[completionKey] = completion
		data, err = encodeCommit(commit, d.base.props.Version)
	} else {
		// Upkeep has no use for the inflight state, but Hudi expects its file.
		d.Create(d.base.path(Instant{Time: requested, Action: a, State: Inflight}.fileName()), nil)
		data, err = encodeAvro(body)
	}
	in := Instant{Time: requested, Action: a, State: Completed}
	if d.base.props.Version > 6 {
		in.Completion = completion
	}
	d.Completes = in.fileName()
	d.Create(d.base.path(d.Completes), data)
	return err
}

// Kill makes sure that a pending write never commits and its files never count.
func (d *Decision) Kill(write string) { d.Dead = d.Dead.with(span{From: write}) }

// KillAfter does the same for every write so far that is later than a time,
// completed or not.
func (d *Decision) KillAfter(time string) {
	// With a digit more, it sorts between time and the next.
	d.Dead = d.Dead.with(span{From: time + "0", Through: d.Time})
}

// Revert takes a completed instant back to pending.
func (d *Decision) Revert(in Instant) { d.Delete(d.base.path(in.fileName())) }

// Remove takes an instant off the timeline.
func (d *Decision) Remove(in Instant) { d.Delete(d.base.paths(in.files)...) }

// Delete removes objects.
func (d *Decision) Delete(paths ...string) { d.Steps = append(d.Steps, step{Delete: paths}) }

// Create adds an object, unless it exists by then. The record holds its bytes, so it must be small.
func (d *Decision) Create(path string, data []byte) {
	d.Steps = append(d.Steps, step{Create: map[string][]byte{path: data}})
}

// commit returns the write that the decision completes, if that is what it does.
func (d *Decision) commit() (Instant, bool) {
	in, ok := parseInstant(d.Completes)
	return in, ok && in.Action.Writes()
}

// outstanding reports whether, going by t, the decision has yet to be carried
// out. Once another engine has taken over, by rolling the write back or by
// going on without it, it is too late.
func (d *Decision) outstanding(t *Timeline) bool {
	if in, ok := d.commit(); ok {
		state, active := t.writes[in.Time]
		return active && state != Completed
	}
	done := slices.ContainsFunc(t.entries, func(e store.Entry) bool { return e.Name == d.Completes })
	return len(d.Steps) > 0 && !done && t.Latest() <= d.Time
}

// applied returns t as it is once d has been carried out.
func (t *Timeline) applied(d *Decision) *Timeline {
	entries := slices.Clone(t.entries)
	prefix := t.path("")
	for _, s := range d.Steps {
		gone := map[string]bool{}
		for _, path := range s.Delete {
			gone[path] = true
		}
		entries = slices.DeleteFunc(entries, func(e store.Entry) bool { return len(gone) > 0 && gone[prefix+e.Name] })
		for path := range s.Create {
			if name, ok := strings.CutPrefix(path, prefix); ok {
				entries = withEntry(entries, name)
			}
		}
	}
	next := newTimeline(t.props, entries, d)
	next.finished = true
	return next
}

// withEntry adds a file that no listing has shown yet, and so has no time.
func withEntry(entries []store.Entry, name string) []store.Entry {
	if slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Name == name }) {
		return entries
	}
	return append(entries, store.Entry{Name: name})
}
