package metatable

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// A layout is a listing of the metadata table.
type layout struct {
	// data is the timeline of the data table, read before the listing.
	data     *timeline.Timeline
	instants []timeline.Instant
	// groups has the file groups of each index in force, in the order that keys are hashed to.
	groups      map[string][]*group
	definitions map[string]props.IndexDefinition
	// undefined says that the file of definitions is missing or damaged.
	undefined bool
}

type group struct {
	index, id string
	// files are in the order in which they apply.
	files []file
}

// A file is a base file or a log of the metadata table.
type file struct {
	name, id, token string
	size            int64
	// time is that of the instant that wrote the file. A log of table version 6 has its slice's instead.
	time string
	// version is 0 for a base file.
	version int
	// writer is the time in the blocks of a log of table version 6, once they have been read.
	writer string
}

var (
	baseName = regexp.MustCompile(`^([^.].*)_(\d+-\d+-\d+)_(\d+)\.hfile$`)
	logName  = regexp.MustCompile(`^\.(.+)_(\d+)\.log\.([1-9]\d{0,8})(?:_(\d+-\d+-\d+))?$`)
	// timedToken is the write token of Weir's logs in table version 6. It holds the time that the name lacks.
	timedToken = regexp.MustCompile(`^0-(\d{8})-(\d{9})$`)
)

// plainToken is the write token of Weir's other files. No job of Spark's has so many stages.
const plainToken = "0-99999999-0"

func parseFile(e store.Entry) (file, bool) {
	if m := baseName.FindStringSubmatch(e.Name); m != nil {
		return file{name: e.Name, size: e.Size, id: m[1], token: m[2], time: m[3]}, true
	}
	m := logName.FindStringSubmatch(e.Name)
	if m == nil {
		return file{}, false
	}
	version, err := strconv.Atoi(m[3])
	return file{name: e.Name, size: e.Size, id: m[1], time: m[2], version: version, token: m[4]}, err == nil
}

func (f file) isLog() bool { return f.version > 0 }

func (f file) byWeir() bool { return f.token == plainToken || timedToken.MatchString(f.token) }

func (g *group) path(name string) string { return Dir + "/" + g.index + "/" + name }

// list reads the layout, in one round trip.
func (k *Keeper) list(ctx context.Context, data *timeline.Timeline) (*layout, error) {
	l := &layout{data: data, groups: map[string][]*group{}}
	indexes := data.Properties().MetadataPartitions()
	var listings [][]store.Entry
	err := fanout.All(
		func() error {
			entries, err := k.store().List(ctx, l.timelineDir())
			l.instants = timeline.InstantsOf(entries)
			return err
		},
		func() (err error) {
			l.definitions, err = data.Properties().IndexDefinitions(ctx, k.store())
			if errors.Is(err, props.ErrDamaged) {
				l.undefined = true
				return nil
			}
			return err
		},
		func() (err error) {
			listings, err = fanout.Map(indexes, func(index string) ([]store.Entry, error) {
				return k.store().List(ctx, Dir+"/"+index)
			})
			return err
		})
	if err != nil {
		return nil, err
	}
	for i, index := range indexes {
		l.groups[index] = groupFiles(index, listings[i])
	}
	if !slices.ContainsFunc(l.instants, isCompleted) || len(l.groups[props.FilesIndex]) == 0 {
		return nil, unusable("%s has no commit, or no list of files", Dir)
	}
	return l, nil
}

func groupFiles(index string, entries []store.Entry) (groups []*group) {
	var files []file
	for _, e := range entries {
		if f, ok := parseFile(e); ok {
			files = append(files, f)
		}
	}
	slices.SortFunc(files, func(a, b file) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.time, b.time),
			cmp.Compare(a.version, b.version), cmp.Compare(a.token, b.token))
	})
	for i, f := range files {
		if i == 0 || f.id != files[i-1].id {
			groups = append(groups, &group{index: index, id: f.id})
		}
		last := groups[len(groups)-1]
		last.files = append(last.files, f)
	}
	return groups
}

func isCompleted(in timeline.Instant) bool { return in.State == timeline.Completed }

func (l *layout) version() int { return l.data.Properties().Version }

func (l *layout) timelineDir() string {
	if l.version() == 6 {
		return Dir + "/" + props.Dir
	}
	return Dir + "/" + props.Dir + "/timeline"
}

func (l *layout) instantPath(name string) string { return l.timelineDir() + "/" + name }

