package metatable

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/weirlake/weir/internal/hudi/hfile"
)

// A delete block is its version:4, a length:4, and an Avro array of key, partition
// and ordering value. It is read as a stream, since a dropped partition can leave
// more of them in the record index than fit in memory.
const (
	deletesVersion = 3
	// The branches of the unions.
	nullBranch = 0
	intBranch  = 2
	longBranch = 3
)

// deleteReader reads the keys of a delete block. After an error it returns zeros.
type deleteReader struct {
	in *bufio.Reader
	// left counts the entries of the array's current run.
	left int64
	err  error
}

func newDeleteReader(content *io.SectionReader) *deleteReader {
	r := &deleteReader{in: bufio.NewReader(io.NewSectionReader(content, 0, content.Size()))}
	if version := binary.BigEndian.Uint32(r.bytes(8)); r.err == nil && version != deletesVersion {
		r.err = fmt.Errorf("%w: a delete block has version %d", errMalformed, version)
	}
	return r
}

var errMalformed = errors.New("a log is malformed")

// Next returns the next key and no value, or io.EOF.
func (r *deleteReader) Next() (key, value []byte, err error) {
	if r.left == 0 {
		r.left = r.number()
		if r.left < 0 { // the run's size in bytes follows
			r.left = -r.left
			r.number()
		}
		if r.left == 0 && r.err == nil {
			return nil, nil, io.EOF
		}
	}
	r.left--
	key = r.text()
	r.text()
	switch branch := r.number(); branch {
	case nullBranch:
	case intBranch, longBranch:
		r.number()
	default:
		r.fail(fmt.Errorf("%w: a delete has an ordering value", errMalformed))
	}
	return key, nil, r.err
}

func (r *deleteReader) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: a delete block is cut short", errMalformed)
	}
	if r.err == nil {
		r.err = err
	}
}

func (r *deleteReader) number() int64 {
	n, err := binary.ReadVarint(r.in)
	r.fail(err)
	if r.err != nil {
		return 0
	}
	return n
}

func (r *deleteReader) bytes(length int64) []byte {
	data := make([]byte, length)
	_, err := io.ReadFull(r.in, data)
	r.fail(err)
	return data
}

func (r *deleteReader) text() []byte {
	if r.number() == nullBranch {
		return nil
	}
	length := r.number()
	if length < 0 || length > hfile.MaxKeyBytes {
		r.fail(fmt.Errorf("%w: a deleted key has %d bytes", errMalformed, length))
		return nil
	}
	return r.bytes(length)
}
