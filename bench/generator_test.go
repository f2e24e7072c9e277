package main

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"
)

func mustDigest(t *testing.T, m *model, rows []row) digest {
	t.Helper()
	d, err := digestOf(m.reader(rows, m.columns), m.scenario)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestDigestIgnoresOrderAndSeesAMissedUpdate(t *testing.T) {
	for _, s := range scenarios {
		s.rows = 200
		m := newModel(s)
		rows := m.live()
		loaded := mustDigest(t, m, rows)
		slices.Reverse(rows)
		if err := loaded.expect(mustDigest(t, m, rows), nil); err != nil {
			t.Errorf("%s, reversed: %v", s.name, err)
		}
		m.remake(7)
		if loaded.expect(mustDigest(t, m, m.live()), nil) == nil {
			t.Errorf("%s: a changed row leaves the digest as it was", s.name)
		}
	}
}

func TestDigestSeesEveryColumn(t *testing.T) {
	for _, s := range scenarios {
		s.rows, s.columns = 200, s.columns[:min(len(s.columns), 30)]
		m := newModel(s)
		want := mustDigest(t, m, m.live())
		for i, c := range s.columns {
			m.columns = slices.Clone(s.columns)
			m.columns[i].kind = nulls(50, c.kind)
			if mustDigest(t, m, m.live()) == want {
				t.Errorf("%s: column %s is not in the digest", s.name, c.name)
			}
		}
	}
}

func TestRecentUpdatesDistinctNewRows(t *testing.T) {
	chosen, err := choose("recent", scenarios, scenarioName)
	if err != nil {
		t.Fatal(err)
	}
	m := newModel(chosen[0].scaled(0.01))
	seen := map[int]bool{}
	for _, r := range m.update() {
		if r.id < 19_000 || r.stamp < 20_000 {
			t.Errorf("row %d with stamp %d is an old row or an old version", r.id, r.stamp)
		}
		seen[r.id] = true
	}
	if len(seen) != 100 {
		t.Errorf("%d distinct rows, want 100", len(seen))
	}
}

func TestUUIDsAreWellFormed(t *testing.T) {
	rows := newModel(uuidRides.scaled(0.0001)).next(opLoad)
	defer rows.Release()
	if !rows.Next() {
		t.Fatal("no rows")
	}
	for i := range int(rows.RecordBatch().NumRows()) {
		text := rows.RecordBatch().Column(0).(*array.String).Value(i)
		if id, err := uuid.Parse(text); err != nil || id.Version() != 4 || id.String() != text {
			t.Errorf("%q is not a random UUID", text)
		}
	}
}
