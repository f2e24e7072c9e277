package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// diary is a participant that stores an object for each change, and a follower that notes what it hears.
type diary struct {
	pin       string
	followErr error
	followed  []fileview.Delta
	versions  []string
}

func (d *diary) options() Options {
	o := eager
	o.Participants = []Participant{d}
	o.Followers = []Follower{d}
	return o
}

func (*diary) Prepare(_ context.Context, _ *timeline.Timeline, delta fileview.Delta) (Part, error) {
	return diaryEntry(delta), nil
}

type diaryEntry fileview.Delta

func (e diaryEntry) Join(_ context.Context, _ *timeline.Timeline, d *timeline.Decision) error {
	d.Create(fmt.Sprintf(".hoodie/diary/%s.%s+%d-%d", e.Instant, e.Action, len(e.Written), len(e.Deleted)), nil)
	return nil
}

func (diaryEntry) Close() {}

func (*diary) Upkeep(context.Context, *timeline.Timeline) error { return nil }

func (d *diary) ArchiveLimit(context.Context, *timeline.Timeline) (string, error) { return d.pin, nil }

func (d *diary) Release(context.Context, *Snapshot, string) (string, error) { return d.pin, nil }

func (d *diary) Follow(_ context.Context, s *Snapshot, delta fileview.Delta) error {
	d.followed = append(d.followed, delta)
	d.versions = append(d.versions, s.Version())
	return d.followErr
}

func diaryEntries(t *testing.T, s store.Store) (entries []string) {
	for _, name := range objects(t, s, "/diary/") {
		entries = append(entries, name[strings.LastIndex(name, ".")+1:])
	}
	return entries
}

func TestEveryKindOfChangeReachesAParticipant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := store.NewMemory(nil)
		table := create(t, s, 9, new(diary).options())
		churn(t, table, 3)
		must(t, cleanNow(table))
		abandon(t, s, rows{"g1": "ghost"})
		time.Sleep(time.Hour)
		_, err := table.Rollback(ctx)
		must(t, err)
		saved, err := table.Savepoint(ctx, "", "")
		must(t, err)
		_, err = write(table, rows{"a2": "1"}, true, nil)
		must(t, err)
		_, err = table.Restore(ctx, saved)
		must(t, err)
		want := []string{
			"commit+0-0", "commit+1-0", "commit+1-0", "commit+1-0",
			"clean+0-1", "rollback+0-1", "replacecommit+1-0", "restore+0-1",
		}
		if got := diaryEntries(t, s); !slices.Equal(got, want) {
			t.Errorf("the participant stored %v, want %v", got, want)
		}
	})
}

func TestAParticipantsStepsComeFirstWhoeverCarriesThemOut(t *testing.T) {
	s := store.NewMemory(nil)
	create(t, s, 9, eager)
	process := storetest.Wrap(s, storetest.Options{Hook: func(c storetest.Call) storetest.Fault {
		if strings.Contains(c.Name, "/diary/") {
			return storetest.CrashBefore
		}
		return storetest.None
	}})
	_, err := write(open(t, process, new(diary).options()), rows{"a1": "1"}, false, nil)
	storetest.WantError(t, err, ErrCommitUnknown)
	if got := readAsHudi(t, open(t, s, eager)); len(got) > 0 {
		t.Errorf("other engines see %v before the participant's step", got)
	}
	must(t, open(t, s, eager).Last().Recover(ctx))
	wantRows(t, s, rows{"a1": "1"})
	if got := diaryEntries(t, s); len(got) != 1 {
		t.Errorf("the participant's objects are %v", got)
	}
}

func TestAFollowerSeesAnUnbrokenChainAndFailsNoCommit(t *testing.T) {
	s := store.NewMemory(nil)
	follower := &diary{followErr: errors.New("down")}
	table := create(t, s, 9, follower.options())
	churn(t, table, 32)
	must(t, table.Upkeep(ctx))
	var last *Txn
	_, err := write(table, rows{"a1": "last"}, false, func(x *Txn, _ *Change) { last = x })
	must(t, err)
	storetest.WantError(t, last.FollowErr(), follower.followErr)
	for i, delta := range follower.followed[1:] {
		if delta.Before != follower.versions[i] || delta.Before == follower.versions[i+1] {
			t.Fatalf("commit %d goes from %s to %s, after %s",
				i, delta.Before, follower.versions[i+1], follower.versions[i])
		}
	}
}

func TestPinsStopCleaningAndArchival(t *testing.T) {
	s := store.NewMemory(nil)
	holder := new(diary)
	table := create(t, s, 9, holder.options())
	churn(t, table, 12)
	holder.pin = upsert(t, table, rows{"a1": "pinned"})
	churn(t, table, 40)
	must(t, table.Upkeep(ctx))
	now := snapshot(t, table)
	past, err := now.AsOf(ctx, holder.pin)
	must(t, err)
	got, err := read(past)
	must(t, err)
	if got["a1"] != "pinned" || now.timeline.Start() != holder.pin {
		t.Errorf("the pinned commit reads %v, and the timeline starts at %s", got, now.timeline.Start())
	}
}
