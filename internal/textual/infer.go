package textual

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	maxPrecision = 38
	// maxFields is the most members that make a struct. More suggest that the
	// names are data.
	maxFields = 1000
)

var (
	zonedTime = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	localTime = &arrow.TimestampType{Unit: arrow.Microsecond}
	validName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// Unclear reports whether some value had two readings, so that more of the
// column may tell which is meant.
func (s *Survey) Unclear() bool { return s.unclearNumber != nil || s.unclearDate != nil }

// Type returns a type that holds every value unchanged. If the column has one
// already, that is returned, with any new fields of its structs.
func (s *Survey) Type(known arrow.DataType, style Style) arrow.DataType {
	switch t := known.(type) {
	case nil:
		return s.infer(style)
	case *arrow.StructType:
		return s.structType(t.Fields(), style)
	case *arrow.MapType:
		values := new(Survey)
		for _, name := range s.names {
			values.Merge(s.members[name])
		}
		return arrow.MapOf(t.KeyType(), values.Type(t.ItemType(), style))
	case *arrow.ListType:
		if s.element != nil {
			return arrow.ListOf(s.element.Type(t.Elem(), style))
		}
	}
	return known
}

func (s *Survey) infer(style Style) arrow.DataType {
	seen := s.kinds & sawValue &^ sawMissing
	only := func(allowed kinds) bool { return seen != 0 && seen&^allowed == 0 }
	switch {
	case only(sawBool):
		return arrow.FixedWidthTypes.Boolean
	case only(sawNumber|sawNonFinite) && seen&sawNumber != 0:
		return s.numberType(style)
	case s.kinds&notDayFirst != 0 && s.kinds&notMonthFirst != 0:
	case only(sawDate):
		return arrow.FixedWidthTypes.Date32
	case only(sawZonedTime), only(sawMoment) && style.Zone != nil:
		return zonedTime
	case only(sawDate | sawLocalTime):
		return localTime
	case only(sawArray):
		return arrow.ListOf(s.element.infer(style))
	case only(sawObject) && s.namesMakeFields():
		return s.structType(nil, style)
	}
	return arrow.BinaryTypes.String
}

func (s *Survey) numberType(style Style) arrow.DataType {
	n := s.point
	if style.Decimal == ',' || style.Decimal == 0 && n.broken {
		n = s.comma
	}
	finite := s.kinds&sawNonFinite == 0
	switch integers := !n.marked && !n.hasExponent && finite; {
	case n.broken, n.looseGroups && !n.marked && style.Decimal == 0, integers && n.beyondInt64:
	case integers:
		return arrow.PrimitiveTypes.Int64
	case !n.beyondFloat:
		return arrow.PrimitiveTypes.Float64
	case finite && n.whole+n.scale <= maxPrecision:
		return &arrow.Decimal128Type{Precision: maxPrecision, Scale: int32(n.scale)}
	}
	return arrow.BinaryTypes.String
}

func (s *Survey) namesMakeFields() bool {
	folded := map[string]bool{}
	for _, name := range s.names {
		if !validName.MatchString(name) {
			return false
		}
		folded[strings.ToLower(name)] = true
	}
	return len(folded) == len(s.names) && len(folded) > 0 && len(folded) <= maxFields
}

func (s *Survey) structType(known []arrow.Field, style Style) arrow.DataType {
	fields := slices.Clone(known)
	for _, name := range s.names {
		i := slices.IndexFunc(fields, func(f arrow.Field) bool { return f.Name == name })
		if i < 0 {
			i, fields = len(fields), append(fields, arrow.Field{Name: name, Nullable: true})
		}
		fields[i].Type = s.members[name].Type(fields[i].Type, style)
	}
	return arrow.StructOf(fields...)
}

// Style completes a style with what the values show, for a column of a type.
// It fails if they leave two readings. A guessed type needs more evidence.
func (s *Survey) Style(style Style, t arrow.DataType, guessed bool) (Style, error) {
	switch id := t.ID(); {
	case style.Decimal == 0 && (arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id)):
		switch unclear := s.unclearNumber; {
		case s.comma.broken && !s.point.broken:
			style.Decimal = '.'
		case unclear != nil && (!s.point.broken || guessed && unclear.Separator == ','): // "1,2" may be a list
			return style, unclear.fail(errDecimalMark)
		case s.point.broken && !s.comma.broken:
			style.Decimal = ','
		}
	case style.DateOrder == AnyOrder && (id == arrow.DATE32 || id == arrow.TIMESTAMP):
		switch orders := s.kinds & (notDayFirst | notMonthFirst); {
		case orders == notDayFirst:
			style.DateOrder = MonthFirst
		case orders == notMonthFirst:
			style.DateOrder = DayFirst
		case s.unclearDate != nil:
			return style, s.unclearDate.fail(errDateOrder)
		}
	}
	return style, nil
}

// UnclearError is a value with two readings, in a column that shows neither to be right.
type UnclearError struct {
	Place
	Err error
}

func (e *UnclearError) Error() string { return e.Err.Error() }

func (e *example) fail(err error) error {
	return &UnclearError{e.Place, valueError(e.text, fmt.Errorf("%w, or give the column the type string", err))}
}
