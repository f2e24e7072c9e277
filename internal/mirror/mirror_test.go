package mirror

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

func withID(id int, name string, t arrow.DataType) arrow.Field {
	metadata := arrow.NewMetadata([]string{schema.FieldIDKey}, []string{strconv.Itoa(id)})
	return arrow.Field{Name: name, Type: t, Metadata: metadata}
}

// model is a table that is only a set of files.
type model struct {
	t       *testing.T
	store   *countingStore
	live    map[fileview.Group]fileview.File
	commits int
	now     time.Time
	columns []arrow.Field
	// described counts the footers that the mirror asked for.
	described chan struct{}
}

func newModel(t *testing.T) *model {
	return &model{
		t:         t,
		store:     &countingStore{Store: store.NewMemory(nil)},
		live:      map[fileview.Group]fileview.File{},
		now:       time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC),
		columns:   []arrow.Field{withID(2, "n", arrow.PrimitiveTypes.Int64)},
		described: make(chan struct{}, 1<<16),
	}
}

func (m *model) table() Table {
	files := slices.Collect(maps.Values(m.live))
	return Table{
		State:       strconv.Itoa(m.commits),
		Schema:      arrow.NewSchema(m.columns, nil),
		MetaColumns: []arrow.Field{withID(1, "_hoodie_record_key", arrow.BinaryTypes.String)},
		Files:       func(context.Context) ([]fileview.File, error) { return files, nil },
	}
}

func written(f fileview.File) fileview.Written {
	value := binary.LittleEndian.AppendUint64(nil, uint64(f.Size))
	stats := fileview.ColumnStats{Path: []string{"n"}, Bounded: true, Min: value, Max: value, Values: 1}
	return fileview.Written{File: f, Rows: 1, Columns: []fileview.ColumnStats{stats}}
}

func (m *model) mirror() *Mirror {
	return &Mirror{
		Store:   m.store,
		Current: func(context.Context) (Table, error) { return m.table(), nil },
		describe: func(_ context.Context, f fileview.File, _ *columns) (fileview.Written, error) {
			m.described <- struct{}{}
			return written(f), nil
		},
		Now: func() time.Time { return m.now },
	}
}

func group(n int) fileview.Group {
	return fileview.Group{Partition: fmt.Sprintf("p=%d/q", n%7), ID: fmt.Sprintf("id%d", n)}
}

// commit writes some groups and removes others, without telling the mirror.
func (m *model) commit(write, remove []int) *Change {
	change := &Change{Before: strconv.Itoa(m.commits)}
	m.commits++
	m.now = m.now.Add(time.Minute)
	for _, n := range remove {
		delete(m.live, group(n))
		change.Removed = append(change.Removed, group(n))
	}
	for _, n := range write {
		file := fileview.NewFile(group(n), strconv.Itoa(m.commits), "")
		file.Size = int64(m.commits)
		m.live[group(n)] = file
		change.Written = append(change.Written, written(file))
	}
	change.After = m.table()
	return change
}

func (m *model) publish(change *Change) *Published {
	m.t.Helper()
	published, err := m.mirror().Publish(m.t.Context(), change)
	storetest.Must(m.t, err)
	return published
}

// check reads the mirror as an engine without a catalog does, and compares it with the model.
func (m *model) check() {
	m.t.Helper()
	hint, err := m.store.Get(m.t.Context(), hintFile)
	storetest.Must(m.t, err)
	data, err := m.store.Get(m.t.Context(), metadataDir+"/v"+string(hint)+".metadata.json")
	storetest.Must(m.t, err)
	var metadata Metadata
	storetest.Must(m.t, json.Unmarshal(data, &metadata))
	want := map[string]int64{}
	for _, f := range m.live {
		want[f.Absolute(m.store)] = f.Size
	}
	if got := m.filesOf(&metadata); !maps.Equal(got, want) {
		m.t.Fatalf("after commit %d the mirror has %d files, and the table %d", m.commits, len(got), len(want))
	}
}

