package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

const secondsPerDay = 24 * 60 * 60

type sqlite struct{ conn *sql.Conn }

func (sqlite) syntax() syntax {
	// A plus sign hides a column's declared type, by which drivers parse times.
	return syntax{parameter: "?%d", portable: "+%s", position: "rowid"}
}

func (s sqlite) lookUp(ctx context.Context, table string) (string, []string, error) {
	primary, err := list[string](ctx, s.conn, "SELECT name FROM pragma_table_info(?1) WHERE pk > 0 ORDER BY pk", table)
	return quote(table), primary, err
}

func (s sqlite) identity(ctx context.Context) (file string, err error) {
	err = s.conn.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&file)
	return file, err
}

func (sqlite) oldestOpen(context.Context) (int64, error) { return 0, nil }

func (sqlite) sample(from string, share float64) string {
	return fmt.Sprintf("%s WHERE (random() & 4294967295) < %g * 4294967296", from, share)
}

// bounds leaves no room for late commits, as SQLite has one writer at a time.
func (s sqlite) bounds(ctx context.Context, from string, watermark field, lookback string) (low, high any, err error) {
	if lookback != "" {
		return nil, nil, errors.New("a lookback needs PostgreSQL")
	}
	err = s.conn.QueryRowContext(ctx, "SELECT max("+quote(watermark.name)+") FROM "+from).Scan(&high)
	if _, isBlob := high.([]byte); isBlob {
		return nil, nil, errors.New("it holds blobs: choose a column of numbers or times")
	}
	return high, high, err
}

func (s sqlite) describe(ctx context.Context, from string) (fields []field, err error) {
	rows, err := s.conn.QueryContext(ctx, "SELECT * FROM "+from+" LIMIT 0")
	if err != nil {
		return nil, err
	}
	columns, err := rows.ColumnTypes()
	if err = errors.Join(err, rows.Close()); err != nil {
		return nil, err
	}
	for _, c := range columns {
		f := field{name: c.Name(), kind: declaredType(strings.ToUpper(c.DatabaseTypeName()))}
		if f.kind == nil {
			if f.kind, err = s.storedType(ctx, from, f.name); err != nil {
				return nil, err
			}
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// declaredType follows SQLite's rules of affinity. It is nil if they do not say.
func declaredType(name string) arrow.DataType {
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
	}
	var precision, scale int32
	_, size, _ := strings.Cut(strings.ReplaceAll(name, " ", ""), "(")
	_, _ = fmt.Sscanf(size, "%d,%d", &precision, &scale) // either may be left out
	switch {
	case has("INT"):
		return arrow.PrimitiveTypes.Int64
	case has("CHAR", "CLOB", "TEXT"):
		return arrow.BinaryTypes.String
	case has("BLOB"):
		return arrow.BinaryTypes.Binary
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // as SQLite matches DOUBLE
		return arrow.PrimitiveTypes.Float64
	case has("BOOL"):
		return arrow.FixedWidthTypes.Boolean
	case name == "DATE":
		return arrow.FixedWidthTypes.Date32
	case name == "DATETIME", name == "TIMESTAMP":
		return utcTime
	case has("DECIMAL", "NUMERIC") && precision > 0:
		return decimalType(precision, scale)
	}
	return nil
}

// storedType is the type that holds all of a column's values.
func (s sqlite) storedType(ctx context.Context, from, name string) (arrow.DataType, error) {
	classes, err := list[string](ctx, s.conn, "SELECT DISTINCT typeof("+quote(name)+") FROM "+from)
	switch {
	case slices.Contains(classes, "blob"):
		return arrow.BinaryTypes.Binary, err
	case slices.Contains(classes, "text"):
		return arrow.BinaryTypes.String, err
	case slices.Contains(classes, "real"):
		return arrow.PrimitiveTypes.Float64, err
	case slices.Contains(classes, "integer"):
		return arrow.PrimitiveTypes.Int64, err
	}
	return arrow.BinaryTypes.String, err
}

func (s sqlite) read(ctx context.Context, query string, args []any, into *batch) error {
	values, pointers := targets[any](len(into.columns))
	return eachRow(ctx, s.conn, query, args, pointers, func() error {
		size := 0
		for i, value := range values {
			c := into.columns[i]
			before := len(c.data)
			if value == nil {
				c.addNull()
			} else if putStored(c, value) {
				c.endValue(true)
			} else {
				return into.badValue(i, fmt.Errorf("%s cannot hold the value %.60q", c.kind, fmt.Sprint(value)))
			}
			size += len(c.data) - before
		}
		return into.endRow(size)
	})
}

// putStored reports whether the column holds the value exactly. SQLite lets any
// column have a value of any type.
func putStored(c *column, value any) bool {
	switch v := value.(type) {
	case int64:
		return putStoredInt(c, v)
	case float64:
		if c.kind.ID() == arrow.FLOAT64 {
			c.put64(math.Float64bits(v))
			return true
		}
		var digits [32]byte
		return putNumber(c, strconv.AppendFloat(digits[:0], v, 'f', -1, 64))
	case bool:
		if c.kind.ID() == arrow.BOOL {
			c.putBool(v)
			return true
		}
	case string:
		c.data = append(c.data, v...)
		return c.offsets != nil
	case []byte:
		c.data = append(c.data, v...)
		return c.offsets != nil
	case time.Time:
		return putStoredTime(c, v)
	}
	return false
}

func putStoredInt(c *column, v int64) bool {
	switch c.kind.ID() {
	case arrow.INT64:
		c.put64(uint64(v))
		return true
	case arrow.FLOAT64:
		c.put64(math.Float64bits(float64(v)))
		return float64(v) < math.MaxInt64 && int64(float64(v)) == v
	case arrow.BOOL:
		c.putBool(v == 1)
		return v == 0 || v == 1
	}
	var digits [20]byte
	return putNumber(c, strconv.AppendInt(digits[:0], v, 10))
}

func putNumber(c *column, digits []byte) bool {
	if c.kind.ID() == arrow.DECIMAL128 {
		return c.putDecimal(digits) == nil
	}
	c.data = append(c.data, digits...)
	return c.kind.ID() == arrow.STRING
}

func putStoredTime(c *column, v time.Time) bool {
	if c.kind.ID() == arrow.DATE32 {
		_, offset := v.Zone()
		seconds := v.Unix() + int64(offset)
		c.put32(uint32(seconds / secondsPerDay))
		return seconds%secondsPerDay == 0 && v.Nanosecond() == 0
	}
	c.put64(uint64(v.UnixMicro()))
	return c.kind.ID() == arrow.TIMESTAMP && v.Nanosecond()%1000 == 0
}
