package fileview

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/timeline"
)

// A list holds the live files at a position of the timeline. It never changes.
//
// The entries of the last few commits are in the ledger itself, and older ones are
// in runs of growing size. So a commit stores only what is recent, and a reader
// needs no listing.
type list struct {
	position timeline.Position
	// runs are oldest and largest first.
	runs   []*run
	recent []entry
}

// root is a list as the ledger holds it.
type root struct {
	timeline.Position
	Runs   []runInfo `json:"runs,omitempty"`
	Recent []record  `json:"recent,omitempty"`
}

func (l *list) encode() (json.RawMessage, error) {
	r := root{Position: l.position, Recent: toRecords(l.recent)}
	for _, run := range l.runs {
		r.Runs = append(r.Runs, run.runInfo)
	}
	return json.Marshal(r)
}

// View finds the live files of a table. It is safe for concurrent use.
type View struct {
	journal   *timeline.Journal
	lister    Lister
	maxRecent int
	repairing bool

	mu sync.Mutex
	// stored is the list last decoded, from storedText.
	stored     *list
	storedText json.RawMessage
	// written is the run that this process wrote last, which need not be read back.
	written *run
	// surveyed is the list last made from storage.
	surveyed *list
	// archive is what was last read of the archive, for archiveKey.
	archive    history
	archiveKey archiveKey
}

// NewView returns a view that knows nothing yet. A commit that would leave more
// than maxRecent entries in the ledger writes a run.
func NewView(journal *timeline.Journal, lister Lister, maxRecent int) *View {
	return &View{journal: journal, lister: lister, maxRecent: maxRecent}
}

// ForRepair makes the view do without lost runs and lost partition files, where it
// would fail. It must be called before the view is used.
func (v *View) ForRepair() { v.repairing = true }

// Files returns the base files of Slices.
func (v *View) Files(ctx context.Context, t *timeline.Timeline, partitions []string) ([]File, error) {
	files, err := v.live(ctx, t, partitions)
	return slices.DeleteFunc(files, File.IsLog), err
}

// Slices returns the live slices of t, sorted. Nil partitions are all of them. It
// does not check that their files exist: a lost one fails whoever opens it.
func (v *View) Slices(ctx context.Context, t *timeline.Timeline, partitions []string) ([]Slice, error) {
	files, err := v.live(ctx, t, partitions)
	return slicesAt(t, t.Latest(), files), err
}

// live returns the files of Slices, in the order of entries.
func (v *View) live(ctx context.Context, t *timeline.Timeline, partitions []string) ([]File, error) {
	partitions = distinct(partitions)
	if t.Latest() == "" || (partitions != nil && len(partitions) == 0) {
		return nil, nil
	}
	l, err := v.catchUp(ctx, t)
	if err != nil {
		return nil, err
	}
	if l == nil && partitions != nil {
		s, err := v.survey(ctx, t, t.Latest(), partitions)
		return liveFiles(s.live), err
	}
	if l == nil {
		l, err = v.surveyAll(ctx, t)
		if err != nil {
			return nil, err
		}
	}
	entries, err := v.read(ctx, l.runs, l.recent, partitions)
	return liveFiles(entries), err
}

// read merges the entries that runs and recent have for some sorted partitions.
func (v *View) read(ctx context.Context, runs []*run, recent []entry, partitions []string) ([]entry, error) {
	layers, err := fanout.Map(runs, func(r *run) ([]entry, error) { return r.read(ctx, v.journal.Store(), partitions) })
	if err != nil {
		return nil, err
	}
	// From the smallest on, so that the large ones are copied once.
	entries := within(recent, partitions)
	for _, layer := range slices.Backward(layers) {
		entries = merge(layer, entries)
	}
	return entries, nil
}

// listAt returns the whole list at t.
func (v *View) listAt(ctx context.Context, t *timeline.Timeline) (*list, error) {
	if t.Latest() == "" {
		return new(list), nil
	}
	l, err := v.catchUp(ctx, t)
	if l != nil || err != nil {
		return l, err
	}
	return v.surveyAll(ctx, t)
}

func (v *View) surveyAll(ctx context.Context, t *timeline.Timeline) (*list, error) {
	s, err := v.survey(ctx, t, t.Latest(), nil)
	if err != nil {
		return nil, err
	}
	l := &list{position: t.Position(), recent: s.live}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.surveyed = l
	return l, nil
}

// catchUp brings the stored list, or else the one last surveyed, up to t by way of
// the commits that it lacks. It returns nil if neither can follow.
func (v *View) catchUp(ctx context.Context, t *timeline.Timeline) (*list, error) {
	stored, whole, err := v.storedList(ctx, t)
	if err != nil {
		return nil, err
	}
	if whole {
		l, err := v.advance(ctx, stored, t)
		if l != nil || err != nil {
			return l, err
		}
	}
	v.mu.Lock()
	surveyed := v.surveyed
	v.mu.Unlock()
	if surveyed == nil {
		return nil, nil
	}
	return v.advance(ctx, surveyed, t)
}

func (v *View) advance(ctx context.Context, l *list, t *timeline.Timeline) (*list, error) {
	commits, follows := t.CommitsAfter(l.position)
	if !follows {
		return nil, nil
	}
	bodies, err := v.journal.ReadCommits(ctx, t, commits)
	if errors.Is(err, fs.ErrNotExist) { // archived since t was read
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &list{position: t.Position(), runs: l.runs, recent: merge(l.recent, commitEntries(commits, bodies))}, nil
}

// storedList returns the list in t's ledger. It is not whole if the ledger has
// none, or if lost runs were skipped.
func (v *View) storedList(ctx context.Context, t *timeline.Timeline) (l *list, whole bool, err error) {
	text := t.Ledger().LiveFiles
	if text == nil {
		return new(list), false, nil
	}
	l, err = v.decode(text)
	if err != nil {
		return nil, false, fmt.Errorf("the list of live files in the last decision: %w", err)
	}
	if !v.repairing {
		return l, true, nil
	}
	_, err = v.read(ctx, l.runs, nil, nil)
	if errors.Is(err, ErrMissingFile) {
		return &list{position: l.position, recent: l.recent}, false, nil
	}
	return l, true, err
}

// decode parses a root. Runs that the view has in memory are used again.
func (v *View) decode(text json.RawMessage) (*list, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if bytes.Equal(text, v.storedText) {
		return v.stored, nil
	}
	var r root
	if err := json.Unmarshal(text, &r); err != nil {
		return nil, err
	}
	recent, err := fromRecords(r.Recent)
	if err != nil {
		return nil, err
	}
	l := &list{position: r.Position, recent: recent}
	for _, info := range r.Runs {
		l.runs = append(l.runs, v.runFor(info))
	}
	v.stored = l
	v.storedText = text
	return l, nil
}

// runFor needs v.mu to be held.
func (v *View) runFor(info runInfo) *run {
	if v.written != nil && v.written.runInfo == info {
		return v.written
	}
	if v.stored != nil {
		for _, r := range v.stored.runs {
			if r.runInfo == info {
				return r
			}
		}
	}
	return &run{runInfo: info}
}
