package timeline

import (
	"errors"
	"testing"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

func emptyTable(t *testing.T) (*Journal, *Timeline) {
	s := store.NewMemory(nil)
	storetest.Must(t, props.Create(t.Context(), s, props.New("t", 9, []string{"id"}, nil, nil)))
	j := testJournal(s)
	tl, err := j.Load(t.Context())
	storetest.Must(t, err)
	return j, tl
}

func TestAWriteBeginsWithItsActionTimeAndPlan(t *testing.T) {
	j, base := emptyTable(t)
	opening := Opening{Action: Clustering, Time: "20300101000000000", Plan: &ReplacePlan{Operation: OpCluster}}
	w, err := j.Begin(t.Context(), base, opening)
	storetest.Must(t, err)
	_, err = j.Begin(t.Context(), base, opening)
	storetest.WantError(t, err, ErrConflict)

	now := j.Newest()
	in, _ := now.Find(Commit, opening.Time)
	plan, err := ReadPlan[ReplacePlan](t.Context(), j, now, in)
	storetest.Must(t, err)
	if in.Action != Clustering || plan.Operation != OpCluster {
		t.Errorf("the write is %+v, with the plan %+v", in, plan)
	}
	storetest.Must(t, w.Abort(t.Context()))
}

func TestTheGuardPreventsADecision(t *testing.T) {
	j, _ := emptyTable(t)
	refusal := errors.New("refused")
	j.SetGuard(func(*Timeline) error { return refusal })
	err := j.Decide(t.Context(), func(*Timeline, *Decision) error {
		t.Error("the decision was planned")
		return nil
	})
	storetest.WantError(t, err, refusal)
}

func TestEveryRecordHasASchema(t *testing.T) {
	records, err := recordsByName()
	storetest.Must(t, err)
	for name := range records {
		if _, err := recordSchema(name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestCommitsAfter(t *testing.T) {
	position := listed(Ledger{}, "10_11.commit 20.inflight 30_31.commit").Position()
	for names, want := range map[string]bool{
		"10_11.commit 20_41.commit 30_31.commit": true,
		"10_11.commit 25_41.commit 30_31.commit": true,  // 25 was not even pending
		"30_31.commit 40_41.commit":              false, // 20 may have completed and been archived
		"10_11.commit 40_41.commit":              false, // 30 was undone
		"40_41.commit":                           false, // anything may have been archived
	} {
		added, whole := listed(Ledger{}, names).CommitsAfter(position)
		if whole != want || (whole && len(added) != 1) {
			t.Errorf("%s: added %v, whole %v", names, added, whole)
		}
	}
}
