package files

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/memory"
)

// WorkerBytes is roughly the memory that one worker needs.
const WorkerBytes = 16 << 20

// Options say how files are read. A nil pointer and zero fields mean the
// defaults.
type Options struct {
	// Table is the schema of the table that the rows are for, if it exists. Text
	// is parsed by its types. A column that it lacks is new: its type is inferred,
	// and it is null in the files before the first that has it.
	Table *arrow.Schema
	// Later are new columns that files after these bring. They are null here too.
	Later []arrow.Field
	// Schema sets the types of some columns of text files, before Table and inference.
	// Such a column takes 007 as 7, and lets a float round.
	Schema *arrow.Schema
	// Key, OrderBy and PartitionBy are the table's, as in table.Config. They
	// help to find the header, and a missing value is reported with its line.
	Key, OrderBy, PartitionBy []string
	// KeysOnly reads just those columns, as a delete needs.
	KeysOnly bool

	// Separator parts CSV fields. By default the header shows it.
	Separator byte
	// Decimal is the decimal mark, '.' or ','. By default the values show it.
	Decimal byte
	// DateOrder is "dmy" or "mdy". By default the values show it.
	DateOrder string
	// Zone is that of times without an offset. Without it they have none.
	Zone *time.Location
	// Null lists unquoted CSV fields that mean null, as the empty one does.
	Null []string
	// Encoding names that of text without a byte order mark. The default is UTF-8.
	Encoding string
	// Trim takes the spaces around CSV fields for layout, as in "1, Oslo".
	Trim bool
	// Guarded says that CSV comes from "weir scan", which puts an apostrophe before
	// text that a spreadsheet would run, as in "'=1+2". The apostrophe is taken off.
	Guarded bool
	// IgnoreDirectories keeps directories such as day=7 from becoming columns.
	IgnoreDirectories bool
	// DeadLetter gets the rows of text that cannot be read, and the others load.
	// Calls do not overlap. See Input.Reject for the rows that a table refuses.
	DeadLetter func(BadRow) error

	// Stdin is what the location "-" reads. The default is os.Stdin.
	Stdin io.Reader
	// TempDir takes a copy of pipes, and Parquet that exceeds Memory. The default is the system's.
	TempDir string
	// Workers is the number of parts decoded at once. The default is the
	// number of cores.
	Workers int
	// Memory is what Parquet's decoders may hold together. The default is a quarter
	// of memory.Default.
	Memory int64
}

// ParseSchema reads a list such as "id:string,price:decimal(10,2),tags:list<string>".
func ParseSchema(text string) (*arrow.Schema, error) {
	fields, err := textual.ParseFields(text)
	if err != nil {
		return nil, err
	}
	return arrow.NewSchema(fields, nil), nil
}

var dateOrders = map[string]textual.DateOrder{"": textual.AnyOrder, "dmy": textual.DayFirst, "mdy": textual.MonthFirst}

// settings are checked options, with their defaults filled in.
type settings struct {
	Options
	// encoding is nil for UTF-8, whose decoder would replace bad bytes and hide them.
	encoding encoding.Encoding
	style    textual.Style
	// tableNames finds the table's columns, and givenNames those that the other options name.
	tableNames, givenNames *names.Index
}

func (s *settings) configure(o Options) (err error) {
	o.Stdin = cmp.Or[io.Reader](o.Stdin, os.Stdin)
	if o.Workers <= 0 {
		o.Workers = runtime.GOMAXPROCS(0)
	}
	if o.Memory <= 0 {
		o.Memory = memory.Default().Total() / 4
	}
	order, ok := dateOrders[o.DateOrder]
	if !ok {
		return fmt.Errorf("the date order is %q, and must be dmy or mdy", o.DateOrder)
	}
	if o.Decimal != 0 && o.Decimal != '.' && o.Decimal != ',' {
		return fmt.Errorf("the decimal mark is %q, and must be a point or a comma", o.Decimal)
	}
	if o.Separator >= utf8.RuneSelf || strings.IndexByte("\" \r\n", o.Separator) >= 0 {
		return fmt.Errorf("%q cannot separate fields", o.Separator)
	}
	s.Options = o
	s.style = textual.Style{DateOrder: order, Decimal: o.Decimal, Zone: o.Zone}
	s.tableNames = names.Columns(o.Table)
	s.givenNames = names.Given(o.mentionedNames())
	s.encoding, err = findEncoding(cmp.Or(o.Encoding, "utf-8"))
	return err
}

func findEncoding(name string) (encoding.Encoding, error) {
	found, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("the encoding %q is unknown: use a name such as windows-1252 or utf-16le", name)
	}
	if found == unicode.UTF8 {
		return nil, nil
	}
	return found, nil
}

// mentionedNames returns every name by which the options may mean a column.
func (o *Options) mentionedNames() []string {
	given := append(names.Of(fieldsOf(o.Schema)), deleteFlag)
	for _, setting := range slices.Concat(o.Key, o.OrderBy, o.PartitionBy) {
		given = append(given, columnCandidates(setting)...)
	}
	return given
}

// expects reports whether a name suggests that its row is the header.
func (s *settings) expects(name string) bool {
	_, inTable := s.tableNames.Find(name)
	_, given := s.givenNames.Find(name)
	return (inTable || given) && strings.TrimSpace(name) != ""
}

func fieldsOf(s *arrow.Schema) []arrow.Field {
	if s == nil {
		return nil
	}
	return s.Fields()
}

// concurrentStreams is the most streams that a table reads at once.
func concurrentStreams() int { return runtime.GOMAXPROCS(0) }
