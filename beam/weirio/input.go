package weirio

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/weirlake/weir/source/files"
)

func init() { beam.RegisterType(reflect.TypeFor[Input]()) }

// Input is some rows: those of a file, or else of an Arrow stream. Each is cut
// into a part for every bucket, so it should have megabytes.
type Input struct {
	// Position settles ties: of two rows with equal keys and ordering values, the
	// one at the greater position wins, and within an input the later one.
	Position int64
	// File is a path or URL that package files reads.
	File string
	// Later names the columns that only files after this one have. Those that are
	// new to the table are null in its rows.
	Later []string
	// Arrow is in the IPC stream format.
	Arrow []byte
}

// Files finds the files that some paths, URLs or patterns name. It returns an
// input for each, in order, and the columns of them all.
func Files(ctx context.Context, locations ...string) (inputs []Input, schema *arrow.Schema, err error) {
	var all columns
	var known []int // how many of all the files up to each have
	for _, location := range locations {
		if location == "-" {
			return nil, nil, errors.New("workers cannot read standard input: name a file")
		}
		found, err := files.Open(ctx, []string{location}, nil)
		if err != nil {
			return nil, nil, err
		}
		for _, own := range found.Schemas() {
			all.add(own)
			known = append(known, len(all.fields))
		}
		for _, name := range found.Names() {
			inputs = append(inputs, Input{Position: int64(len(inputs)), File: withOptionsOf(location, name)})
		}
		if err := found.Close(); err != nil {
			return nil, nil, err
		}
	}
	if len(inputs) == 0 {
		return nil, nil, errors.New("no file is named")
	}
	for i := range inputs {
		for _, f := range all.fields[known[i]:] {
			inputs[i].Later = append(inputs[i].Later, f.Name)
		}
	}
	return inputs, arrow.NewSchema(all.fields, nil), nil
}

// withOptionsOf turns a file's name back into a URL that opens it.
func withOptionsOf(location, name string) string {
	u, err := url.Parse(location)
	if err != nil || !strings.Contains(location, "://") {
		return name
	}
	u.Path, u.RawPath = literal.Replace(strings.TrimPrefix(name, u.Scheme+"://"+u.Host)), ""
	return u.String()
}

// literal keeps a name from being taken for a pattern.
var literal = strings.NewReplacer("*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

// Create returns a PCollection<Input> that is spread over the workers.
func Create(s beam.Scope, inputs []Input) beam.PCollection {
	s = s.Scope("weirio.Create")
	return beam.Reshuffle(s, beam.CreateList(s, inputs))
}

func (in Input) open(
	ctx context.Context, table *arrow.Schema, added []arrow.Field, tempDir string,
) (rows array.RecordReader, closeInput func(), err error) {
	if (in.File == "") == (len(in.Arrow) == 0) {
		return nil, nil, in.blame(errors.New("set either File or Arrow"))
	}
	if in.File == "" {
		stream, err := ipc.NewReader(bytes.NewReader(in.Arrow))
		if err != nil {
			return nil, nil, in.blame(err)
		}
		return stream, stream.Release, nil
	}
	later := slices.DeleteFunc(added, func(f arrow.Field) bool { return !slices.Contains(in.Later, f.Name) })
	// The runner reads several inputs at once.
	file, err := files.Open(ctx, []string{in.File}, &files.Options{
		Table: table, Later: later, TempDir: tempDir, Workers: 1,
	})
	if err != nil {
		return nil, nil, err
	}
	closeInput = func() { _ = file.Close() } // it was only read
	if n := len(file.Names()); n != 1 {
		closeInput()
		return nil, nil, in.blame(fmt.Errorf("it is a pattern that matches %d files: give each an input of its own", n))
	}
	return file.Streams(ctx)[0], closeInput, nil
}

func (in Input) blame(err error) error {
	name, _, _ := strings.Cut(in.File, "?")
	return fmt.Errorf("%s: %w", strings.TrimSpace(fmt.Sprint("input ", in.Position, " ", name)), err)
}
