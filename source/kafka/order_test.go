package kafka_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/source/kafka"
	"github.com/weirlake/weir/table"
)

// keepsNote is an update that left a large note alone.
func keepsNote(id int, source string) *kgo.Record {
	return change("u", id, source, fmt.Sprintf(`{"id":%d,"note":%s}`, id, toasted), idField, noteField)
}

func TestChangeOrder(t *testing.T) {
	forEachCut(t, func(t *testing.T, feed func(*rig, ...*kgo.Record)) {
		r := newChangeRig(t, 1)
		feed(r,
			note("r", 1, 100, "read"), note("u", 1, 90, "open during the snapshot"),
			note("c", 2, 1000, "new"), note("u", 2, 999, "sent again"),
			note("c", 3, 1001, "doomed"), note("d", 3, 1002, ""), tombstone(3),
			note("c", 4, 1003, "doomed"), change("d", 4, postgres(1004), "null", idField, noteField),
			note("c", 5, 1005, "large"), keepsNote(5, postgres(1006)), keepsNote(5, postgres(1007)),
			note("c", 6, 1008, "its delete was compacted"), tombstone(6),
			note("c", 7, 1009, "old"), tombstone(7), note("c", 7, 1009, "back"),
			note("c", 8, 1010, "old"), note("r", 8, "null", "incremental"),
			note("c", 9, 1020, "stays"), note("d", 9, 1015, ""), tombstone(9),
			change("m", 0, postgres(1021), "null"),
		)
		r.expect(noted(1, "open during the snapshot"), noted(2, "new"), noted(5, "large"), noted(7, "back"),
			noted(8, "incremental"), noted(9, "stays"))
	})
}

// sources spell the place of a transaction's change, with the finer numbers running backwards.
var sources = map[string]func(transaction, step int) string{
	"postgresql": func(transaction, step int) string {
		return fmt.Sprintf(`"lsn":%d,"sequence":"[\"%d\",\"1\"]"`, 9-step, 10+transaction)
	},
	"mysql": func(transaction, step int) string {
		return fmt.Sprintf(`"file":"bin.%06d","pos":%d,"row":%d`, 999_999+transaction/2, 9+transaction%2, 9-step)
	},
	"sqlserver": func(transaction, step int) string {
		return fmt.Sprintf(`"commit_lsn":"00000027:%08x:0005","change_lsn":"00000027:00000001:%04x"`,
			transaction, 9-step)
	},
	"oracle": func(transaction, step int) string {
		return fmt.Sprintf(`"scn":"%d","commit_scn":"%d"`, 9-step, 95+transaction)
	},
}

// A database's history is sent with restarts, which repeat its last events, and a
// failover, which starts the log afresh. Commits fall at random.
func TestHistoryEndsRight(t *testing.T) {
	for connector, spell := range sources {
		t.Run(connector, func(t *testing.T) {
			r, random := newChangeRig(t, 2), rand.New(rand.NewPCG(4, uint64(len(connector))))
			model := map[int]string{}
			var sent []*kgo.Record
			for transaction := range 60 {
				const failover = 45
				for step := range 1 + random.IntN(5) {
					source := fmt.Sprintf(`{"connector":%q,"ts_ms":%d,%s}`,
						connector, 1+transaction, spell(transaction%failover, step))
					events := randomChange(random, model, source)
					sent = append(sent, events...)
					r.produce(events...)
				}
				if random.IntN(4) == 0 {
					r.produce(sent[max(0, len(sent)-random.IntN(30)):]...)
				}
				if random.IntN(6) == 0 {
					r.mustDrain()
					r.expectModel(model)
				}
			}
			r.mustDrain()
			r.expectModel(model)
		})
	}
}

func randomChange(random *rand.Rand, model map[int]string, source string) (events []*kgo.Record) {
	id := random.IntN(6)
	_, exists := model[id]
	switch choice := random.IntN(3); {
	case exists && choice == 0:
		events = []*kgo.Record{change("d", id, source, noted(id, ""), idField, noteField), tombstone(id)}
		delete(model, id)
	case exists && choice == 1:
		events = []*kgo.Record{keepsNote(id, source)}
	default:
		model[id] = noted(id, fmt.Sprint("n", random.Uint32()))
		events = []*kgo.Record{change("u", id, source, model[id], idField, noteField)}
	}
	for _, event := range events {
		event.Partition = int32(id % 2)
	}
	return events
}

func TestFailoverWithinASecond(t *testing.T) {
	at := func(file int, gtid string) string {
		return fmt.Sprintf(`{"connector":"mysql","ts_ms":1000,"file":"bin.%d","pos":4,"gtid":%q}`, file, gtid)
	}
	for _, next := range []string{"old:11", "new:1"} {
		t.Run(next, func(t *testing.T) {
			r := newChangeRig(t, 1)
			r.produce(change("u", 1, at(8, "old:10"), noted(1, "a")))
			r.produce(change("u", 1, at(7, "old:9"), noted(1, "repeat")))
			r.mustDrain()
			r.expect(noted(1, "a"))
			r.produce(change("u", 1, at(1, next), noted(1, "b")))
			r.mustDrain()
			r.expect(noted(1, "b"))
		})
	}
}

// The first release stopped within a transaction, and left finer positions than today's.
func TestTablesOfTheFirstRelease(t *testing.T) {
	const zeros = "000000000000000000"
	for connector, c := range map[string]struct{ stored, source string }{
		"postgresql": {zeros + "70", `"lsn":71,"sequence":"[\"60\",\"71\"]"`},
		"mysql":      {zeros + "01." + zeros + "90." + zeros + "05", `"file":"bin.000001","pos":90,"row":6`},
		"oracle":     {zeros + "70", `"scn":"70","commit_scn":"75"`},
		"sqlserver": {
			"00000027:00000758:0005.00000027:00000758:0003." + zeros + "01",
			`"commit_lsn":"00000027:00000758:0005","change_lsn":"00000027:00000758:0004","event_serial_no":1`,
		},
	} {
		t.Run(connector, func(t *testing.T) {
			r := newChangeRig(t, 1)
			old := r.rows([]arrow.Field{
				{Name: "id", Type: arrow.PrimitiveTypes.Int32}, {Name: "note", Type: arrow.BinaryTypes.String},
				{Name: kafka.PositionColumn, Type: arrow.BinaryTypes.String},
			}, fmt.Sprintf(`{"id":1,"note":"old",%q:%q}`, kafka.PositionColumn, c.stored))
			config := table.Config{Name: "t", Key: []string{"id"}, OrderBy: []string{kafka.PositionColumn}}
			offsets := fmt.Sprintf(`{"partitions":[{"next":0,"epoch":-1,"high":%q}]}`, c.stored)
			write := &table.WriteOptions{Checkpoint: &table.Checkpoint{Name: "kafka:" + topic, To: offsets}}
			_, err := table.Write(t.Context(), "", old.Schema(), config, r.options.Table,
				func(stored *table.Table) (*table.Result, error) { return stored.Upsert(t.Context(), old, write) })
			r.must(err)

			r.produce(change("u", 1, fmt.Sprintf(`{"connector":%q,%s}`, connector, c.source), noted(1, "new")))
			r.mustDrain()
			r.expect(noted(1, "new"))
		})
	}
}
