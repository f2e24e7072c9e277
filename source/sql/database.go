package sqlsource

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// database is what differs between servers, inside an open snapshot.
type database interface {
	// lookUp returns a table's quoted name and its primary key.
	lookUp(ctx context.Context, table string) (quoted string, primary []string, err error)
	describe(ctx context.Context, from string) ([]field, error)
	// identity tells this database from others. It holds no credentials.
	identity(ctx context.Context) (string, error)
	// bounds returns a watermark's highest value, and the lowest that a row which
	// is yet to be committed could have. Both are nil if it has no values.
	bounds(ctx context.Context, from string, watermark field, lookback string) (low, high any, err error)
	// oldestOpen returns the first transaction that the snapshot may miss. It is 0
	// unless the table's rows name the transaction that wrote them.
	oldestOpen(ctx context.Context) (int64, error)
	// sample returns what follows FROM to pick a random share of the rows. It
	// ends in a WHERE clause.
	sample(from string, share float64) string
	// read adds a query's rows to a batch. It is safe for concurrent use.
	read(ctx context.Context, query string, args []any, into *batch) error
	syntax() syntax
}

// syntax has the formats of the expressions that standard SQL lacks.
type syntax struct {
	parameter string // of its number
	portable  string // of an expression: its value in a form that a parameter takes back
	position  string // the hidden column that follows a table's order on disk
}

// A field is a column of the source.
type field struct {
	name string
	kind arrow.DataType
	cast string  // follows the name in a SELECT
	wire decoder // on PostgreSQL
}

// begin starts the snapshot's transaction.
func begin(ctx context.Context, db *sql.DB, conn *sql.Conn) (database, error) {
	if isPostgres(conn) {
		return beginPostgres(ctx, db, conn)
	}
	if _, err := conn.ExecContext(ctx, "SELECT sqlite_version()"); err != nil {
		return nil, fmt.Errorf("the database must be SQLite, or PostgreSQL through pgx/v5/stdlib: %w", err)
	}
	_, err := conn.ExecContext(ctx, "BEGIN")
	return sqlite{conn}, err
}

// end gives a connection back without its transaction, or else has it dropped.
// Nothing was written, so a failure loses nothing.
func end(conn *sql.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = conn.Close()
}

// eachRow runs a query and calls visit after scanning each row.
func eachRow(ctx context.Context, conn *sql.Conn, query string, args, into []any, visit func() error) error {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }() // Err reports what matters
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// list returns the values of a query of one column.
func list[T any](ctx context.Context, conn *sql.Conn, query string, args ...any) (values []T, err error) {
	var value T
	err = eachRow(ctx, conn, query, args, []any{&value}, func() error {
		values = append(values, value)
		return nil
	})
	return values, err
}

// targets makes a row of n values, and the pointers that Scan takes.
func targets[T any](n int) (values []T, pointers []any) {
	values = make([]T, n)
	for i := range values {
		pointers = append(pointers, &values[i])
	}
	return values, pointers
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// A condition picks rows. Its values are parameters, never part of its text.
type condition struct {
	text string
	args []any
}

var everyRow = condition{text: "1 = 1"}

// and narrows a condition. The text may end in a comment.
func (c condition) and(text string) condition {
	return condition{c.text + " AND (" + text + "\n)", c.args}
}

// compare returns the text of a comparison, and adds its parameter to c.
func (s *Source) compare(c *condition, column, operator string, value any) string {
	c.args = append(slices.Clip(c.args), value)
	return quote(column) + " " + operator + " " + fmt.Sprintf(s.db.syntax().parameter, len(c.args))
}

// bounded narrows a condition by a comparison.
func (s *Source) bounded(c condition, column, operator string, value any) condition {
	text := s.compare(&c, column, operator, value)
	return c.and(text)
}

func (s *Source) selecting(what string, c condition) string {
	return "SELECT " + what + " FROM " + s.from + " WHERE " + c.text
}