// allGroups returns the groups of every index.
func (l *layout) allGroups() (all []*group) {
	for _, index := range l.data.Properties().MetadataPartitions() {
		all = append(all, l.groups[index]...)
	}
	return all
}

// write returns the deltacommit or compaction at a time.
func (l *layout) write(time string) (timeline.Instant, bool) {
	i, _ := slices.BinarySearchFunc(l.instants, time, func(in timeline.Instant, time string) int {
		return cmp.Compare(in.Time, time)
	})
	for ; i < len(l.instants) && l.instants[i].Time == time; i++ {
		if l.instants[i].Action.Writes() {
			return l.instants[i], true
		}
	}
	return timeline.Instant{}, false
}

func (l *layout) pending(time string) bool {
	in, found := l.write(time)
	return found && !isCompleted(in)
}

// pendingOnData reports whether the data table has begun an action at a time and not ended it.
func (l *layout) pendingOnData(time string) bool {
	return slices.ContainsFunc(l.data.Instants(), func(in timeline.Instant) bool {
		return in.Time == time && !isCompleted(in)
	})
}

// counts reports whether readers apply the log blocks that have a time (HoodieTableMetadataUtil).
func (l *layout) counts(time string) bool {
	if in, found := l.write(time); found {
		return isCompleted(in) && !l.pendingOnData(time)
	}
	archived := time < l.instants[0].Time
	if !archived && l.version() > 6 {
		return false // its log belongs to no deltacommit
	}
	return builtIndex(time) || slices.ContainsFunc(l.data.Instants(), func(in timeline.Instant) bool {
		return in.Time == time && isCompleted(in)
	})
}

// builtIndex reports whether a time is that of an instant which built an index. Hudi numbers those from zero.
func builtIndex(time string) bool { return strings.HasPrefix(time, "00000000000000") }

// lastTime is the greatest time in use.
func (l *layout) lastTime() (last string) {
	for _, in := range l.instants {
		last = max(last, in.Time, in.Completion)
	}
	return last
}

// writtenAt returns the time of the instant that wrote a file, if that is known.
func (l *layout) writtenAt(f file) (time string, known bool) {
	if f.writer != "" {
		return f.writer, true
	}
	if m := timedToken.FindStringSubmatch(f.token); m != nil && f.isLog() {
		return m[1] + m[2], true
	}
	return f.time, !f.isLog() || l.version() > 6
}

// position places a file among the slices of its group. A log is in the last
// slice that began before its deltacommit was complete.
func (l *layout) position(f file) string {
	if in, found := l.write(f.time); found && f.isLog() && in.Action == timeline.DeltaCommit {
		return cmp.Or(in.Completion, f.time)
	}
	return f.time
}

// A slice is a base file, unless the group has none yet, and the logs on top of it.
type slice struct {
	*group
	base *file
	logs []file
}

// endOfTime is later than every instant.
const endOfTime = "A"

// sliceBefore returns the slice of the last base file that is before a time, with all later logs.
func (l *layout) sliceBefore(g *group, time string) slice {
	s := slice{group: g}
	for _, f := range g.files {
		if !f.isLog() && f.time < time && !l.pending(f.time) {
			s.base = &f
		}
	}
	for _, f := range g.files {
		writer, known := l.writtenAt(f)
		if f.isLog() && (!known || l.counts(writer)) && (s.base == nil || l.position(f) >= s.base.time) {
			s.logs = append(s.logs, f)
		}
	}
	return s
}

func (l *layout) latest(g *group) slice { return l.sliceBefore(g, endOfTime) }

// start is the time at which a slice began.
func (s slice) start() string {
	if s.base != nil {
		return s.base.time
	}
	return s.files[0].time
}

// newLog names the log that the deltacommit at a time adds to a group. In table
// version 6 the name has the slice's start, which a pending compaction moves.
func (l *layout) newLog(g *group, time string, compacting *compaction) file {
	f := file{id: g.id, time: time, version: 1, token: plainToken}
	if l.version() == 6 {
		f.time = l.latest(g).start()
		if compacting.covers(g) {
			f.time = compacting.time
		}
		for _, old := range g.files {
			if old.time == f.time {
				f.version = max(f.version, old.version+1)
			}
		}
		// Java reads each part of a token into 32 bits.
		f.token = "0-" + time[:8] + "-" + time[8:]
	}
	f.name = fmt.Sprintf(".%s_%s.log.%d_%s", f.id, f.time, f.version, f.token)
	return f
}
