package main

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

type op string

const (
	opLoad   op = "load" // every live row, into a new table
	opUpsert op = "upsert"
	opDelete op = "delete"
	opRead   op = "read"
)

// A row is one version of a record: stamp counts the rows made before it.
type row struct{ id, stamp int }

const deleted = -1

// A model makes a scenario's commits and knows the table that they must leave.
type model struct {
	scenario
	stamps []int // by id
	made   int
	random *rand.Rand
}

func newModel(s scenario) *model {
	m := &model{scenario: s, random: rand.New(rand.NewPCG(1, 2))}
	m.insert(s.rows)
	return m
}

// next applies an operation to the model and returns its input.
func (m *model) next(o op) array.RecordReader {
	if o == opLoad {
		return m.reader(m.live(), m.columns)
	}
	rows, columns := m.update(), m.columns
	if o == opUpsert {
		rows = append(rows, m.insert(m.share(m.inserted))...)
	} else {
		for _, r := range rows {
			m.stamps[r.id] = deleted
		}
		columns = slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
			return !slices.Contains(m.Key, c.name) && !slices.Contains(m.PartitionBy, c.name)
		})
	}
	m.random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return m.reader(rows, columns)
}

func (m *model) digest() (digest, error) {
	return digestOf(m.next(opLoad), m.scenario)
}

func (m *model) share(of float64) int { return int(math.Ceil(of * float64(m.rows))) }

func (m *model) remake(id int) row {
	m.stamps[id] = m.made
	m.made++
	return row{id, m.stamps[id]}
}

func (m *model) insert(n int) []row {
	rows := make([]row, n)
	for i := range rows {
		m.stamps = append(m.stamps, 0)
		rows[i] = m.remake(len(m.stamps) - 1)
	}
	return rows
}

// update picks distinct live rows, or all there are, and gives each a new version.
func (m *model) update() []row {
	oldest := 0
	if m.newest > 0 {
		oldest = len(m.stamps) - m.share(m.newest)
	}
	live := 0
	for _, stamp := range m.stamps[oldest:] {
		if stamp != deleted {
			live++
		}
	}
	want := m.count
	if want == 0 {
		want = m.share(m.updated)
	}
	rows := make([]row, 0, min(want, live))
	for before := m.made; len(rows) < cap(rows); {
		first := oldest + m.random.IntN(len(m.stamps)-oldest)
		for id := first; id < min(first+max(m.run, 1), len(m.stamps)) && len(rows) < cap(rows); id++ {
			if stamp := m.stamps[id]; stamp != deleted && stamp < before {
				rows = append(rows, m.remake(id))
			}
		}
	}
	return rows
}

func (m *model) live() []row {
	rows := make([]row, 0, len(m.stamps))
	for id, stamp := range m.stamps {
		if stamp != deleted {
			rows = append(rows, row{id, stamp})
		}
	}
	return rows
}

// batchRows is the default of DataFusion, on which delta-rs and Lance run.
const batchRows = 8192

func (m *model) reader(rows []row, columns []column) array.RecordReader {
	schema := schemaOf(columns)
	var batches iter.Seq2[arrow.RecordBatch, error] = func(yield func(arrow.RecordBatch, error) bool) {
		builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
		defer builder.Release()
		for batch := range slices.Chunk(rows, batchRows) {
			for i, c := range columns {
				c.fill(builder.Field(i), batch)
			}
			if !yield(builder.NewRecordBatch(), nil) {
				return
			}
		}
	}
	return array.ReaderFromIter(schema, batches)
}

func (c column) fill(b array.Builder, rows []row) {
	b.Reserve(len(rows))
	seed, d := hashString(c.name), new(draw)
	for _, r := range rows {
		d.row, d.state = r, mix(seed+uint64(r.id))
		if c.redrawn {
			d.state = mix(d.state + uint64(r.stamp))
		}
		c.add(b, d)
	}
}
