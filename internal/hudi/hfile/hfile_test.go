package hfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

// records returns ascending keys, some long, each followed by its value.
func records(n int) []string {
	var all []string
	for i := range n {
		key := fmt.Sprintf("%06d%s", i, strings.Repeat("k", i%400))
		all = append(all, key, strings.Repeat("v", i%50))
	}
	return all
}

func write(t testing.TB, codec Codec, keysAndValues []string) []byte {
	var file bytes.Buffer
	w := NewWriter(&file, `"bytes"`, codec)
	for pair := range slices.Chunk(keysAndValues, 2) {
		if err := w.Add([]byte(pair[0]), []byte(pair[1])); err != nil {
			t.Fatal(err)
		}
	}
	if size, err := w.Close(); err != nil || size != int64(file.Len()) {
		t.Fatalf("Close gave %d for %d bytes, %v", size, file.Len(), err)
	}
	return file.Bytes()
}

func read(file []byte) (schema string, keysAndValues []string, err error) {
	r, err := NewReader(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return "", nil, err
	}
	for {
		key, value, err := r.Next()
		if errors.Is(err, io.EOF) {
			return r.Schema, keysAndValues, nil
		}
		if err != nil {
			return "", nil, err
		}
		keysAndValues = append(keysAndValues, string(key), string(value))
	}
}

func TestRecordsComeBack(t *testing.T) {
	large := []string{"a", "small", "b", strings.Repeat("x", 3*maxBlockBytes), "c", ""}
	for _, codec := range []Codec{Gzip, Uncompressed} {
		for _, want := range [][]string{nil, records(1), records(3000), large} {
			schema, got, err := read(write(t, codec, want))
			if err != nil || schema != `"bytes"` || !slices.Equal(got, want) {
				t.Errorf("codec %d, %d records: read %d with schema %s, %v",
					codec, len(want)/2, len(got)/2, schema, err)
			}
		}
	}
}

func TestBlocksStayShortEnoughForJava(t *testing.T) {
	file := write(t, Uncompressed, records(3000))
	blocks := 0
	for ; bytes.HasPrefix(file, []byte(dataMagic)); blocks++ {
		if plain := binary.BigEndian.Uint32(file[12:]); plain > 64<<10 {
			t.Errorf("a block has %d bytes", plain)
		}
		file = file[headerBytes+binary.BigEndian.Uint32(file[8:]):]
	}
	if blocks < 2 {
		t.Errorf("%d blocks", blocks)
	}
}

func TestKeysMustAscend(t *testing.T) {
	for _, second := range []string{"b", "a", strings.Repeat("c", MaxKeyBytes+1)} {
		w := NewWriter(io.Discard, "", Gzip)
		if w.Add([]byte("b"), nil) != nil || w.Add([]byte(second), nil) == nil {
			t.Errorf("a key of %d bytes starting with %c was taken after b", len(second), second[0])
		}
	}
}

func TestHadoopVarint(t *testing.T) {
	for n, want := range map[int]string{127: "\x7f", 128: "\x8f\x80", 256: "\x8e\x01\x00"} {
		if got := appendHadoopVarint(nil, n); string(got) != want {
			t.Errorf("%d is %x", n, got)
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	file := write(t, Gzip, records(100))
	flipped := slices.Clone(file)
	flipped[headerBytes+40] ^= 1
	for name, damaged := range map[string][]byte{"cut": file[:len(file)-1], "flipped": flipped, "empty": nil} {
		if _, _, err := read(damaged); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add(write(f, Gzip, records(3)))
	f.Add(write(f, Uncompressed, records(3)))
	f.Fuzz(func(t *testing.T, file []byte) {
		if _, _, err := read(file); err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
	})
}
