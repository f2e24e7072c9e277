package fileview

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"regexp"
	"strconv"
	"strings"

	"github.com/weirlake/weir/timeline"
)

const logMark = ".log."

// logName matches ".<id>_<instant>.log.<version>_<token>". With any suffix, such
// as ".cdc" or ".tmp", a file holds no rows of the table.
var logName = regexp.MustCompile(`^\.([^_/]+)_(\d+)\.log\.\d{1,9}(?:_\d+-\d+-\d+)?$`)

// NewLog names the log that an instant writes for a group. The token is as for NewFile.
func NewLog(g Group, instant, token string) File {
	name := "." + g.ID + "_" + instant + logMark + "1_" + cmp.Or(token, soleToken)
	return File{Partition: g.Partition, ID: g.ID, Instant: instant, Name: name}
}

func parseLog(partition, name string, size int64) (File, bool) {
	parts := logName.FindStringSubmatch(name)
	if parts == nil {
		return File{}, false
	}
	return File{Partition: partition, ID: parts[1], Instant: parts[2], Name: name, Size: size}, true
}

// IsLog reports whether the file is a log, and not a base file.
func (f File) IsLog() bool {
	return strings.HasPrefix(f.Name, ".") && !strings.HasSuffix(f.Name, extension)
}

// LogVersion orders the logs that are named after one instant. It is 0 for a base file.
func (f File) LogVersion() int {
	if !f.IsLog() {
		return 0
	}
	digits, _ := f.logSuffix()
	version, _ := strconv.Atoi(digits) // ParseFile has checked them
	return version
}

func (f File) logSuffix() (version, token string) {
	version, token, _ = strings.Cut(f.Name[strings.LastIndexByte(f.Name, '.')+1:], "_")
	return version, token
}

// follows reports whether a log applies on top of a base file of an instant. One
// that began before a compaction was planned, and completed after, does.
func (f File) follows(base string) bool { return max(f.Instant, f.Completed) >= base }

// logsNameSlices reports whether a log is named after the start of its slice, as in
// table version 6, and not after the write that made it.
func logsNameSlices(t *timeline.Timeline) bool { return t.Properties().Version == 6 }

// counts reports whether a stored file is committed, as far as its name tells.
func (f File) counts(t *timeline.Timeline) bool {
	if f.IsLog() && logsNameSlices(t) {
		// Its slice may begin with a compaction that is still pending.
		_, active := t.Find(timeline.Commit, f.Instant)
		return active || t.Committed(f.Instant)
	}
	return t.Committed(f.Instant) && !f.Void(t)
}

// date fills in when the logs among some sorted files completed, where that matters.
func (v *View) date(ctx context.Context, t *timeline.Timeline, files []File) error {
	if logsNameSlices(t) {
		return nil
	}
	var archived map[string]string
	var laterBase File
	for i := len(files) - 1; i >= 0; i-- {
		f := &files[i]
		if !f.IsLog() {
			laterBase = *f
			continue
		}
		if in, active := t.Find(timeline.Commit, f.Instant); active {
			f.Completed = in.Completion
			continue
		}
		if laterBase.Group() != f.Group() {
			continue
		}
		if archived == nil {
			var err error
			archived, err = v.archivedCompletions(ctx, t, earliestLog(files))
			if err != nil {
				return err
			}
		}
		f.Completed = archived[f.Instant]
	}
	return nil
}

func earliestLog(files []File) (instant string) {
	for _, f := range files {
		if f.IsLog() && (instant == "" || f.Instant < instant) {
			instant = f.Instant
		}
	}
	return instant
}

// archivedCompletions maps the time of each write archived from a time on to that of its completion.
func (v *View) archivedCompletions(ctx context.Context, t *timeline.Timeline, from string) (map[string]string, error) {
	instants, err := v.journal.Archived(ctx, t, from)
	if errors.Is(err, fs.ErrNotExist) { // its manifest has just been replaced
		instants, err = v.journal.Archived(ctx, t, from)
	}
	// Without the archive a log is taken to have completed at once, as nearly all do.
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, timeline.ErrBadArchive) {
		return nil, err
	}
	completions := map[string]string{}
	for _, in := range instants {
		if in.Action.Writes() {
			completions[in.Time] = in.Completion
		}
	}
	return completions, nil
}
