package structs

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// tagTypes are the options of a tag that choose a column's type.
var tagTypes = map[string]arrow.DataType{
	"date32":    arrow.FixedWidthTypes.Date32,
	"date64":    arrow.FixedWidthTypes.Date32,
	"timestamp": arrow.FixedWidthTypes.Timestamp_us,
	"string":    arrow.BinaryTypes.String,
	"binary":    arrow.BinaryTypes.Binary,
	"int64":     arrow.PrimitiveTypes.Int64,
	"float64":   arrow.PrimitiveTypes.Float64,
	"bool":      arrow.FixedWidthTypes.Boolean,
}

// layoutOptions are those of arrow-go's tags that only choose a layout in memory.
// A struct may have them for other uses, and they do not change its columns.
var layoutOptions = []string{"dict", "view", "large"}

var (
	tagOption     = regexp.MustCompile(`(?:\([^)]*\)|[^,])+`)
	decimalOption = regexp.MustCompile(`^decimal\(\s*(\d{1,2})\s*,\s*(\d{1,2})\s*\)$`)
)

const maxPrecision = 38

// isSkipped reports whether a field's tags keep it out of the table. What must not
// reach JSON, such as a password, should not reach a lake by accident either.
func isSkipped(f reflect.StructField) bool {
	if tag, tagged := f.Tag.Lookup("arrow"); tagged {
		return tag == "-"
	}
	return f.Tag.Get("json") == "-"
}

// parseTag returns a field's column name, and the type that its tag asks for, if any.
func parseTag(f reflect.StructField) (name string, asked arrow.DataType, err error) {
	name, options, _ := strings.Cut(f.Tag.Get("arrow"), ",")
	for _, option := range tagOption.FindAllString(options, -1) {
		option = strings.TrimSpace(option)
		digits := decimalOption.FindStringSubmatch(option)
		switch {
		case digits != nil:
			// The pattern lets only small numbers through.
			precision, _ := strconv.Atoi(digits[1])
			scale, _ := strconv.Atoi(digits[2])
			if precision < 1 || precision > maxPrecision || scale > precision {
				return "", nil, fmt.Errorf("%s: give 1 to %d digits, and a scale within them", option, maxPrecision)
			}
			asked = &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
		case tagTypes[option] != nil:
			asked = tagTypes[option]
		case !slices.Contains(layoutOptions, option):
			return "", nil, fmt.Errorf("the tag has the unknown option %q", option)
		}
	}
	return cmp.Or(name, f.Name), asked, nil
}
