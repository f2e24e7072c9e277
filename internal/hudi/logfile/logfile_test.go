package logfile

import (
	"bytes"
	"errors"
	"maps"
	"testing"
)

var sampleHeader = Header{InstantTime: "20310101000000000", Schema: `"long"`}

func sample() (file []byte, firstBlockBytes int) {
	file = AppendBlock(nil, AvroBlock, sampleHeader, AvroContent(3, [][]byte{{2}, {4}}))
	return AppendBlock(file, CommandBlock, nil, nil), len(file)
}

func read(file []byte) ([]Block, error) { return ReadBlocks(bytes.NewReader(file), int64(len(file))) }

func TestBlocksComeBack(t *testing.T) {
	file, _ := sample()
	blocks, err := read(file)
	if err != nil || len(blocks) != 2 {
		t.Fatalf("%d blocks, %v", len(blocks), err)
	}
	content, err := blocks[0].Bytes()
	want := []byte{0, 0, 0, 3, 0, 0, 0, 2, 0, 0, 0, 1, 2, 0, 0, 0, 1, 4}
	if err != nil || !bytes.Equal(content, want) || !maps.Equal(blocks[0].Header, sampleHeader) {
		t.Errorf("the first block has %v and %v, %v", blocks[0].Header, content, err)
	}
	if blocks[0].Type != AvroBlock || blocks[1].Type != CommandBlock || blocks[1].Content.Size() != 0 {
		t.Errorf("the blocks are %v", blocks)
	}
}

func TestACutBlockIsDamaged(t *testing.T) {
	file, firstBlockBytes := sample()
	for size := 1; size < len(file); size++ {
		if _, err := read(file[:size]); size != firstBlockBytes && !errors.Is(err, ErrDamaged) {
			t.Errorf("at %d bytes: %v", size, err)
		}
	}
}

func FuzzReadBlocks(f *testing.F) {
	file, _ := sample()
	f.Add(file)
	f.Fuzz(func(t *testing.T, file []byte) {
		blocks, err := read(file)
		if err != nil && !errors.Is(err, ErrDamaged) {
			t.Fatal(err)
		}
		for _, block := range blocks {
			if _, err := block.Bytes(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
