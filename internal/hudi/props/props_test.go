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
	text := "# note\r\n! note\n  a = b\\:c \nspace\\ key:\\u00e9\\uD83D\\uDE00\nlong=one\\\n   two\nlatin=\xe9\nbare\nslash=\\\\\ntab\tx\\ty"
	want := map[string]string{"a": "b:c ", "space key": "é😀", "long": "onetwo", "latin": "é", "bare": "", "slash": `\`, "tab": "x\ty"}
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
			if !got.SameLayout(want) || got.Writable() != nil || got.Get("their.key") != "kept" || err != nil || !reflect.DeepEqual(again, data) {
				t.Errorf("version %d came back as %+v", version, got)
			}
		}
	}
}

const minimal = "hoodie.table.name=v8_nonpartitioned\nhoodie.database.name=default\nhoodie.table.checksum=1908876706\n" +
	"hoodie.table.version=8\nhoodie.table.recordkey.fields=id\nhoodie.table.precombine.field=ts\n"

func TestMergeRule(t *testing.T) {
	for lines, ordered := range map[string]bool{
		"":                                   true,
		mergeModeKey + "=" + commitTime.name: false,
		payloadKey + "=" + commitTime.payload + "\n" + oldStrategyKey + "=" + eventTime.strategy: false,
	} {
		p, err := Parse([]byte(minimal + lines))
		if storetest.Must(t, err); (len(p.OrderingFields) > 0) != ordered {
			t.Errorf("%q orders by %v", lines, p.OrderingFields)
		}
	}
}

func TestRefusalsNameTheSetting(t *testing.T) {
	for line, want := range map[string]string{
		"hoodie.table.version=10":                        "table version 10",
		"hoodie.table.checksum=1":                        "checksum",
		"hoodie.table.type=MERGE_ON_READ":                "MERGE_ON_READ",
		"hoodie.table.base.file.format=ORC":              "ORC",
		"hoodie.populate.meta.fields=false":              "meta columns",
		"hoodie.table.cdc.enabled=true":                  "change data capture",
		"hoodie.record.merge.mode=CUSTOM":                "custom merging",
		oldStrategyKey + "=1234":                         "custom merging",
		"hoodie.table.legacy.payload.class=x.Y":          "x.Y",
		"hoodie.record.merge.property.delete.key=op":     "delete.key",
		"hoodie.table.keygenerator.class=x.Keys":         "x.Keys",
		"hoodie.table.recordkey.fields=":                 "generated record keys",
		"hoodie.table.metadata.partitions.inflight=file": "weir adopt",
	} {
		p, err := Parse([]byte(minimal + line))
		if err == nil {
			err = p.Writable()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
	p, err := Parse([]byte(minimal + "hoodie.table.cdc.enabled=false\nhoodie.table.metadata.partitions="))
	storetest.Must(t, err)
	storetest.Must(t, p.Writable())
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
