package bloom

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"unicode/utf16"
)

func TestHashesMatchJava(t *testing.T) {
	f := Filter{size: 2587966}
	for key, want := range map[string][4]int{
		"1":       {1228156847, 1460963, 105785, 1189081},
		"TXN-001": {-1349093075, 762789, 591431, 1893349},
		"é":       {-384040333, 1021365, 1225260, 586514},
	} {
		got, h := [4]int{int(int32(murmur([]byte(key), 0)))}, uint32(0)
		for i := range 3 {
			h = murmur([]byte(key), h)
			got[i+1] = int(f.position(h))
		}
		if got != want {
			t.Errorf("%s: got %v, want %v", key, got, want)
		}
	}
}

func add(f *Filter, from, to int) {
	var key []byte
	adder := f.Adder()
	defer adder.Flush()
	for i := from; i < to; i++ {
		key = strconv.AppendInt(append(key[:0], "key-"...), int64(i), 10)
		adder.Add(key)
	}
}

func falsePositives(f *Filter) float64 {
	const probes = 50_000
	hits := 0
	for i := range probes {
		if f.MayContain(strconv.AppendInt([]byte("key-"), int64(1e8+i), 10)) {
			hits++
		}
	}
	return float64(hits) / probes
}

func TestFalsePositivesStayUnderTwoPercentAsAFilterGrows(t *testing.T) {
	for _, keys := range []int{0, 1, 10, 315, 316, 1000, 30_000, 3_000_000} {
		f := New(keys)
		add(f, 0, keys)
		fresh, n := falsePositives(f), keys
		for step := max(keys, 512); step > keys/500; step /= 2 {
			for ; f.HasRoom(step); n += step {
				add(f, n, n+step)
			}
		}
		full := falsePositives(f)
		t.Logf("%d keys: %.2f%%; grown to %d: %.2f%%", keys, 100*fresh, n, 100*full)
		if fresh > 0.012 || full > 0.02 || n < keys+keys/6 {
			t.Error("out of bounds")
		}
	}
}

func TestConcurrentAddsSurviveTheFooter(t *testing.T) {
	f := New(4001)
	var adders sync.WaitGroup
	for part := range 4 {
		adders.Go(func() { add(f, part*1000, part*1000+1000) })
	}
	adders.Wait()
	text := f.AppendBase64(nil)
	parsed, err := Parse("", string(text))
	if err != nil || !bytes.Equal(parsed.AppendBase64(nil), text) {
		t.Fatal("the filter changed: ", err)
	}
	for i := range 4000 {
		if !parsed.MayContain(fmt.Append(nil, "key-", i)) {
			t.Fatal("lost key ", i)
		}
	}
}

func TestAdderSetsTheBitsThatAddDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, keys := range []int{1, 2, 3, 4, 5, 3001} {
		one, many := New(keys), New(keys)
		adder := many.Adder()
		for range keys {
			key := make([]byte, rng.IntN(40))
			for i := range key {
				key[i] = byte(rng.Uint32())
			}
			one.Add(key)
			adder.Add(key)
		}
		adder.Flush()
		if !bytes.Equal(one.AppendBase64(nil), many.AppendBase64(nil)) {
			t.Errorf("%d keys: the filters differ", keys)
		}
	}
}

func rawFilter(keys ...string) []byte {
	f := New(0)
	for _, key := range keys {
		f.Add([]byte(key))
	}
	raw, _ := base64.StdEncoding.AppendDecode(nil, f.AppendBase64(nil))
	return raw
}

func dynamicFilter() []byte {
	counts, _ := binary.Append(nil, binary.BigEndian, []int32{1, 1, 2})
	return slices.Concat(rawFilter()[:headerBytes], counts, rawFilter("a"), rawFilter("b"))
}

func TestDynamicFilterMatchesInAnyRow(t *testing.T) {
	f, err := Parse(TypeDynamic, base64.StdEncoding.EncodeToString(dynamicFilter()))
	if err != nil || !f.MayContain([]byte("a")) || !f.MayContain([]byte("b")) ||
		f.MayContain([]byte("c")) || f.HasRoom(0) {
		t.Fatal(f, err)
	}
}

func TestParseRefusesTruncatedFilters(t *testing.T) {
	for kind, raw := range map[string][]byte{TypeSimple: rawFilter("a"), TypeDynamic: dynamicFilter()} {
		for n := range len(raw) {
			if _, err := Parse(kind, base64.StdEncoding.EncodeToString(raw[:n])); err == nil {
				t.Errorf("parsed %d of %d bytes as %s", n, len(raw), kind)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for at := range dynamicHeaderBytes {
		for _, b := range []byte{0, 0x7f, 0xff} {
			for _, raw := range [][]byte{rawFilter("a"), dynamicFilter()} {
				raw[at] = b
				f.Add(raw)
			}
		}
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		for _, kind := range []string{TypeSimple, TypeDynamic} {
			if filter, err := Parse(kind, base64.StdEncoding.EncodeToString(raw)); err == nil {
				filter.Add([]byte("k"))
				if !filter.MayContain([]byte("k")) {
					t.Fatal("lost a key")
				}
			}
		}
	})
}

func TestCompareUTF16IsJavasOrder(t *testing.T) {
	rng, letters := rand.New(rand.NewPCG(1, 1)), []rune("aé\ud7ff\ue000\uffff😀\U0010ffff")
	word := func() (runes []rune) {
		for range rng.IntN(4) {
			runes = append(runes, letters[rng.IntN(len(letters))])
		}
		return runes
	}
	for range 5000 {
		shared := slices.Repeat(word(), rng.IntN(12))
		a, b := slices.Concat(shared, word()), slices.Concat(shared, word())
		if CompareUTF16([]byte(string(a)), []byte(string(b))) != slices.Compare(utf16.Encode(a), utf16.Encode(b)) {
			t.Fatalf("%+q and %+q", string(a), string(b))
		}
	}
}

func BenchmarkAddMillionKeys(b *testing.B) {
	key := make([]byte, 36)
	for b.Loop() {
		adder := New(1e6).Adder()
		for i := range uint32(1e6) {
			binary.LittleEndian.PutUint32(key, i)
			adder.Add(key)
		}
		adder.Flush()
	}
}
