package kafka

import (
	"bytes"
	"io"
	"os"

	"github.com/weirlake/weir/memory"
)

const (
	blockBytes = 256 << 10
	// spoolShare is the part of the budget that one spool may fill. The rest does
	// more good in the commit, where rows are read more than once.
	spoolShare = 32
)

// spool keeps bytes in memory while the budget has room, and the rest in a file.
type spool struct {
	budget *memory.Budget
	dir    string
	size   int64

	blocks [][]byte
	file   *os.File
	filed  int64
}

func (s *spool) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if err := s.makeRoom(); err != nil {
			return 0, err
		}
		block := &s.blocks[len(s.blocks)-1]
		n := min(len(rest), blockBytes-len(*block))
		*block, rest = append(*block, rest[:n]...), rest[n:]
	}
	s.size += int64(len(p))
	return len(p), nil
}

// makeRoom leaves space in the last block, by adding one or by emptying all into the file.
func (s *spool) makeRoom() error {
	n := len(s.blocks)
	switch {
	case n > 0 && len(s.blocks[n-1]) < blockBytes:
		return nil
	case n > 0 && (s.file != nil || int64(n)*blockBytes >= s.budget.Total()/spoolShare):
		if err := s.spill(); err != nil {
			return err
		}
	}
	s.budget.Hold(memory.Input, blockBytes)
	s.blocks = append(s.blocks, memory.Alloc(blockBytes)[:0])
	return nil
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "weir-stream-"); err != nil {
			return err
		}
		// Without a name, the file does not outlive a killed process. Windows
		// refuses this, and close tries again.
		_ = os.Remove(s.file.Name())
	}
	for _, block := range s.blocks {
		if _, err := s.file.Write(block); err != nil {
			return err
		}
		s.filed += int64(len(block))
	}
	s.free()
	return nil
}

func (s *spool) reader() io.Reader {
	var parts []io.Reader
	if s.file != nil {
		parts = append(parts, io.NewSectionReader(s.file, 0, s.filed))
	}
	for _, block := range s.blocks {
		parts = append(parts, bytes.NewReader(block))
	}
	return io.MultiReader(parts...)
}

func (s *spool) free() {
	for _, block := range s.blocks {
		memory.Free(block)
		s.budget.Drop(memory.Input, blockBytes)
	}
	s.blocks = nil
}

func (s *spool) close() {
	s.free()
	if s.file != nil {
		_, _ = s.file.Close(), os.Remove(s.file.Name()) // its content is of no more use
	}
}