// filesOf returns the lower bound of each file of a version.
func (m *model) filesOf(metadata *Metadata) map[string]int64 {
	m.t.Helper()
	manifests, err := m.mirror().manifestsOf(m.t.Context(), metadata)
	storetest.Must(m.t, err)
	files := map[string]int64{}
	for _, one := range manifests {
		entries, err := readEntries(m.t.Context(), m.store, one)
		storetest.Must(m.t, err)
		for _, e := range entries {
			files[e.File.Path] += int64(binary.LittleEndian.Uint64(e.File.Lower[0].Value))
		}
	}
	return files
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func TestRandomHistoriesWithFaults(t *testing.T) {
	for seed := range uint64(4) {
		rng, m := rand.New(rand.NewPCG(seed, 0)), newModel(t)
		var late *Change
		for range 30 {
			groups := rng.Perm(600)
			change := m.commit(groups[:rng.IntN(200)], groups[600-rng.IntN(100):])
			switch rng.IntN(6) {
			case 0: // another engine's commit, or a slow rival's
				late = change
				continue
			case 1:
				m.store.failAfter(rng.IntN(12))
				_, _ = m.mirror().Publish(t.Context(), change)
				m.store.failAfter(-1)
				change = nil
			case 2:
				storetest.Must(t, m.mirror().Sweep(t.Context(), 0))
			}
			m.publish(change)
			m.check()
			m.publish(late)
			m.check()
		}
	}
}

func TestACommitCostsTheSameInALargerAndOlderTable(t *testing.T) {
	calls := func(files, commits int) int64 {
		m := newModel(t)
		m.publish(m.commit(upTo(files), nil))
		for range commits {
			m.publish(m.commit([]int{0}, nil))
		}
		before, footers := m.store.calls.Load(), len(m.described)
		m.publish(m.commit([]int{5}, nil))
		if len(m.described) != footers {
			t.Error("a commit read a footer")
		}
		return m.store.calls.Load() - before
	}
	if small, large := calls(10, 0), calls(3000, 50); small != large {
		t.Errorf("%d calls became %d", small, large)
	}
}

func TestSweepKeepsWhatRunningQueriesNeed(t *testing.T) {
	m := newModel(t)
	var versions []*Published
	for range 40 {
		versions = append(versions, m.publish(m.commit([]int{m.commits * 20 % 300}, nil)))
	}
	storetest.Must(t, m.mirror().Sweep(t.Context(), 15*time.Minute))
	m.check()
	for _, version := range versions[40-16:] {
		m.filesOf(version.Metadata)
	}
	if _, err := m.mirror().manifestsOf(t.Context(), versions[40-17].Metadata); !isLost(err) {
		t.Errorf("an old manifest list gave %v", err)
	}
	l, err := list(t.Context(), m.store)
	if err != nil || len(l.versions) != keptVersions {
		t.Errorf("versions %v are left, %v", l.versions, err)
	}
}

func TestALostOrDamagedMirrorIsBuiltAgain(t *testing.T) {
	for _, part := range []string{"-list.avro", "-m0.avro", ".metadata.json", ""} {
		for _, thorough := range []bool{false, true} {
			m := newModel(t)
			first := m.publish(m.commit(upTo(5), nil))
			entries, err := m.store.Walk(t.Context(), folder)
			storetest.Must(t, err)
			for _, e := range entries {
				if strings.HasSuffix(e.Name, part) {
					storetest.Must(t, m.store.Put(t.Context(), folder+"/"+e.Name, []byte("damaged")))
				}
			}
			var change *Change
			if !thorough {
				change = m.commit([]int{1}, nil)
			}
			m.now = m.now.Add(time.Second)
			mirror := m.mirror()
			mirror.Thorough = thorough
			next, err := mirror.Publish(t.Context(), change)
			storetest.Must(t, err)
			m.check()
			if next.Metadata.UUID != first.Metadata.UUID || next.Metadata.LastSequence <= first.Metadata.LastSequence {
				t.Errorf("after damage to %q a catalog would refuse the mirror", part)
			}
		}
	}
}

func TestAnotherEnginesWriteIsReportedUntilItIsAccepted(t *testing.T) {
	m := newModel(t)
	m.publish(m.commit(upTo(3), nil))
	copied, err := m.store.Get(t.Context(), metadataFile(1))
	storetest.Must(t, err)
	storetest.Must(t, m.store.Put(t.Context(), metadataFile(2), copied))
	storetest.Must(t, m.store.Put(t.Context(), metadataDir+"/snap-1.avro", nil))
	for i, want := range []error{ErrForeignWrite, ErrForeignWrite, ErrForeignWrite, nil} {
		mirror := m.mirror()
		mirror.Thorough = i == 2
		published, err := mirror.Publish(t.Context(), m.commit([]int{i}, nil))
		if err != nil || !errors.Is(published.Foreign, want) {
			t.Fatalf("write %d gave %+v, %v", i, published, err)
		}
		m.check()
	}
}

// Fields without stored ids are numbered in order, so one that Spark adds can take another's.
func TestBoundsFollowIDsThatAnotherEngineMoved(t *testing.T) {
	m := newModel(t)
	m.publish(m.commit(upTo(3), nil))
	m.columns = []arrow.Field{withID(2, "new", arrow.PrimitiveTypes.Int64), withID(3, "n", arrow.PrimitiveTypes.Int64)}
	m.commit([]int{0}, nil)
	manifests, err := m.mirror().manifestsOf(t.Context(), m.publish(nil).Metadata)
	storetest.Must(t, err)
	entries, err := m.mirror().allEntries(t.Context(), manifests)
	storetest.Must(t, err)
	for _, e := range entries {
		if len(e.File.Lower) != 1 || e.File.Lower[0].FieldID != 3 {
			t.Errorf("%s has the bounds %v", e.File.Path, e.File.Lower)
		}
	}
	m.check()
}

func FuzzManifestList(f *testing.F) {
	header := map[string][]byte{rangesKey: []byte(`["a"]`)}
	data, err := encodeAvro(listSchema, header, []manifestFile{{Path: "m.avro"}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := parseManifestList(data); err != nil && !isLost(err) {
			t.Fatal(err)
		}
	})
}
