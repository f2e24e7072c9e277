package keys

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
)

// periodsKey lists a table's periods, as in "day(at),year(born)".
const periodsKey = "weir.partition.periods"

var (
	periodSyntax  = regexp.MustCompile(`^\s*(\w+)\(\s*(.*?)\s*\)\s*$`)
	periodFormats = map[string]string{"hour": "yyyy-MM-dd-HH", "day": "yyyy-MM-dd", "month": "yyyy-MM", "year": "yyyy"}
)

// period is a partition column that Weir derives from a time: day(at) is at_day.
//
// Hudi's own generators would need no such column, but Spark cannot read a
// timestamp column under the timestamp-based one, and under the custom one it
// prunes partitions as if every row were from the start of its period.
type period struct{ unit, source string }

func parsePeriod(field string) (period, bool) {
	m := periodSyntax.FindStringSubmatch(field)
	if m == nil {
		return period{}, false
	}
	return period{strings.ToLower(m[1]), m[2]}, true
}

func periodsOf(p *props.Properties) (periods []period) {
	for field := range strings.SplitSeq(p.Get(periodsKey), ",") {
		if d, ok := parsePeriod(field); ok {
			periods = append(periods, d)
		}
	}
	return periods
}

func (d period) String() string { return d.unit + "(" + d.source + ")" }

func (d period) field() arrow.Field {
	name := strings.ReplaceAll(d.source, ".", "_") + "_" + d.unit
	return arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}
}

// Configure completes the settings of a new table, made by props.New, for input
// of schema s. A partition field "day(at)" (or hour, month, year) becomes a column
// that Derive fills, and the spelling of a complex key is stored.
func Configure(p *props.Properties, s *arrow.Schema) error {
	if p.KeyGenerator == props.Complex && len(p.KeyFields) == 1 {
		p.Set(encodingKey, fieldPrefixed)
	}
	var periods []string
	p.PartitionFields = slices.Clone(p.PartitionFields)
	for i, field := range p.PartitionFields {
		if d, ok := parsePeriod(field); ok {
			p.PartitionFields[i] = d.field().Name
			if s.HasField(d.field().Name) {
				return fmt.Errorf("partition field %q needs the name %q, which a column has; "+
					"rename that, or partition by it", field, d.field().Name)
			}
			periods = append(periods, d.String())
		}
	}
	p.Set(periodsKey, strings.Join(periods, ","))
	return nil
}

// TableSchema returns the schema of a new, configured table for input of schema s.
func TableSchema(p *props.Properties, s *arrow.Schema) (*schema.Schema, error) {
	return schema.FromArrow(p.Name, withPeriods(s, periodsOf(p)))
}

// withPeriods puts the periods' columns last, in place of any of their names.
func withPeriods(s *arrow.Schema, periods []period) *arrow.Schema {
	fields := s.Fields()
	for _, d := range periods {
		fields = slices.DeleteFunc(fields, func(f arrow.Field) bool { return f.Name == d.field().Name })
		fields = append(fields, d.field())
	}
	return arrow.NewSchema(fields, nil)
}
