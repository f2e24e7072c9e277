package timeline

import (
	"reflect"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/storetest"
)

func FuzzInstantName(f *testing.F) {
	for _, name := range []string{"10.commit.requested", "10.inflight", "10_11.replacecommit", "1_.clean", "1..x", ""} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		in, ok := parseInstant(name)
		if !ok {
			return
		}
		again, ok := parseInstant(in.fileName())
		if !ok || again.Time != in.Time || again.Action != in.Action || again.State != in.State {
			t.Errorf("%q is %+v, which is spelled %q", name, in, in.fileName())
		}
	})
}

func FuzzTime(f *testing.F) {
	for _, text := range []string{"20300101000000000", "20300101000000", "20301301000000000", "00000000000000010"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		moment, err := ParseTime(text, time.UTC)
		if err == nil && FormatTime(moment)[:len(text)] != text {
			t.Errorf("%q is spelled again as %q", text, FormatTime(moment))
		}
	})
}

func FuzzCommitBody(f *testing.F) {
	seed := &CommitBody{Written: map[string][]WriteStat{"p": {{FileID: "f"}}}, Extra: map[string]string{"k": "v"}}
	for _, version := range []int{6, 9} {
		data, err := encodeCommit(seed, version)
		storetest.Must(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := decodeNew[CommitBody](data)
		if err != nil {
			return
		}
		data, err = encodeCommit(body, 6)
		storetest.Must(t, err)
		again, err := decodeNew[CommitBody](data)
		if err != nil || !reflect.DeepEqual(again, body) {
			t.Errorf("%+v comes back as %+v, %v", body, again, err)
		}
	})
}

func FuzzMarker(f *testing.F) {
	for _, path := range []string{"f.parquet", "p=1/f.parquet", "a.marker.b/f.parquet"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		if got, ok := markedFile(Marker{Path: path}.name()); !ok || got != path {
			t.Errorf("the marker of %q announces %q", path, got)
		}
	})
}
