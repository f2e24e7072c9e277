package encode_test

import (
	"bytes"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/cpu"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
)

// FuzzOpenFile reads all that a write would of a damaged file. Pages are decoded in a
// job, which turns a panic into an error. Nothing else may panic.
func FuzzOpenFile(f *testing.F) {
	fields := arrow.NewSchema([]arrow.Field{
		testrows.Field("text", arrow.BinaryTypes.String), testrows.Field("x", arrow.PrimitiveTypes.Float64),
	}, nil)
	schema, err := encode.NewSchema(fields)
	storetest.Must(f, err)
	rows := testrows.Rows(testrows.Rand(1), fields, 60)
	whole := fixture{f, fields, encode.Options{PageBytes: 128, DictionaryBytes: 256}}.load(rows).Bytes()
	f.Add(whole)
	f.Add(whole[:len(whole)/2])
	for at := len(whole) - 1; at > 0; at -= 7 {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 1 << (at % 8)
		f.Add(damaged)
	}

	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := encode.OpenFile(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			if bytes.Equal(data, whole) {
				t.Fatal(err)
			}
			return
		}
		lane := cpu.NewQueue(1).Open()
		for group, described := range file.Groups(0) {
			file.FieldRanges(group, "text")
			for _, leaf := range schema.Leaves {
				if !file.Has(leaf) {
					continue
				}
				chunk, err := file.Chunk(group, leaf)
				if err != nil {
					continue
				}
				chunk.Bounds()
				err = lane.Do(t.Context(), cpu.Urgent, func(w *cpu.Worker) error {
					var values encode.Vector
					values.Reset(leaf)
					return new(encode.ChunkReader).Open(w, chunk).AppendRows(&values, 0, described.Rows)
				})
				if err != nil && bytes.Equal(data, whole) {
					t.Fatal(err)
				}
			}
		}
	})
}
