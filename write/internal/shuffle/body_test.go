package shuffle

import (
	"bytes"
	"testing"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/write/internal/verdict"
)

func FuzzVerdicts(f *testing.F) {
	f.Add(appendVerdict(nil, verdict.Verdict{Kind: verdict.Insert, Layer: 2, Stack: 300}, "zone=n"))
	f.Add(appendVerdict(nil, verdict.Verdict{Kind: verdict.Drop, Group: 7, OldRow: 1 << 20}, ""))
	f.Add([]byte{1, 0, 0, 200})
	f.Fuzz(func(t *testing.T, data []byte) {
		for b := (&body{rest: data}); b.more(); {
			v, partition := b.verdict()
			if b.err != nil {
				return
			}
			again := &body{rest: appendVerdict(nil, v, string(partition))}
			got, gotPartition := again.verdict()
			if got != v || !bytes.Equal(gotPartition, partition) || again.more() ||
				min(v.Group, v.OldRow, v.Layer) < 0 {
				t.Fatalf("%+v came back as %+v", v, got)
			}
		}
	})
}

func FuzzStoredKeys(f *testing.F) {
	f.Add(appendText(appendText(appendNumber(nil, 9), "key"), "ordering"))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0x7f, 3})
	f.Fuzz(func(t *testing.T, data []byte) {
		for b := (&body{rest: data}); b.more(); {
			e := b.storedKey()
			if b.err == nil && (e.Row < 0 || len(e.Key)+len(e.Ordering) > len(data)) {
				t.Fatalf("%+v", e)
			}
		}
	})
}

func FuzzAChangedPartIsRefused(f *testing.F) {
	w, header := &Worker{job: new(Job)}, partHeader{Kind: keysPart, To: 3, Count: 1}
	var whole []byte
	storetest.Must(f, w.send(func(_ int, part []byte) error {
		whole = part
		return nil
	}, header, []byte("body")))
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Add(whole[:digestBytes])
	f.Fuzz(func(t *testing.T, part []byte) {
		got, ok := w.readHeader(part)
		if ok != bytes.Equal(part, whole) || (ok && got != header) {
			t.Fatalf("%+v, %t", got, ok)
		}
	})
}
