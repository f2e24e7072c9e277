package weirio_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"

	"github.com/weirlake/weir/beam/weirio"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/table"
)

func TestMain(m *testing.M) {
	beam.Init()
	os.Exit(m.Run())
}

var (
	must   = storetest.Must
	events = arrow.NewSchema([]arrow.Field{
		testrows.Field("id", arrow.BinaryTypes.String), testrows.Field("ts", arrow.PrimitiveTypes.Int64),
		testrows.Field("zone", arrow.BinaryTypes.String), testrows.Field("v", arrow.PrimitiveTypes.Int64),
	}, nil)
	byZone = table.Config{Key: []string{"id"}, OrderBy: []string{"ts"}, PartitionBy: []string{"zone"}}
)

type fixture struct {
	*table.Table
	t   *testing.T
	url string
}

func create(t *testing.T) fixture {
	url := t.TempDir()
	tbl, err := table.Create(t.Context(), url, events, byZone, &table.Options{FileBytes: 16 << 10})
	must(t, err)
	t.Cleanup(func() {
		must(t, tbl.Verify(context.Background()))
		must(t, tbl.Close())
	})
	return fixture{tbl, t, url}
}

func (f fixture) distribute(inputs ...weirio.Input) (*table.Result, error) {
	return f.run(events, false, inputs)
}

func (f fixture) run(schema *arrow.Schema, partial bool, inputs []weirio.Input) (*table.Result, error) {
	return f.Distribute(f.t.Context(), schema, &table.JobOptions{Buckets: 4, Partial: partial},
		func(ctx context.Context, job string) error {
			p, s := beam.NewPipelineWithRoot()
			weirio.Write(s, f.url, job, weirio.Create(s, inputs), &weirio.Options{
				BudgetBytes: 64 << 20, TempDir: f.t.TempDir(),
			})
			_, err := prism.Execute(ctx, p)
			return err
		})
}

func (f fixture) rows() []testrows.Row {
	reader, err := f.Scan(f.t.Context(), nil)
	must(f.t, err)
	rows, err := testrows.ReadAll(reader)
	must(f.t, err)
	return rows
}

// randomRows has many ties, late rows and moves between partitions.
func randomRows(seed uint64, n int) (rows []testrows.Row) {
	rng := testrows.Rand(seed)
	for range n {
		rows = append(rows, testrows.Row{
			fmt.Sprint("k", rng.IntN(5000)), rng.Int64N(3), fmt.Sprint("z", rng.IntN(3)), rng.Int64(),
		})
	}
	return rows
}

func asArrow(t *testing.T, position int64, rows []testrows.Row) weirio.Input {
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(events))
	must(t, w.Write(testrows.Batch(memory.DefaultAllocator, events, rows)))
	must(t, w.Close())
	return weirio.Input{Position: position, Arrow: stream.Bytes()}
}

// asFiles gives the second file a name that, as a pattern, matches the first.
func asFiles(t *testing.T, first, second []testrows.Row) []weirio.Input {
	dir := filepath.Join(t.TempDir(), "100% [ex]ports")
	must(t, os.Mkdir(dir, 0o700))
	for i, rows := range [][]testrows.Row{first, second} {
		data, err := testrows.Parquet(events, rows, 500, nil)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, []string{"0.parquet", "[0].parquet"}[i]), data, 0o600))
	}
	inputs, _, err := weirio.Files(t.Context(),
		"file://"+strings.NewReplacer("%", "%25", "[", `\[`, "]", `\]`).Replace(dir)+"/*.parquet")
	must(t, err)
	return inputs
}

