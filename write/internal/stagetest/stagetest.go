// Package stagetest sets up what the tests of a write's stages need.
package stagetest

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/work"
)

// Columns are those of Table: a key, an ordering value, a partition and a required value.
var Columns = arrow.NewSchema([]arrow.Field{
	testrows.Field("id", arrow.BinaryTypes.String),
	testrows.Field("ts", arrow.PrimitiveTypes.Int64),
	testrows.Field("zone", arrow.BinaryTypes.String),
	{Name: "v", Type: arrow.PrimitiveTypes.Int64},
}, nil)

// Sizes make files and row groups of some hundred rows.
var Sizes = layout.Sizes{
	Encoding:      encode.Options{PageBytes: 512, DictionaryBytes: 1 << 10},
	FileBytes:     32 << 10,
	RowGroupBytes: 4 << 10,
}

// Table returns a table whose keys are unique across its partitions.
func Table(t testing.TB) *layout.Table {
	p, err := props.Parse([]byte(`hoodie.table.name=t
hoodie.table.type=COPY_ON_WRITE
hoodie.table.version=8
hoodie.timeline.layout.version=2
hoodie.record.merge.mode=EVENT_TIME_ORDERING
hoodie.table.recordkey.fields=id
hoodie.table.precombine.field=ts
hoodie.table.partition.fields=zone
hoodie.table.keygenerator.type=SIMPLE
`))
	storetest.Must(t, err)
	p.GlobalKeys = true
	s, err := schema.FromAvro(`{"type": "record", "name": "t", "fields": [
		{"name": "id", "type": ["null", "string"], "default": null},
		{"name": "ts", "type": ["null", "long"], "default": null},
		{"name": "zone", "type": ["null", "string"], "default": null},
		{"name": "v", "type": "long"}]}`)
	storetest.Must(t, err)
	generator, err := keys.NewGenerator(p, s.Arrow())
	storetest.Must(t, err)
	table, err := layout.New(p, s, generator)
	storetest.Must(t, err)
	return table
}

// Env returns resources with a store in memory. When the test ends, it checks that
// nothing is still charged to the budget.
func Env(t testing.TB, budgetBytes int64) *work.Env {
	budget := memory.NewBudget(budgetBytes)
	resources := work.Env{
		Store: store.NewMemory(nil), Budget: budget, Allocator: arrowmemory.DefaultAllocator,
		TempDir: t.TempDir(), Queue: cpu.NewQueue(2),
	}
	env := resources.Open(new(work.Meter))
	t.Cleanup(func() {
		env.Close()
		if u := budget.Usage(); u.Tasks|u.Input|u.Index|u.Cache != 0 {
			t.Errorf("still charged: %+v", u)
		}
	})
	return env
}

// Change returns an input row, which has the Columns and then the delete flag.
func Change(id, ts, zone, v any, deletes bool) testrows.Row {
	row := testrows.Row{id, ts, zone, v, deletes}
	for i, value := range row {
		if n, ok := value.(int); ok {
			row[i] = int64(n)
		}
	}
	return row
}

// Stream returns a reader of changes, in batches of 100.
func Stream(changes ...testrows.Row) array.RecordReader {
	fields := append(Columns.Fields(), testrows.Field(schema.IsDeleted, arrow.FixedWidthTypes.Boolean))
	fields[3].Nullable = true
	return testrows.Reader(arrowmemory.DefaultAllocator, arrow.NewSchema(fields, nil), changes, 100)
}
