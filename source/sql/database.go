package sqlsource

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"time"
)

// database is what differs between servers. The first four methods are called in
// this order, and the others work inside the snapshot.
type database interface {
	// quoteTable returns a table's name as it stands in a query.
	quoteTable(ctx context.Context, table string) (string, error)
	// lock keeps the tables that from reads from being altered, until release.
	lock(ctx context.Context, from string) (release func(), err error)
	// describe returns the columns, with their headers and types.
	describe(ctx context.Context, from string) ([]*field, error)
	// snapshot takes the snapshot, which holds its own locks from then on. The
	// watermark may be nil.
	snapshot(ctx context.Context, from string, watermark *field, lookback string) error

	// checkSnapshot fails if the queries so far may have seen less than the snapshot's rows.
	checkSnapshot(ctx context.Context) error
	primaryKey(ctx context.Context, table string) ([]string, error)
	// identity tells this database from others. It holds no credentials.
	identity(ctx context.Context) (string, error)

	// bounds returns a watermark's highest value, and the lowest that a row which
	// is yet to be committed could have. Both are nil if it has no values, and
	// the lowest is nil if it is not known.
	bounds(ctx context.Context, from string, watermark *field, lookback string) (low, high any, err error)
	// oldestOpen returns the first transaction that the snapshot may miss. It is 0
	// unless the table's rows name the transaction that wrote them.
	oldestOpen(ctx context.Context) (int64, error)

	// scatters reports whether a range of a column's values lies all over the
	// table, so that ranges of positions are quicker to read.
	scatters(ctx context.Context, from, column string) (bool, error)
	// cutPages returns the positions that cut a table's storage into n equal
	// parts, or nil if only its rows can tell.
	cutPages(ctx context.Context, from string, n int) ([]any, error)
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

// identify returns the kind of database that a connection leads to.
func identify(ctx context.Context, db *sql.DB, conn *sql.Conn) (database, error) {
	if isPostgres(conn) {
		return &postgres{db: db, conn: conn}, nil
	}
	if _, err := conn.ExecContext(ctx, "SELECT sqlite_version()"); err != nil {
		return nil, fmt.Errorf("the database must be SQLite, or PostgreSQL through pgx/v5/stdlib: %w", err)
	}
	return sqlite{conn}, nil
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
