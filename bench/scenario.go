package main

import (
	"math"
	"slices"
)

// A scenario is the shape of a table and of the commits that it takes.
type scenario struct {
	name    string
	rows    int
	columns []column
	layout
	updated, inserted float64 // shares of the loaded rows, in each commit
	count             int     // rows updated, where that does not follow the table's size
	run               int     // updates come in runs of neighbouring rows
	newest            float64 // updates fall in this newest share of the rows
}

type layout struct{ Key, OrderBy, PartitionBy []string }

var byID = layout{Key: []string{"id"}, OrderBy: []string{"ts"}}

func keyed(id kind, rest ...column) []column {
	return append([]column{fixed("id", id), redrawn("ts", rising)}, rest...)
}

func rides(id kind) []column {
	return keyed(
		id,
		redrawn("city", oneOf(20)),
		redrawn("fare", money),
		redrawn("status", oneOf(4)),
		redrawn("note", text(64)),
	)
}

// partitioned is uuid over n partitions. A row stays in its partition.
func partitioned(name string, n int) scenario {
	s := uuidRides
	s.name, s.PartitionBy = name, []string{"region"}
	s.columns = append(rides(uuidText), fixed("region", strs(func(dst []byte, d *draw) []byte {
		return appendDigits(append(dst, 'r'), d.id%n, 4)
	})))
	return s
}

// updating returns the scenario with commits of count updates and no inserts.
func (s scenario) updating(count int) scenario {
	s.count, s.inserted = count, 0
	return s
}

func (s scenario) scaled(by float64) scenario {
	s.rows = max(1, int(math.Round(float64(s.rows)*by)))
	return s
}

var (
	uuidRides = scenario{
		name:     "uuid",
		rows:     1_000_000,
		columns:  rides(uuidText),
		layout:   byID,
		updated:  0.01,
		inserted: 0.001,
	}
	half = scenario{name: "half", rows: 1_000_000, columns: rides(uuidText), layout: byID, updated: 0.5}
	rag  = scenario{name: "rag", rows: 100_000, layout: byID, updated: 0.01, run: 10, columns: keyed(serial,
		redrawn("pos", int32s(1000)), redrawn("text", text(512)), redrawn("embedding", listOf(384, 384, unit)))}
)

var scenarios = []scenario{
	uuidRides,
	{
		name:     "returns",
		rows:     700_000,
		layout:   layout{Key: []string{"order_no", "item"}},
		updated:  0.01,
		inserted: 0.1,
		columns: slices.Concat(
			[]column{
				fixed("order_no", counter),
				fixed("item", int32s(18_000)),
				redrawn("quantity", nulls(4, int32s(100))),
			},
			numbered("ref", 12, fixed, func(i int) kind { // 45 to 2M values, in even ratios
				return nulls(4, int32s(int(math.Round(45*math.Pow(2e6/45, float64(i)/11)))))
			}),
			numbered("amount", 9, fixed, same(decimal)),
		),
	},
	{
		name:    "taxi",
		rows:    2_400_000,
		layout:  layout{Key: []string{"id"}, OrderBy: []string{"pickup"}},
		updated: 0.01,
		columns: slices.Concat(
			[]column{
				fixed("id", serial),
				fixed("pickup", timestamp),
				fixed("dropoff", timestamp),
				fixed("flag", boolean),
				fixed("fare", money),
				fixed("tolls", money),
				redrawn("tip", money),
				redrawn("total", money),
			},
			numbered("code", 6, fixed, func(i int) kind { return nulls(3, int32s([]int{3, 7, 6, 265, 265, 5}[i])) }),
			numbered("charge", 6, fixed, same(floats(6, 2))),
		),
	},
	rag,
	{name: "training", rows: 500_000, layout: byID, updated: 0.01, columns: keyed(serial,
		redrawn("messages", text(576)), redrawn("label", oneOf(4)), redrawn("source", oneOf(50_000)))},
	{
		name:     "recent",
		rows:     2_000_000,
		columns:  rides(serial),
		layout:   byID,
		updated:  0.005,
		inserted: 0.005,
		newest:   0.05,
	},
	{name: "trickle", rows: 1_000_000, columns: rides(uuidText), layout: byID, count: 20},

	{name: "wide", rows: 50_000, layout: byID, updated: 0.01, columns: keyed(
		serial,
		numbered(
			"c",
			500,
			redrawn,
			func(i int) kind { return []kind{int32s(1000), money, oneOf(20), timestamp}[i%4] },
		)...)},
	{name: "sparse", rows: 500_000, layout: byID, updated: 0.01, columns: keyed(
		uuidText,
		numbered(
			"c",
			60,
			redrawn,
			func(i int) kind { return nulls(95, []kind{int32s(1e6), money, text(32)}[i%3]) },
		)...)},
	{name: "nested", rows: 500_000, layout: byID, updated: 0.01, inserted: 0.001, columns: keyed(uuidText,
		redrawn("buyer", nulls(5, structOf(fixed("name", text(16)),
			fixed("address", nulls(10, structOf(fixed("city", oneOf(200)), fixed("zip", int32s(100_000)))))))),
		redrawn("lines", listOf(0, 6, structOf(fixed("sku", oneOf(50_000)), fixed("price", nulls(5, money))))),
		redrawn("tags", nulls(20, listOf(0, 4, oneOf(100)))))},
	half,
	partitioned("partitions", 500),
	partitioned("scattered", 200).updating(1000),
}
