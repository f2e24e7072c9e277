package keys

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/internal/arrowutil"
	"github.com/weirlake/weir/internal/hudi/props"
)

const slashesKey = "hoodie.datasource.write.slash.separated.date.partitioning"

// partitionField makes one part of a partition path.
type partitionField struct {
	path string
	// source is the column that decides the value: path, or the time of a period.
	source string
	clock  *clock // nil unless the part is a formatted time
}

func (g *Generator) setUpPartition(p *props.Properties, s *arrow.Schema) error {
	if p.KeyGenerator == props.NonPartitioned {
		return nil
	}
	if (p.KeyGenerator == props.Simple || p.KeyGenerator == props.Timestamp) && len(p.PartitionFields) > 1 {
		return fmt.Errorf("%w: key generator %s with %d partition fields", props.ErrUnsupported, p.KeyGenerator,
			len(p.PartitionFields))
	}
	paths, timed := make([]string, len(p.PartitionFields)), make([]bool, len(p.PartitionFields))
	for i, field := range p.PartitionFields {
		path, kind, _ := strings.Cut(field, ":")
		kind = strings.ToUpper(kind)
		if p.KeyGenerator == props.Custom && kind != string(props.Simple) && kind != string(props.Timestamp) {
			return fmt.Errorf("%w: the table does not say whether its partition field %q is SIMPLE or TIMESTAMP",
				props.ErrUnsupported, field)
		}
		paths[i], timed[i] = path, p.KeyGenerator == props.Timestamp || kind == string(props.Timestamp)
	}
	types, err := fieldTypes("partition", paths, s)
	if err != nil {
		return err
	}
	for i, t := range types {
		f := partitionField{path: paths[i], source: paths[i]}
		if timed[i] {
			f.clock, err = newClock(p, t)
		} else {
			err = checkPlainPartition(f.path, t)
		}
		if err != nil {
			return fmt.Errorf("partition field %q: %w", f.path, err)
		}
		g.partition = append(g.partition, f)
	}
	for _, d := range periodsOf(p) {
		if _, err := d.clock(s); err != nil {
			return err
		}
		if i := slices.Index(paths, d.field().Name); i >= 0 {
			g.partition[i].source = d.source
		}
	}
	g.slashes = len(paths) == 1 && !timed[0] && strings.EqualFold(p.Get(slashesKey), "true")
	return nil
}

func checkPlainPartition(path string, t arrow.DataType) error {
	switch t.ID() {
	case arrow.TIMESTAMP:
		return fmt.Errorf("writers spell a timestamp in a path differently; "+
			"partition by day(%s), or its hour, month or year", path)
	case arrow.FLOAT32, arrow.FLOAT64, arrow.BINARY:
		return fmt.Errorf("a %s value does not survive in a path; use a string, an integer or a date", t)
	}
	return nil
}

// Partitions returns the distinct partition paths of a batch, in the order first
// seen, and each row's index among them, which is nil unless there are several.
func (g *Generator) Partitions(b arrow.RecordBatch, firstRow int64) (paths []string, ofRow []int32, err error) {
	if len(g.partition) == 0 {
		return []string{""}, nil, nil
	}
	finder := pathFinder{Generator: g, byValues: map[string]int32{}, byPath: map[string]int32{}}
	for _, f := range g.partition {
		c, err := arrowutil.Leaf(b, f.path)
		if err != nil {
			return nil, nil, err
		}
		finder.columns = append(finder.columns, c)
	}
	var values, previous []byte
	var index int32
	for row := range int(b.NumRows()) {
		values, previous = finder.appendValues(previous[:0], row), values
		if string(values) != string(previous) {
			index, err = finder.find(values, row, firstRow)
			if err != nil {
				return nil, nil, err
			}
		}
		if index > 0 {
			if ofRow == nil {
				ofRow = make([]int32, b.NumRows())
			}
			ofRow[row] = index
		}
	}
	return finder.paths, ofRow, CheckNesting(finder.paths)
}

// pathFinder spells and checks a path once for all the rows that share it.
type pathFinder struct {
	*Generator
	columns          []arrowutil.Column
	paths            []string
	byValues, byPath map[string]int32
	text, path       []byte
}

// appendValues appends bytes that are cheap to make and equal only for rows of one path.
func (p *pathFinder) appendValues(dst []byte, row int) []byte {
	for i, c := range p.columns {
		if c.IsNull(row) {
			dst = append(dst, 0)
			continue
		}
		dst = append(dst, 1)
		switch a := c.Values.(type) {
		case *array.String:
			dst = append(append(dst, a.Value(row)...), 0xff) // no byte of UTF-8
		case *array.Boolean, *array.Decimal128:
			dst = append(appendText(dst, a, row), 0xff)
		default:
			v := integerAt(a, row)
			if clock := p.partition[i].clock; clock != nil {
				v = clock.period(v)
			}
			dst = binary.LittleEndian.AppendUint64(dst, uint64(v))
		}
	}
	return dst
}

func (p *pathFinder) find(values []byte, row int, firstRow int64) (int32, error) {
	if index, ok := p.byValues[string(values)]; ok {
		return index, nil
	}
	p.path = p.path[:0]
	for i, f := range p.partition {
		if i > 0 {
			p.path = append(p.path, '/')
		}
		if err := p.appendPart(f, p.columns[i], row); err != nil {
			return 0, rowError(f.path, firstRow+int64(row), err)
		}
	}
	index, ok := p.byPath[string(p.path)]
	if !ok {
		index = int32(len(p.paths))
		p.paths = append(p.paths, string(p.path))
		p.byPath[p.paths[index]] = index
	}
	p.byValues[string(values)] = index
	return index, nil
}

func (p *pathFinder) appendPart(f partitionField, c arrowutil.Column, row int) (err error) {
	p.text = p.text[:0]
	switch {
	case f.clock != nil:
		p.text, err = f.clock.appendTime(p.text, c, row)
		if err != nil {
			return err
		}
	case !c.IsNull(row):
		p.text = appendText(p.text, c.Values, row)
	}
	if len(p.text) == 0 {
		p.text = append(p.text, defaultPartition...)
	}
	start := len(p.path)
	if p.hiveStyle {
		p.path = append(append(p.path, f.path...), '=')
	}
	for _, b := range p.text {
		switch {
		case p.urlEncode && needsEscape(b):
			p.path = fmt.Appendf(p.path, "%%%02X", b)
		case p.slashes && b == '-':
			p.path = append(p.path, '/')
		default:
			p.path = append(p.path, b)
		}
	}
	return checkPart(p.path, start)
}
