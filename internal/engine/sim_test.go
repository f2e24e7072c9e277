package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

var (
	seeds      = flag.Int("seeds", 12, "number of simulated histories")
	firstSeed  = flag.Int("first-seed", 0, "seed of the first simulated history")
	traceCalls = flag.Bool("trace-calls", false, "log every storage call of the simulation")
)

// TestSimulation runs writers, compactions and upkeep against faults, crashes, pauses that
// outlast the lease, and skewed clocks. The model follows the order of decisions.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { simulate(t, uint64(seed)) })
		})
	}
}

// An operation is one call of Write. It moves its writer's checkpoint to id.
type operation struct {
	id, writer string
	edits      rows
	overwrite  bool
	err        error
	commits    []string
}

// state is the model's table.
type state struct {
	rows        rows
	checkpoints map[string]string
	// notes are the ids of all operations, sorted, which each leaves in a state file.
	notes []string
}

type simulation struct {
	store.Store
	t       *testing.T
	seed    uint64
	options Options

	mu         sync.Mutex
	operations []*operation
	attempts   map[string]*operation // by instant
	decided    int
	// history holds the model after each decision, and saved after each commit.
	history []state
	saved   map[string]state
}

func simulate(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	sim := &simulation{
		Store: store.NewMemory(nil), t: t, seed: seed, attempts: map[string]*operation{}, saved: map[string]state{},
		history: []state{{rows: rows{}, checkpoints: map[string]string{}}},
	}
	sim.options.Retention = &Retention{Commits: random.IntN(4), Age: time.Duration(random.IntN(2)) * time.Minute}
	sim.options.recentFiles = 1 << random.IntN(4)
	sim.options.Compactor = compactor{}
	k := kind{version: versions[random.IntN(len(versions))], mergeOnRead: seed%4 >= 2}
	if k.mergeOnRead {
		k.version = max(k.version, 8)
	}
	must(t, k.create(t, sim, sim.options).Close())
	var writers sync.WaitGroup
	count := 2 + random.IntN(3)
	for i := range count {
		writers.Go(func() { sim.run(uint64(i+1), 64/count) })
	}
	writers.Wait()
	time.Sleep(time.Hour)
	must(t, open(t, sim, sim.options).Upkeep(ctx))
	sim.audit()
}

// PutNew advances the model when a decision is recorded in its turn.
func (sim *simulation) PutNew(c context.Context, name string, data []byte) error {
	sim.mu.Lock()
	defer sim.mu.Unlock()
	err := sim.Store.PutNew(c, name, data)
	number, _ := strconv.Atoi(path.Base(name))
	if err != nil || !strings.Contains(name, "/decisions/") || number != sim.decided+1 {
		return err
	}
	var d timeline.Decision
	if err := json.Unmarshal(data, &d); err != nil {
		return err
	}
	now := sim.history[sim.decided]
	switch path.Ext(d.Completes) {
	case ".commit", ".deltacommit", ".replacecommit":
		if op := sim.attempts[d.LastCommit]; op != nil {
			op.commits = append(op.commits, d.LastCommit)
			now = state{
				rows:        now.rows.after(op.edits, op.overwrite),
				checkpoints: maps.Clone(now.checkpoints),
				notes:       slices.Sorted(slices.Values(append(slices.Clone(now.notes), op.id))),
			}
			now.checkpoints[op.writer] = op.id
		}
		// A savepoint holds every commit with an earlier time, also one that completed later.
		for commit := range sim.saved {
			if commit > d.LastCommit {
				sim.saved[commit] = now
			}
		}
		sim.saved[d.LastCommit] = now
	case ".restore":
		from := d.Dead[len(d.Dead)-1].From
		now = sim.saved[from[:len(from)-1]]
	}
	sim.decided, sim.history = sim.decided+1, append(sim.history, now)
	return nil
}

// process returns a writer's view of storage. A call's fate depends on the
// seed, the call and the virtual time, and not on the order of goroutines.
func (sim *simulation) process(writer uint64) *storetest.Store {
	process := storetest.Wrap(sim, storetest.Options{Remote: sim.seed%2 == 0})
	process.SetHook(func(c storetest.Call) storetest.Fault {
		hash := fnv.New64a()
		_, _ = fmt.Fprint(hash, writer, c.Op, path.Dir(c.Name), path.Ext(c.Name), time.Now().UnixNano())
		random := rand.New(rand.NewPCG(sim.seed, hash.Sum64()))
		time.Sleep(time.Duration(1 + random.IntN(int(20*time.Millisecond))))
		rarity := 500
		if c.Op == storetest.PutNew || strings.Contains(c.Name, "_0-0-0") {
			rarity = 120
		}
		fault := storetest.None
		switch n := random.IntN(rarity); {
		case n < len(storetest.Faults) && random.IntN(2) == 0:
			fault = storetest.Faults[n]
		case n == len(storetest.Faults):
			process.ExpireLeases()
			time.Sleep(time.Second << random.IntN(11))
		}
		if *traceCalls {
			sim.t.Log(time.Now().Format("15:04:05.000"), "writer", writer, c.Op, c.Name, fault)
		}
		return fault
	})
	return process
}

