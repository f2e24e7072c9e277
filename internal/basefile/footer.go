package basefile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// ErrDamaged marks a file whose bytes are not what a Parquet writer made.
var ErrDamaged = errors.New("damaged Parquet file")

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrDamaged, fmt.Errorf(format, args...))
}

// Recover, when deferred, turns arrow-go's panics on damaged files into errors.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged("%v", cause)
	}
}

// tailBytes end a file: the footer's length, and four letters.
const tailBytes = 8

func readFooter(source io.ReaderAt, size int64) (*metadata.FileMetaData, error) {
	if size < tailBytes {
		return nil, damaged("it has only %d bytes", size)
	}
	tail, err := readExactly(source, size-tailBytes, tailBytes)
	if err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	switch magic := string(tail[4:]); {
	case magic == "PARE":
		return nil, errors.New("the Parquet file is encrypted")
	case magic != "PAR1" || length > size-tailBytes:
		return nil, damaged("it does not end with a footer: is it cut short?")
	}
	encoded, err := readExactly(source, size-tailBytes-length, length)
	if err != nil {
		return nil, err
	}
	if err := checkCounts(encoded); err != nil {
		return nil, err
	}
	footer, err := metadata.NewFileMetaData(encoded, nil)
	if err != nil {
		return nil, damaged("footer: %w", err)
	}
	footer.SetSourceFileSize(size)
	footer.Schema, err = rewrite(footer.Schema, threeLevelList)
	if err != nil {
		return nil, err
	}
	footer.Schema, err = rewrite(footer.Schema, textAsString)
	return footer, err
}

func readExactly(source io.ReaderAt, offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	_, err := io.ReadFull(io.NewSectionReader(source, offset, length), data)
	return data, err
}

// checkCounts walks a footer before arrow-go does, which allocates for whatever
// count it reads. One flipped bit would ask it for all memory.
func checkCounts(encoded []byte) error {
	var footer struct {
		Schema []struct {
			Children int32 `thrift:"5,optional"`
		} `thrift:"2,required"`
	}
	in := new(thrift.CompactProtocol).NewReaderFromBytes(encoded)
	if err := thrift.NewDecoder(in).Decode(&footer); err != nil {
		return damaged("footer: %w", err)
	}
	unclaimed := len(footer.Schema) - 1
	for _, node := range footer.Schema {
		unclaimed -= int(node.Children)
		if node.Children < 0 || unclaimed < 0 {
			return damaged("its schema has fewer fields than it counts")
		}
	}
	return nil
}

// checkGroups compares the row groups with the schema and with the file's size.
func (r *Reader) checkGroups() error {
	var rows int64
	for i, group := range r.footer.RowGroups {
		if group.NumRows < 0 || len(group.Columns) != r.footer.Schema.NumColumns() {
			return damaged("row group %d does not match the schema", i)
		}
		rows += group.NumRows
		for leaf, chunk := range group.Columns {
			want := r.footer.Schema.Column(leaf).PhysicalType()
			if chunk.MetaData == nil || parquet.Type(chunk.MetaData.Type) != want {
				return damaged("row group %d does not match the schema", i)
			}
			at := r.ChunkRange(i, leaf)
			if at.Offset < 0 || at.Length < 0 || at.Length > r.size-at.Offset {
				return damaged("a chunk of row group %d lies outside it", i)
			}
		}
	}
	if rows != r.footer.NumRows {
		return damaged("its row groups do not add up to its row count")
	}
	return nil
}
