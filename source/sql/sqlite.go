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
	"github.com/apache/arrow-go/v18/arrow/extensions"
)

const secondsPerDay = 24 * 60 * 60

type sqlite struct{ conn *sql.Conn }

func (sqlite) syntax() syntax {
	// A plus sign hides a column's declared type, by which drivers parse times.
	return syntax{parameter: "?%d", portable: "+%s", position: "rowid"}
}

func (sqlite) quoteTable(_ context.Context, table string) (string, error) { return quote(table), nil }

// lock begins the transaction, whose snapshot covers changes of the schema too.
func (s sqlite) lock(ctx context.Context, _ string) (release func(), err error) {
	_, err = s.conn.ExecContext(ctx, "BEGIN")
	return func() {}, err
}

func (sqlite) snapshot(context.Context, string, *field, string) error { return nil }

func (sqlite) checkSnapshot(context.Context) error { return nil }

func (sqlite) scatters(context.Context, string, string) (bool, error) { return false, nil }

func (sqlite) cutPages(context.Context, string, int) ([]any, error) { return nil, nil }

func (s sqlite) primaryKey(ctx context.Context, table string) ([]string, error) {
	return list[string](ctx, s.conn, "SELECT name FROM pragma_table_info(?1) WHERE pk > 0 ORDER BY pk", table)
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
func (s sqlite) bounds(ctx context.Context, from string, watermark *field, lookback string) (low, high any, err error) {
	if lookback != "" {
		return nil, nil, errors.New("a lookback needs PostgreSQL")
	}
	err = s.conn.QueryRowContext(ctx, "SELECT max("+quote(watermark.name)+") FROM "+from).Scan(&high)
	if _, isBlob := high.([]byte); isBlob {
		return nil, nil, errors.New("it holds blobs: choose a column of numbers or times")
	}
	return high, high, err
}

func (s sqlite) describe(ctx context.Context, from string) (fields []*field, err error) {
	rows, err := s.conn.QueryContext(ctx, "SELECT * FROM "+from+" LIMIT 0")
	if err != nil {
		return nil, err
	}
	columns, err := rows.ColumnTypes()
	if err := errors.Join(err, rows.Close()); err != nil {
		return nil, err
	}
	for _, c := range columns {
		declared := strings.ToUpper(c.DatabaseTypeName())
		f := &field{header: c.Name(), kind: declaredType(declared)}
		f.textByAccident = f.kind == arrow.BinaryTypes.String && !declaresText(declared)
		if f.kind == nil {
			if err := s.typeByValues(ctx, from, declared, f); err != nil {
				return nil, err
			}
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func containsAny(name string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(name, part) })
}

func declaresText(name string) bool { return containsAny(name, "CHAR", "CLOB", "TEXT") }

// declaredType follows SQLite's rules of affinity. It is nil if they do not say.
func declaredType(name string) arrow.DataType {
	var precision, scale int32
	_, size, _ := strings.Cut(strings.ReplaceAll(name, " ", ""), "(")
	_, _ = fmt.Sscanf(size, "%d,%d", &precision, &scale) // either may be left out
	switch {
	case containsAny(name, "INT"):
		return arrow.PrimitiveTypes.Int64
	case declaresText(name):
		return arrow.BinaryTypes.String
	case containsAny(name, "BLOB"):
		return arrow.BinaryTypes.Binary
	case containsAny(name, "REAL", "FLOA", "DOUB"): //nolint:misspell // as SQLite matches DOUBLE
		return arrow.PrimitiveTypes.Float64
	case containsAny(name, "BOOL"):
		return arrow.FixedWidthTypes.Boolean
	case name == "DATE":
		return arrow.FixedWidthTypes.Date32
	case name == "DATETIME", name == "TIMESTAMP":
		return utcTime
	case containsAny(name, "DECIMAL", "NUMERIC") && precision > 0:
		return decimalType(precision, scale)
	}
	return nil
}

// typeByValues gives a field the type that holds all of its values.
func (s sqlite) typeByValues(ctx context.Context, from, declared string, f *field) error {
	column := quote(f.header)
	classes, err := list[string](ctx, s.conn,
		"SELECT DISTINCT typeof("+column+") FROM "+from+" WHERE "+column+" IS NOT NULL")
	switch {
	case len(classes) == 0:
		f.kind = arrow.Null
	case declared == "UUID" && slices.Equal(classes, []string{"blob"}):
		f.kind = extensions.NewUUIDType()
	case slices.Contains(classes, "blob"):
		f.kind = arrow.BinaryTypes.Binary
	case slices.Contains(classes, "text"):
		f.kind = arrow.BinaryTypes.String
		f.textByAccident = len(classes) > 1
	case slices.Contains(classes, "real"):
		f.kind = arrow.PrimitiveTypes.Float64
	default:
		f.kind = arrow.PrimitiveTypes.Int64
	}
	return err
}

func (s sqlite) read(ctx context.Context, query string, args []any, into *batch) error {
	values, pointers := targets[any](len(into.columns))
	return eachRow(ctx, s.conn, query, args, pointers, func() error {
		size := 0
		for i, value := range values {
			c := into.columns[i]
			if value == nil {
				c.addNull()
				continue
			}
			before := len(c.data)
			if !putStored(c, value, into.fields[i].inKey) {
				return into.badValue(i, fmt.Errorf("%s cannot hold the value %.60q", c.kind, fmt.Sprint(value)))
			}
			c.endValue(true)
			size += len(c.data) - before
		}
		return into.endRow(size)
	})
}

// putStored reports whether the column holds the value exactly. SQLite lets any
// column have a value of any type.
func putStored(c *column, value any, inKey bool) bool {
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
		isUUID := c.kind.ID() == arrow.EXTENSION && len(v) == c.width
		return c.offsets != nil || isUUID
	case time.Time:
		// A time is cut to microseconds, unless that could make two keys one.
		return putStoredTime(c, v) && (!inKey || v.Nanosecond()%1000 == 0)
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
	return c.kind.ID() == arrow.TIMESTAMP
}
