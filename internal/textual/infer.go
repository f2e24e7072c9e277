package textual

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/names"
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
)

// Type returns a type that holds every value unchanged, or Arrow's null type if
// there was none. If the column has a type already, that is returned, with any new
// fields of its structs and room for its numbers. A known null type, at any
// depth, counts as none.
func (s *Survey) Type(known arrow.DataType, style Style) arrow.DataType {
	switch t := known.(type) {
	case nil, *arrow.NullType:
		return s.infer(style)
	case *arrow.StructType:
		return s.structType(t, style)
	case *arrow.MapType:
		values := new(Survey)
		for _, name := range s.names {
			values.Merge(s.members[name])
		}
		item := t.ItemField()
		item.Type = values.Type(item.Type, style)
		return arrow.MapOfFields(t.KeyField(), item)
	case *arrow.ListType:
		if s.element != nil {
			element := t.ElemField()
			element.Type = s.element.Type(element.Type, style)
			return arrow.ListOfField(element)
		}
	}
	return s.likelyReading().room.widen(known, style)
}

func (s *Survey) infer(style Style) arrow.DataType {
	seen := s.kinds & sawValue &^ sawMissing
	only := func(allowed kinds) bool { return seen != 0 && seen&^allowed == 0 }
	bothDateOrders := s.kinds&notDayFirst != 0 && s.kinds&notMonthFirst != 0
	keyHasNanos := style.Key && s.kinds&sawNanos != 0
	switch {
	case !s.HasValues():
		return arrow.Null
	case only(sawBool):
		return arrow.FixedWidthTypes.Boolean
	case only(sawNumber|sawNonFinite) && seen&sawNumber != 0:
		return s.numberType()
	case bothDateOrders, keyHasNanos:
		return arrow.BinaryTypes.String
	case only(sawDate):
		return arrow.FixedWidthTypes.Date32
	case only(sawZonedTime), only(sawMoment) && style.Zone != nil:
		return zonedTime
	case only(sawDate | sawLocalTime):
		return localTime
	case only(sawArray):
		return arrow.ListOf(s.element.infer(style))
	case only(sawObject) && s.namesMakeFields():
		return s.structType(arrow.StructOf(), style)
	}
	return arrow.BinaryTypes.String
}

// likelyReading is the one with a decimal point, unless that is impossible.
func (s *Survey) likelyReading() *reading {
	if s.point.impossible {
		return &s.comma
	}
	return &s.point
}

func (s *Survey) numberType() arrow.DataType {
	r := s.likelyReading()
	finite := s.kinds&sawNonFinite == 0
	integers := finite && !r.hasMark && !r.hasExponent
	switch {
	case r.impossible, integers && r.beyondInt64:
		return arrow.BinaryTypes.String
	case integers:
		return arrow.PrimitiveTypes.Int64
	case !r.beyondFloat:
		return arrow.PrimitiveTypes.Float64
	case finite && r.whole+r.scale <= maxPrecision:
		return &arrow.Decimal128Type{Precision: maxPrecision, Scale: int32(r.scale)}
	}
	return arrow.BinaryTypes.String
}

// HasFractions reports whether some number was not whole.
func (s *Survey) HasFractions() bool { return s.likelyReading().hasFraction }

// namesMakeFields is false of objects that are empty, or whose names are data
// such as ids or dates. Those are kept as JSON text.
func (s *Survey) namesMakeFields() bool {
	isWord := func(name string) bool { return name != "" && !isDigit(name[0]) }
	return len(s.names) <= maxFields && slices.ContainsFunc(s.names, isWord)
}

func (s *Survey) structType(known *arrow.StructType, style Style) arrow.DataType {
	fields := known.Fields()
	for i, position := range names.Fields(known).Match(s.names) {
		member := s.members[s.names[i]]
		if position == names.None {
			fields = append(fields, arrow.Field{Name: s.names[i], Type: member.infer(style), Nullable: true})
		} else {
			fields[position].Type = member.Type(fields[position].Type, style)
		}
	}
	return arrow.StructOf(fields...)
}