func TestAPipelineLeavesWhatUpsertLeaves(t *testing.T) {
	local, spread := create(t), create(t)
	for seed := range uint64(2) {
		rows := randomRows(seed, 6000)
		want, err := local.Upsert(t.Context(), testrows.Reader(memory.DefaultAllocator, events, rows, 1000), nil)
		must(t, err)
		got, err := spread.distribute(append(asFiles(t, rows[:2000], rows[2000:4000]), asArrow(t, 2, rows[4000:]))...)
		must(t, err)
		if got.Inserted != want.Inserted || got.Updated != want.Updated || got.Late != want.Late {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		if diff := testrows.DiffSets(spread.rows(), local.rows()); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestAnEmptyCollectionCommitsNothing(t *testing.T) {
	if result, err := create(t).distribute(); err != nil || result.Instant != "" {
		t.Fatal(result, err)
	}
}

func TestABadInputFailsThePipeline(t *testing.T) {
	f := create(t)
	for want, bad := range map[string]weirio.Input{
		`input 7: column "ts", row 0`:       asArrow(t, 7, []testrows.Row{{"k", nil, "z", nil}}),
		"input 7: set either File or Arrow": {Position: 7},
	} {
		if _, err := f.distribute(asArrow(t, 0, randomRows(1, 100)), bad); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Fatalf("want an error with %q, got %v", want, err)
		}
		if rows := f.rows(); len(rows) > 0 {
			t.Fatalf("%d rows were committed", len(rows))
		}
	}
}

// The files bring a column, a wider type and the delete flag, one after another.
func changingFiles(t *testing.T) (paths []string) {
	narrow := append(events.Fields()[:3], testrows.Field("v", arrow.PrimitiveTypes.Int32))
	noted := append(events.Fields(), testrows.Field("note", arrow.BinaryTypes.String))
	flagged := append(slices.Clone(noted), testrows.Field("_hoodie_is_deleted", arrow.FixedWidthTypes.Boolean))
	for i, file := range []struct {
		fields []arrow.Field
		rows   []testrows.Row
	}{
		{narrow, []testrows.Row{
			{"a", int64(1), "z", int32(1)}, {"b", int64(1), "z", int32(1)}, {"c", int64(1), "z", int32(1)},
		}},
		{noted, []testrows.Row{{"b", int64(1), "z", int64(1 << 40), "new"}}},
		{flagged, []testrows.Row{{"c", int64(1), "z", nil, nil, true}}},
	} {
		data, err := testrows.Parquet(arrow.NewSchema(file.fields, nil), file.rows, 500, nil)
		must(t, err)
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprint(i, ".parquet")))
		must(t, os.WriteFile(paths[i], data, 0o600))
	}
	return paths
}

func TestFilesThatAddColumnsLeaveWhatUpsertLeaves(t *testing.T) {
	paths := changingFiles(t)
	lacksNote := []string{paths[1], paths[0]}
	for name, c := range map[string]struct {
		stored, paths    []string
		partial, refused bool
	}{
		"a new table":                {paths: paths},
		"a table without the column": {stored: paths[:1], paths: paths},
		"a table with the column":    {stored: paths[1:2], paths: paths, refused: true},
		"a later file lacks it":      {paths: lacksNote, refused: true},
		"a partial update that lacks it": {
			stored: paths[1:2], paths: []string{paths[1], paths[0], paths[2]}, partial: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			local, spread := t.TempDir(), t.TempDir()
			if c.stored != nil {
				must(t, errors.Join(upsertFiles(t, local, c.stored, false), upsertFiles(t, spread, c.stored, false)))
			}
			err := backfill(t, spread, c.paths, c.partial)
			if c.refused { // unlike Upsert, a job cannot keep a column for some of its inputs only
				if err == nil || !strings.Contains(err.Error(), `"note"`) {
					t.Fatalf("got %v, want a refusal that names the column", err)
				}
				return
			}
			must(t, err)
			must(t, upsertFiles(t, local, c.paths, c.partial))
			if diff := testrows.DiffSets(open(t, spread).rows(), open(t, local).rows()); diff != "" {
				t.Fatal(diff)
			}
		})
	}
}

func open(t *testing.T, url string) fixture {
	tbl, err := table.Open(t.Context(), url, nil)
	must(t, err)
	t.Cleanup(func() { must(t, tbl.Close()) })
	return fixture{tbl, t, url}
}

// upsertFiles does what the command does.
func upsertFiles(t *testing.T, url string, paths []string, partial bool) error {
	opts := new(files.Options)
	if tbl, err := table.Open(t.Context(), url, nil); err == nil {
		opts.Table = tbl.Schema()
		must(t, tbl.Close())
	}
	in, err := files.Open(t.Context(), paths, opts)
	must(t, err)
	defer func() { must(t, in.Close()) }()
	_, err = table.Write(t.Context(), url, in.Schema(), byZone, nil, func(tbl *table.Table) (*table.Result, error) {
		return tbl.UpsertStreams(t.Context(), in.Streams(t.Context()), &table.WriteOptions{Partial: partial})
	})
	return err
}

// backfill does what the example does.
func backfill(t *testing.T, url string, paths []string, partial bool) error {
	inputs, schema, err := weirio.Files(t.Context(), paths...)
	must(t, err)
	tbl, err := table.OpenOrCreate(t.Context(), url, schema, byZone, nil)
	must(t, err)
	defer func() { must(t, tbl.Close()) }()
	_, err = fixture{tbl, t, url}.run(schema, partial, inputs)
	return err
}
