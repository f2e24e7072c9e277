package textual

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// namedTypes has each type's own name first, then those it has in Spark.
var namedTypes = []struct {
	name string
	arrow.DataType
}{
	{"bool", arrow.FixedWidthTypes.Boolean},
	{"int32", arrow.PrimitiveTypes.Int32},
	{"int64", arrow.PrimitiveTypes.Int64},
	{"float32", arrow.PrimitiveTypes.Float32},
	{"float64", arrow.PrimitiveTypes.Float64},
	{"date", arrow.FixedWidthTypes.Date32},
	{"timestamp", zonedTime},
	{"timestamp_ntz", localTime},
	{"string", arrow.BinaryTypes.String},
	{"binary", arrow.BinaryTypes.Binary},
	{"boolean", arrow.FixedWidthTypes.Boolean},
	{"int", arrow.PrimitiveTypes.Int32},
	{"bigint", arrow.PrimitiveTypes.Int64},
	{"float", arrow.PrimitiveTypes.Float32},
	{"double", arrow.PrimitiveTypes.Float64},
}

const typeChoices = "bool, int32, int64, float32, float64, decimal(p,s), date, timestamp, timestamp_ntz, " +
	"epoch_s, epoch_ms, epoch_us, epoch_ns, string, binary, list<T>, map<T> or struct<name:T>"

// epochKey is the metadata of a timestamp field whose text counts units since 1970.
const epochKey = "weir.epoch"

type epochUnit struct {
	// nanoDigits is the power of ten that turns the unit into nanoseconds.
	nanoDigits int
}

var epochUnits = map[string]*epochUnit{"epoch_s": {9}, "epoch_ms": {6}, "epoch_us": {3}, "epoch_ns": {0}}

func epochUnitOf(field arrow.Field) *epochUnit {
	name, _ := field.Metadata.GetValue(epochKey)
	return epochUnits[name]
}

// IsEpoch reports whether a field of ParseFields is a timestamp that is given as a number.
func IsEpoch(field arrow.Field) bool { return epochUnitOf(field) != nil }

// TypeName spells a type as ParseFields reads it.
func TypeName(dataType arrow.DataType) string {
	switch t := dataType.(type) {
	case *arrow.Decimal128Type:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case *arrow.MapType:
		return "map<" + TypeName(t.ItemType()) + ">"
	case *arrow.ListType:
		return "list<" + TypeName(t.Elem()) + ">"
	case *arrow.StructType:
		var fields []string
		for _, f := range t.Fields() {
			fields = append(fields, f.Name+":"+TypeName(f.Type))
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	}
	for _, named := range namedTypes {
		if arrow.TypeEqual(named.DataType, dataType) {
			return named.name
		}
	}
	return dataType.String()
}

var typeToken = regexp.MustCompile(`[^,:<>()]+|.`)

// typeReader keeps its first error, and then reads nothing more.
type typeReader struct {
	tokens []string
	err    error
}

// ParseFields reads a list such as "id:string,price:decimal(10,2),tags:list<string>".
func ParseFields(text string) ([]arrow.Field, error) {
	r := new(typeReader)
	for _, token := range typeToken.FindAllString(text, -1) {
		token = strings.TrimSpace(token)
		if token != "" {
			r.tokens = append(r.tokens, token)
		}
	}
	fields := r.fields(0)
	r.expect("")
	return fields, r.err
}

// peek returns the next token, or "" at the end or after an error.
func (r *typeReader) peek() string {
	if r.err != nil || len(r.tokens) == 0 {
		return ""
	}
	return r.tokens[0]
}

func (r *typeReader) next() string {
	token := r.peek()
	if token != "" {
		r.tokens = r.tokens[1:]
	}
	return token
}

func (r *typeReader) fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

func (r *typeReader) expect(want string) {
	if got := r.next(); got != want {
		r.fail("found %q in place of %q: write name:type, with commas between", got, want)
	}
}

func (r *typeReader) fields(depth int) (fields []arrow.Field) {
	for {
		name := r.next()
		r.expect(":")
		fields = append(fields, r.field(name, depth))
		if r.peek() != "," {
			return fields
		}
		r.next()
	}
}

// field reads a type, and returns a field that has it.
func (r *typeReader) field(name string, depth int) arrow.Field {
	field := arrow.Field{Name: name, Nullable: true}
	typeName := strings.ToLower(r.next())
	if epochUnits[typeName] != nil {
		field.Type = zonedTime
		field.Metadata = arrow.NewMetadata([]string{epochKey}, []string{typeName})
	} else {
		field.Type = r.dataType(typeName, depth)
	}
	return field
}

func (r *typeReader) dataType(name string, depth int) arrow.DataType {
	switch name {
	case "decimal":
		return r.decimal()
	case "list", "map", "struct":
		r.expect("<")
		t := r.nested(name, depth+1)
		r.expect(">")
		return t
	}
	for _, named := range namedTypes {
		if named.name == name {
			return named.DataType
		}
	}
	r.fail("%q is not a type: use %s", name, typeChoices)
	return arrow.Null
}

func (r *typeReader) nested(name string, depth int) arrow.DataType {
	if depth > maxNesting {
		r.fail("types are nested more than %d deep", maxNesting)
	}
	switch name {
	case "struct":
		return arrow.StructOf(r.fields(depth)...)
	case "map":
		return arrow.MapOfFields(arrow.Field{Name: "key", Type: arrow.BinaryTypes.String}, r.field("value", depth))
	}
	return arrow.ListOfField(r.field("item", depth))
}

func (r *typeReader) decimal() arrow.DataType {
	r.expect("(")
	precision, badPrecision := strconv.Atoi(r.next())
	r.expect(",")
	scale, badScale := strconv.Atoi(r.next())
	r.expect(")")
	inRange := precision >= 1 && precision <= maxPrecision && scale >= 0 && scale <= precision
	if badPrecision != nil || badScale != nil || !inRange {
		r.fail("a decimal needs a precision from 1 to %d, and a scale from 0 to that", maxPrecision)
	}
	return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
}
