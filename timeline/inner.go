package timeline

import (
	"slices"

	"github.com/weirlake/weir/store"
)

// Hudi's metadata table is a table inside the table. It has instants of its own,
// but no decisions: its changes are steps of the outer table's. This file has
// what it takes to read and spell them.

// ErrPlanAgain is how a plan that has changed the table's settings asks for a fresh timeline.
var ErrPlanAgain = errTaken

// InstantsOf returns the instants in a listing of a timeline, by time.
func InstantsOf(entries []store.Entry) []Instant {
	t := &Timeline{entries: entries, last: new(Decision)}
	t.groupFiles()
	return t.instants
}

// FileName names the file of the instant's state.
func (in Instant) FileName() string { return in.fileName() }

// Files names the files of all the states that a listing showed.
func (in Instant) Files() []string { return in.files }

// EncodeBody returns the content of a timeline file.
func EncodeBody(body Body, tableVersion int) ([]byte, error) {
	if commit, isCommit := body.(*CommitBody); isCommit {
		return encodeCommit(commit, tableVersion)
	}
	return encodeAvro(body)
}

// DecodeBody is the reverse of EncodeBody.
func DecodeBody(data []byte, body Body) error { return decode(data, body) }

// TimeAfter takes a new time, which also follows the last of an inner timeline.
func (d *Decision) TimeAfter(last string) (string, error) {
	// In table version 6 an inner time can have three digits more.
	d.Time = max(d.Time, last[:min(len(last), len(timeLayout)-1)])
	return d.newTime()
}

// CreateAll is Create for several objects, which appear in no set order.
func (d *Decision) CreateAll(objects map[string][]byte) {
	d.Steps = append(d.Steps, step{Create: objects})
}

// DeleteFirst removes some sets of objects, one after another, ahead of all steps so far.
func (d *Decision) DeleteFirst(sets ...[]string) {
	for _, paths := range slices.Backward(sets) {
		if len(paths) > 0 {
			d.Steps = slices.Insert(d.Steps, 0, step{Delete: paths})
		}
	}
}

// Unpublished reports whether the timeline has an instant that is decided, but whose steps may not all be done.
func (t *Timeline) Unpublished() bool { return t.partial || (!t.finished && t.last.Completes != "") }
