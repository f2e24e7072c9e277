package keyindex

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/store"
)

type bytesFile struct{ *bytes.Reader }

func (bytesFile) Load(...store.Range) (func(), error) { return func() {}, nil }
func (bytesFile) Close() error                        { return nil }

func indexOf(rows int) (Place, []byte, []uint32) {
	hashes := make([]uint32, rows)
	for row := range hashes {
		hashes[row] = Hash(fmt.Append(nil, "key", row))
	}
	p := Place{Rows: rows}
	data := make([]byte, p.Range().Length)
	p.Checksum = build(data, hashes, p.bucketBits())
	return p, data, hashes
}

func TestTheHashIsThatOfStoredIndexes(t *testing.T) {
	if got := Hash(nil); got != 0x2d068005 {
		t.Fatalf("%#x", got)
	}
}

func TestASearchFindsEachKeysZoneAndFewOthers(t *testing.T) {
	for _, rows := range []int{1, 256, 257, 100_000} {
		p, data, hashes := indexOf(rows)
		others := 0
		for row := 0; row < rows; row += 97 {
			zones, err := p.Search(bytesFile{bytes.NewReader(data)}, hashes[row:row+1])
			storetest.Must(t, err)
			if zones == nil || !zones.Meet(row, row+1) || !zones.Meet(rows, rows+1) {
				t.Fatalf("row %d of %d, or one that was appended, is ruled out", row, rows)
			}
			others += len(zones.marked) - 1
		}
		if others > 10 {
			t.Errorf("%d false zones among %d rows", others, rows)
		}
	}
}

func TestADamagedIndexRulesNothingOut(t *testing.T) {
	p, data, hashes := indexOf(1000)
	slices.Sort(hashes)
	for at := 0; at < len(data); at += 7 {
		damaged := slices.Clone(data)
		damaged[at] ^= 0x10
		zones, err := p.Search(bytesFile{bytes.NewReader(damaged)}, hashes)
		if zones != nil || err != nil {
			t.Fatalf("damage at byte %d gave %v, %v", at, zones, err)
		}
	}
}

func FuzzSearch(f *testing.F) {
	p, data, _ := indexOf(300)
	f.Add(p.Entry().Value, data)
	f.Fuzz(func(t *testing.T, entry, data []byte) {
		if p, ok := parsePlace(entry, int64(len(data))); ok {
			_, err := p.Search(bytesFile{bytes.NewReader(data)}, []uint32{0, 1 << 31, 1<<32 - 1})
			storetest.Must(t, err)
		}
	})
}
