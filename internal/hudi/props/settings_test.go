package props

import (
	"archive/zip"
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

// frozen returns the settings file of a table in testdata.
func frozen(t *testing.T, name string) []byte {
	t.Helper()
	archive, err := zip.OpenReader("../../../testdata/" + name + ".zip")
	storetest.Must(t, err)
	data, err := fs.ReadFile(archive, "table/"+file)
	storetest.Must(t, errors.Join(err, archive.Close()))
	return data
}

func TestNoCutOfWeirsFileLosesASetting(t *testing.T) {
	files := [][]byte{frozen(t, "weir/a58bd49/v6"), frozen(t, "weir/a58bd49/v8"), frozen(t, "weir/a58bd49/v9")}
	for _, name := range []string{"weir/a58bd49/v9", "spark/v8"} {
		p, err := Parse(frozen(t, name))
		storetest.Must(t, err)
		rewritten, err := p.Encode()
		storetest.Must(t, err)
		files = append(files, rewritten)
	}
	for _, data := range files {
		whole, err := Parse(data)
		storetest.Must(t, err)
		for length := range len(data) {
			cut, err := Parse(data[:length])
			if !errors.Is(err, ErrDamaged) && (err != nil || !maps.Equal(cut.raw, whole.raw)) {
				t.Fatalf("a file that ends in %q gave %v", data[max(0, length-60):length], err)
			}
		}
	}
}

func TestSparksFileCutWithinALineIsDamaged(t *testing.T) {
	data := frozen(t, "spark/v8")
	for length := 1; length < len(data); length++ {
		if _, err := Parse(data[:length]); data[length-1] != '\n' && !errors.Is(err, ErrDamaged) {
			t.Fatalf("a file that ends in %q gave %v", data[max(0, length-60):length], err)
		}
	}
}

func TestALostLineOfWeirsTableIsDamage(t *testing.T) {
	data := string(frozen(t, "weir/a58bd49/v9"))
	for _, key := range []string{globalKeysKey, partitionKey, orderingKey, hiveStyleKey, urlEncodeKey, TimeZoneKey} {
		_, err := Parse([]byte(strings.Replace(data, "\n"+key+"=", "\n#", 1)))
		storetest.WantError(t, err, ErrDamaged)
	}
}

func TestAValueWithoutMeaningIsDamage(t *testing.T) {
	for _, line := range []string{
		globalKeysKey + "=tru", globalKeysKey + "=", hiveStyleKey + "=yes", TimeZoneKey + "=UT",
		retentionKey + "=", retentionKey + "=100 commits", retentionKey + "=1 commits and 2 seconds or so",
		retentionKey + "=-1 commits and 0 seconds", retentionKey + "=1 commits and NaN seconds",
		tombstoneExpiryKey + "=30", tombstoneExpiryKey + "=0s",
	} {
		key, _, _ := strings.Cut(line, "=")
		_, err := Parse([]byte(minimal + line + "\n"))
		if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), key) {
			t.Errorf("%s gave %v", line, err)
		}
	}
}

func TestCommitsWithoutSettingsAreNoPlaceForANewTable(t *testing.T) {
	s := store.NewMemory(nil)
	storetest.Must(t, s.Put(t.Context(), Dir+"/timeline/1_2.commit", nil))
	storetest.WantError(t, Create(t.Context(), s, New("t", 9, []string{"id"}, nil, nil)), ErrDamaged)
}

func TestRetentionsSurvive(t *testing.T) {
	for _, want := range []Retention{{}, {3, 1500 * time.Millisecond}, {0, 9000 * time.Hour}, {1, math.MaxInt64}} {
		p := parsed(t)
		storetest.Must(t, p.SetRetention(want))
		if got := reloaded(t, p).Retention(); got != want {
			t.Errorf("%v came back as %v", want, got)
		}
	}
}

func TestSparkIsToldOnlyWhatMatters(t *testing.T) {
	for _, c := range []struct {
		version             int
		partition           []string
		perPartition        bool
		index, writeVersion string
	}{
		{version: 9},
		{version: 9, partition: []string{"zone"}, index: "GLOBAL_SIMPLE"},
		{version: 9, partition: []string{"zone"}, perPartition: true},
		{version: 9, partition: []string{"id"}},
		{version: 6, writeVersion: "6"},
		{version: 8, writeVersion: "8"},
	} {
		p := New("t", c.version, []string{"id"}, nil, c.partition)
		p.GlobalKeys = !c.perPartition
		p = reloaded(t, p)
		if p.SparkIndex() != c.index || p.Get(writeVersionKey) != c.writeVersion || p.SparkUpgrades() {
			t.Errorf("%+v gave %v", c, p.raw)
		}
	}
}

