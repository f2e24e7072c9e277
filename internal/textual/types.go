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
	{"bool", arrow.FixedWidthTypes.Boolean}, {"int32", arrow.PrimitiveTypes.Int32}, {"int64", arrow.PrimitiveTypes.Int64},
	{"float32", arrow.PrimitiveTypes.Float32}, {"float64", arrow.PrimitiveTypes.Float64}, {"date", arrow.FixedWidthTypes.Date32},
	{"timestamp", zonedTime}, {"timestamp_ntz", localTime}, {"string", arrow.BinaryTypes.String}, {"binary", arrow.BinaryTypes.Binary},
	{"boolean", arrow.FixedWidthTypes.Boolean}, {"int", arrow.PrimitiveTypes.Int32}, {"bigint", arrow.PrimitiveTypes.Int64},
	{"float", arrow.PrimitiveTypes.Float32}, {"double", arrow.PrimitiveTypes.Float64},
}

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
		if token = strings.TrimSpace(token); token != "" {
			r.tokens = append(r.tokens, token)
		}
	}
	fields := r.fields(0)
	r.expect("")
	return fields, r.err
}

func (r *typeReader) next() (token string) {
	if r.err == nil && len(r.tokens) > 0 {
		token, r.tokens = r.tokens[0], r.tokens[1:]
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
		fields = append(fields, arrow.Field{Name: name, Type: r.dataType(depth), Nullable: true})
		if r.err != nil || len(r.tokens) == 0 || r.tokens[0] != "," {
			return fields
		}
		r.next()
	}
}

func (r *typeReader) dataType(depth int) arrow.DataType {
	if depth >= maxDepth {
		r.fail("types are nested more than %d deep", maxDepth-1)
	}
	name := strings.ToLower(r.next())
	switch name {
	case "decimal":
		return r.decimal()
	case "list", "map", "struct":
		r.expect("<")
		defer r.expect(">")
		if name == "struct" {
			return arrow.StructOf(r.fields(depth + 1)...)
		}
		if name == "map" {
			return arrow.MapOf(arrow.BinaryTypes.String, r.dataType(depth+1))
		}
		return arrow.ListOf(r.dataType(depth + 1))
	}
	for _, named := range namedTypes {
		if named.name == name {
			return named.DataType
		}
	}
	r.fail("%q is not a type: use bool, int32, int64, float32, float64, decimal(p,s), date, timestamp, timestamp_ntz, string, binary, list<T>, map<T> or struct<name:T>", name)
	return arrow.Null
}

func (r *typeReader) decimal() arrow.DataType {
	r.expect("(")
	precision, badPrecision := strconv.Atoi(r.next())
	r.expect(",")
	scale, badScale := strconv.Atoi(r.next())
	r.expect(")")
	if badPrecision != nil || badScale != nil || precision < 1 || precision > maxPrecision || scale < 0 || scale > precision {
		r.fail("a decimal needs a precision from 1 to %d, and a scale from 0 to that", maxPrecision)
	}
	return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}
}
