package timeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

const stateDir = weirDir + "/state"

// StateFile is an immutable file of Weir's own that belongs to a commit, such as
// a run of tombstones. It counts from that commit on, until another retires it.
//
// The ledger lists them. If an old writer drops that list, it is made anew from
// the directory, without notes and with the retired files that still exist. So a
// file must describe itself, and reading a retired one must do no harm.
type StateFile struct {
	Kind string `json:"kind"`
	// Name is <instant>_<token>_<number>.<kind>.
	Name string `json:"name"`
	Size int64  `json:"size"`
	// Note is a few bytes for the owner of the kind.
	Note string `json:"note,omitempty"`
	// RetiredBy is the time of the commit that superseded the file, or "".
	RetiredBy string `json:"retiredBy,omitempty"`
}

// Path is the file's name in the store.
func (f StateFile) Path() string { return stateDir + "/" + f.Name }

// Instant is the time of the write that stored the file.
func (f StateFile) Instant() string {
	instant, _, _ := strings.Cut(f.Name, "_")
	return instant
}

// StateChange is what a commit does to the state files.
type StateChange struct {
	Added []StateFile
	// Retired may name files that a rival has retired already.
	Retired []StateFile
}

// NewState names a state file of the write, which deletes it unless it commits.
// token tells attempts apart, as in the name of a base file.
func (w *Write) NewState(kind, token string) StateFile {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stateFiles++
	f := StateFile{Kind: kind, Name: fmt.Sprintf("%s_%s_%d.%s", w.Time, token, w.stateFiles, kind)}
	w.files = append(w.files, f.Path())
	return f
}

// readState returns the state files of the commits that stand. A restore thereby
// takes back both the adding and the retiring of a file.
func (j *Journal) readState(ctx context.Context, t *Timeline) (standing []StateFile, err error) {
	files := t.last.State
	if t.last.Version == 0 && t.last.LastCommit != "" {
		files, err = j.listState(ctx)
		if err != nil {
			return nil, err
		}
	}
	for _, f := range files {
		added, err := j.Stands(ctx, t, f.Instant())
		if err != nil {
			return nil, err
		}
		retired, err := j.Stands(ctx, t, f.RetiredBy)
		if err != nil {
			return nil, err
		}
		if !retired {
			f.RetiredBy = ""
		}
		if added {
			standing = append(standing, f)
		}
	}
	return standing, nil
}

func (j *Journal) listState(ctx context.Context) ([]StateFile, error) {
	entries, err := j.store.List(ctx, stateDir)
	var files []StateFile
	for _, entry := range entries {
		_, kind, _ := strings.Cut(entry.Name, ".")
		f := StateFile{Kind: kind, Name: entry.Name, Size: entry.Size}
		if digits(f.Instant()) && !entry.Dir {
			files = append(files, f)
		}
	}
	return files, err
}

// State returns the state files that are not retired, in the order of their commits.
func (f *Facts) State() []StateFile {
	return slices.DeleteFunc(slices.Clone(f.state), func(file StateFile) bool { return file.RetiredBy != "" })
}

// stateAfter returns the ledger's list once the commit at a time has followed t.
// A retired file stays listed for as long as a restore could bring it back, which
// also gives running writes time to read it.
func (f *Facts) stateAfter(t *Timeline, commit string, change StateChange) []StateFile {
	var files []StateFile
	for _, file := range slices.Concat(f.state, change.Added) {
		if file.RetiredBy == "" && hasState(change.Retired, file.Name) {
			file.RetiredBy = commit
		}
		if file.RetiredBy == "" || !t.archived(file.RetiredBy) {
			files = append(files, file)
		}
	}
	return files
}

func hasState(files []StateFile, name string) bool {
	return slices.ContainsFunc(files, func(f StateFile) bool { return f.Name == name })
}

// archived reports whether a time is before every active commit, savepointed ones included.
func (t *Timeline) archived(time string) bool { return len(t.commits) > 0 && time < t.commits[0].Time }

// sweepState deletes the state files that the ledger does not list and never
// will, because their writes are dead or archived.
func (j *Journal) sweepState(ctx context.Context, t *Timeline) error {
	stored, err := j.listState(ctx)
	if err != nil {
		return err
	}
	var doomed []string
	for _, f := range stored {
		ended := t.Dead(f.Instant()) || (t.last.Version > 0 && t.archived(f.Instant()) && t.Committed(f.Instant()))
		if ended && !hasState(t.last.State, f.Name) {
			doomed = append(doomed, f.Path())
		}
	}
	return j.store.Delete(ctx, doomed...)
}