func TestOnlyWeirsOwnTablesAreMigrated(t *testing.T) {
	for name, wantIndex := range map[string]string{"weir/a58bd49/v6": "GLOBAL_SIMPLE", "spark/v8": ""} {
		s := store.NewMemory(nil)
		storetest.Must(t, s.Put(t.Context(), file, frozen(t, name)))
		before, err := Load(t.Context(), s)
		storetest.Must(t, err)
		storetest.Must(t, Migrate(t.Context(), s, before))
		after, err := Load(t.Context(), s)
		storetest.Must(t, err)
		if after.SparkIndex() != wantIndex || after.SparkUpgrades() != (wantIndex == "") || !after.SameLayout(before) {
			t.Errorf("%s has %v", name, after.raw)
		}
	}
}

func TestTheIndexFollowsTheKeyScope(t *testing.T) {
	p := parsed(t, partitionKey+"=zone")
	if p.SetSparkIndex("GLOBAL_BLOOM") == nil {
		t.Error("a global index was accepted for keys per partition")
	}
	storetest.Must(t, p.SetSparkIndex("bloom"))
	for _, step := range []struct {
		global bool
		index  string
	}{{false, "BLOOM"}, {true, "GLOBAL_SIMPLE"}, {false, ""}} {
		p.SetGlobalKeys(step.global)
		p = reloaded(t, p)
		if p.GlobalKeys != step.global || p.SparkIndex() != step.index {
			t.Errorf("%+v gave %v", step, p.raw)
		}
	}
}

func TestAGlobalIndexMeansTableWideKeys(t *testing.T) {
	const definitions = Dir + "/.index_defs/index.json"
	const defined = metadataKey + "=files,record_index\n" + indexDefinitionsKey + "=" + definitions
	for _, c := range []struct {
		lines, options string
		global         bool
	}{
		{lines: metadataKey + "=files"},
		{lines: indexKey + "=GLOBAL_BLOOM", global: true},
		{lines: metadataKey + "=files,record_index", global: true},
		{lines: defined, options: `"isPartitioned":"false"`, global: true},
		{lines: defined, options: `"isPartitioned":"true"`},
	} {
		s := store.NewMemory(nil)
		storetest.Must(t, s.Put(t.Context(), file, []byte(minimal+c.lines+"\n")))
		content := `{"indexDefinitions":{"record_index":{"indexOptions":{` + c.options + `}}}}`
		storetest.Must(t, s.Put(t.Context(), definitions, []byte(content)))
		p, err := Load(t.Context(), s)
		storetest.Must(t, err)
		if p.GlobalKeys != c.global || reloaded(t, p.WithoutMetadataTable()).GlobalKeys != c.global {
			t.Errorf("%+v: the scope is wrong, before or after the metadata table goes", c)
		}
	}
}

func TestTheMergeRuleChangesInEveryVersion(t *testing.T) {
	for _, name := range []string{"weir/a58bd49/v6", "weir/a58bd49/v8", "weir/a58bd49/v9", "spark/v6", "spark/v8"} {
		p, err := Parse(frozen(t, name))
		storetest.Must(t, err)
		for _, want := range [][]string{{"v"}, nil, {"ts"}} {
			storetest.Must(t, p.SetOrdering(want))
			p = reloaded(t, p)
			if !slices.Equal(p.OrderingFields, want) || p.Writable() != nil {
				t.Errorf("%s orders by %v, want %v", name, p.OrderingFields, want)
			}
		}
	}
}

func TestLateRowsNeedAStatedRule(t *testing.T) {
	p := parsed(t, versionKey+"=6", oldStrategyKey+"="+eventTime.strategy)
	storetest.Must(t, p.CheckLateRows(0))
	storetest.WantError(t, p.CheckLateRows(1), ErrUnsupported)
	storetest.Must(t, p.SetOrdering([]string{"ts"}))
	storetest.Must(t, reloaded(t, p).CheckLateRows(1))
	storetest.Must(t, parsed(t).CheckLateRows(1))
}