func (sim *simulation) run(writer uint64, steps int) {
	random := rand.New(rand.NewPCG(sim.seed, writer))
	options := sim.options
	skew := []time.Duration{0, 0, 0, -time.Second, time.Second, -8 * time.Hour, 8 * time.Hour}[random.IntN(7)]
	if skew != 0 {
		options.Now = func() time.Time { return time.Now().Add(skew) }
	}
	for steps > 0 {
		process := sim.process(writer)
		table, err := Open(ctx, process, options)
		sim.allow(err)
		if err != nil {
			continue
		}
		for ; steps > 0 && !process.Crashed(); steps-- {
			time.Sleep(time.Millisecond << random.IntN(17))
			sim.allow(sim.step(table, fmt.Sprint("w", writer), fmt.Sprint(writer, "-", steps), random))
		}
		sim.allow(table.Close())
	}
}

// allow fails the test on an error that no fault or rival explains.
func (sim *simulation) allow(err error) {
	expected := []error{nil, storetest.ErrInjected, ErrConflict, ErrCommitUnknown, ErrGone, fs.ErrNotExist}
	if !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
		sim.t.Errorf("unexpected error: %v", err)
	}
}

func (sim *simulation) step(table *Table, writer, id string, random *rand.Rand) error {
	switch n := random.IntN(40); {
	case n < 4:
		return sim.checkRead(table)
	case n < 7:
		return table.Upkeep(ctx)
	case n == 7 && sim.seed%3 == 0:
		return sim.rewind(table, time.Second<<random.IntN(8))
	case n < 10 && table.Last().Properties().MergeOnRead():
		return compactNow(table)
	}
	op := &operation{id: id, writer: writer, edits: rows{}, overwrite: random.IntN(12) == 0}
	for range 1 + random.IntN(3) {
		op.edits[fmt.Sprintf("%c%d", 'a'+random.IntN(3), random.IntN(4))] = []string{id, id, id, ""}[random.IntN(4)]
	}
	op.err = table.Write(ctx, nil, func(ctx context.Context, x *Txn) error {
		c, err := prepare(ctx, x, op.edits, op.overwrite)
		if err != nil {
			return err
		}
		if err := addNote(x, &c, id); err != nil {
			return err
		}
		from, _ := x.Snapshot().Checkpoint(writer)
		c.Checkpoint = &Checkpoint{writer, from, id}
		sim.mu.Lock()
		sim.attempts[x.Instant()] = op
		sim.mu.Unlock()
		return x.Commit(ctx, c)
	})
	sim.mu.Lock()
	defer sim.mu.Unlock()
	sim.operations = append(sim.operations, op)
	return op.err
}

// rewind makes a savepoint, lets others write, and restores it.
func (sim *simulation) rewind(table *Table, wait time.Duration) error {
	saved, err := table.Savepoint(ctx, "", "")
	if err != nil {
		return err
	}
	time.Sleep(wait)
	_, err = table.Restore(ctx, saved)
	// A rival's savepoint can be in the way, or be the same one.
	if err = cmp.Or(table.DeleteSavepoint(ctx, saved), err); err != nil && strings.Contains(err.Error(), "savepoint") {
		return nil
	}
	return err
}

// checkRead wants a state that the model had while the snapshot was taken.
func (sim *simulation) checkRead(table *Table) error {
	sim.mu.Lock()
	from := sim.decided
	sim.mu.Unlock()
	s, err := table.Snapshot(ctx)
	if err != nil {
		return err
	}
	sim.mu.Lock()
	states := sim.history[from:]
	sim.mu.Unlock()
	got, err := read(s)
	if err != nil {
		return err
	}
	notes, err := readNotes(s)
	if err != nil {
		return err
	}
	matches := func(want state) bool {
		return maps.Equal(got, want.rows) && maps.Equal(s.Checkpoints(), want.checkpoints) &&
			slices.Equal(notes, want.notes)
	}
	if !slices.ContainsFunc(states, matches) {
		sim.t.Errorf("read %v at %v with notes %v, want one of %v", got, s.Checkpoints(), notes, states)
	}
	return nil
}

func (sim *simulation) audit() {
	t, want := sim.t, sim.history[sim.decided]
	for _, op := range sim.operations {
		unknown := errors.Is(op.err, ErrCommitUnknown)
		if len(op.commits) > 1 || !unknown && (len(op.commits) == 1) != (op.err == nil) {
			t.Errorf("write %s returned %v and was committed as %v", op.id, op.err, op.commits)
		}
	}
	wantRows(t, sim, want.rows)
	s := open(t, sim, sim.options).Last()
	must(t, s.CheckFiles(ctx))
	wantNotes(t, sim, want.notes...)
	if !maps.Equal(s.Checkpoints(), want.checkpoints) {
		t.Errorf("checkpoints are %v, want %v", s.Checkpoints(), want.checkpoints)
	}
	for _, in := range s.timeline.Instants() {
		if in.State != timeline.Completed {
			t.Errorf("%s %s is still pending", in.Action, in.Time)
		}
	}
}
