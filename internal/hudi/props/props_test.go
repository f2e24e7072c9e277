package props

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

func TestDecodeFollowsJava(t *testing.T) {
	text := "# note\r\n! note\n  a = b\\:c \n" +
		"env=${HOME}\nspace\\ key:\\u00e9\\uD83D\\uDE00\n" +
		"long=one\\\n   two\nlatin=\xe9\nbare\nslash=\\\\\ntab\tx\\ty"
	want := map[string]string{
		"a": "b:c ", "env": "${HOME}", "space key": "é😀", "long": "onetwo",
		"latin": "é", "bare": "", "slash": `\`, "tab": "x\ty",
	}
	if got, err := decode([]byte(text)); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := decode([]byte(`a=\u12`)); err == nil {
		t.Error("a short escape was accepted")
	}
}

func TestAnyTextSurvives(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 1)), []rune("a u\\=:#!\n\r\t\f$é😀")
	text := func() string {
		runes := make([]rune, 1+random.IntN(6))
		for i := range runes {
			runes[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(runes)
	}
	for range 2000 {
		want := map[string]string{text(): text(), text(): text()}
		if got, err := decode(encode(want)); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q came back as %q, %v", want, got, err)
		}
	}
}

func TestEachVersionKeepsItsSettings(t *testing.T) {
	for _, version := range []int{6, 8, 9} {
		for _, ordering := range [][]string{nil, {"ts"}} {
			want := New("t", version, []string{"a", "b"}, ordering, []string{"p"})
			want.Set("their.key", "kept")
			data, err := want.Encode()
			storetest.Must(t, err)
			got, err := Parse(data)
			storetest.Must(t, err)
			again, err := got.Encode()
			storetest.Must(t, errors.Join(err, got.Writable()))
			if !got.SameLayout(want) || got.Get("their.key") != "kept" || !reflect.DeepEqual(again, data) {
				t.Errorf("version %d came back as %+v", version, got)
			}
		}
	}
}

const minimal = `hoodie.table.name=v8_nonpartitioned
hoodie.database.name=default
hoodie.table.checksum=1908876706
hoodie.table.type=COPY_ON_WRITE
hoodie.table.version=8
hoodie.timeline.layout.version=2
hoodie.table.recordkey.fields=id
hoodie.table.precombine.field=ts
`

// parsed returns the minimal table with some more lines, which override its own.
func parsed(t *testing.T, lines ...string) *Properties {
	t.Helper()
	p, err := Parse([]byte(minimal + strings.Join(lines, "\n") + "\n"))
	storetest.Must(t, err)
	return p
}

// reloaded returns what another process would read once p is stored.
func reloaded(t *testing.T, p *Properties) *Properties {
	t.Helper()
	data, err := p.Encode()
	storetest.Must(t, err)
	p, err = Parse(data)
	storetest.Must(t, err)
	return p
}

func TestMergeRule(t *testing.T) {
	for lines, ordered := range map[string]bool{
		"":                                   true,
		mergeModeKey + "=" + commitTime.name: false,
		payloadKey + "=" + commitTime.payload + "\n" + oldStrategyKey + "=" + eventTime.strategy: false,
	} {
		p := parsed(t, lines)
		if (len(p.OrderingFields) > 0) != ordered {
			t.Errorf("%q orders by %v", lines, p.OrderingFields)
		}
	}
}

func TestRefusalsNameTheSetting(t *testing.T) {
	for line, want := range map[string]string{
		"hoodie.table.version=10":                        "table version 10",
		"hoodie.index.type=BUCKET":                       "bucket index",
		"hoodie.table.checksum=1":                        "checksum",
		"hoodie.table.type=MERGE_ON_WRITE":               "MERGE_ON_WRITE",
		"hoodie.table.base.file.format=ORC":              "ORC",
		"hoodie.populate.meta.fields=false":              "meta columns",
		"hoodie.table.cdc.enabled=true":                  "change data capture",
		"hoodie.record.merge.mode=CUSTOM":                "custom merging",
		oldStrategyKey + "=1234":                         "custom merging",
		"hoodie.table.legacy.payload.class=x.Y":          "x.Y",
		"hoodie.record.merge.property.delete.key=op":     "delete.key",
		"hoodie.table.keygenerator.class=x.Keys":         "x.Keys",
		"hoodie.table.metadata.partitions.inflight=file": "weir adopt",
	} {
		p, err := Parse([]byte(minimal + line + "\n"))
		if err == nil {
			err = p.Writable()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	storetest.Must(t, parsed(t, "hoodie.table.cdc.enabled=false", "hoodie.table.metadata.partitions=").Writable())
}

func TestBackupStandsIn(t *testing.T) {
	ctx, s := context.Background(), store.NewMemory(nil)
	_, err := Load(ctx, s)
	storetest.WantError(t, err, fs.ErrNotExist)
	storetest.Must(t, errors.Join(s.Put(ctx, backup, []byte(minimal)), s.Put(ctx, file, []byte("hoodie.table.na"))))
	p, err := Load(ctx, s)
	storetest.Must(t, err)
	storetest.Must(t, Replace(ctx, s, p))
	_, err = s.Get(ctx, backup)
	storetest.WantError(t, err, fs.ErrNotExist)
	_, err = Load(ctx, s)
	storetest.Must(t, err)
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(minimal))
	f.Add([]byte(minimal + "a\\\\ud83d\\ude00=\\ud83d\\ude00\\\n b\n"))
	f.Add([]byte(minimal + "weir.retention=1 commits and 1e400 seconds\n=x\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := Parse(data)
		if err != nil {
			if !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrUnsupported) {
				t.Fatalf("an error without a type: %v", err)
			}
			return
		}
		if again := reloaded(t, p); !maps.Equal(again.raw, p.raw) {
			t.Fatalf("%q came back as %q", p.raw, again.raw)
		}
	})
}
