package weirio

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/table"
)

// task is what every DoFn of one Write holds. Its exported fields travel with the pipeline.
type task struct {
	URL, Job string
	Options
	session *session
}

// session is shared by a job's DoFns in one process, and so is its budget.
type session struct {
	*table.Worker
	table  *table.Table
	budget *memory.Budget
	users  int
}

var (
	sessionsMu sync.Mutex
	sessions   = map[[2]string]*session{} // by URL and job
)

func (t *task) Setup(ctx context.Context) (err error) {
	sessionsMu.Lock()
	defer sessionsMu.Unlock()
	key := [2]string{t.URL, t.Job}
	t.session = sessions[key]
	if t.session == nil {
		// The session outlives the bundle that happens to come first.
		t.session, err = t.join(context.WithoutCancel(ctx))
		if err != nil {
			return err
		}
		sessions[key] = t.session
	}
	t.session.users++
	return nil
}

func (t *task) join(ctx context.Context) (*session, error) {
	opts := &table.Options{TempDir: t.TempDir, Budget: memory.Default()}
	if t.BudgetBytes < 0 {
		return nil, fmt.Errorf("option BudgetBytes is %d: give a size, or 0 for the default", t.BudgetBytes)
	} else if t.BudgetBytes > 0 {
		opts.Budget = memory.NewBudget(t.BudgetBytes)
	}
	tbl, err := table.Open(ctx, t.URL, opts)
	if err != nil {
		return nil, err
	}
	worker, err := tbl.Join(ctx, t.Job)
	if err != nil {
		return nil, errors.Join(err, tbl.Close())
	}
	return &session{Worker: worker, table: tbl, budget: opts.Budget}, nil
}

func (t *task) Teardown() error {
	sessionsMu.Lock()
	defer sessionsMu.Unlock()
	s := t.session
	t.session = nil
	if s == nil {
		return nil
	}
	s.users--
	if s.users > 0 {
		return nil
	}
	delete(sessions, [2]string{t.URL, t.Job})
	return s.table.Close()
}
