package sqlsource

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
	// These make text exact and the same on every server. The time zone stays,
	// since the user's SQL may depend on it. A range that queues behind a change of
	// the table waits for a lock that the snapshot holds, hence the lock timeout.
	settings = `SET LOCAL client_encoding = 'UTF8'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'iso_8601';
		SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex';
		SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = '30s'`
	// Ranges are parallel already, and too short to repay compiling.
	rangeSettings = "; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off"
)

type postgres struct {
	db       *sql.DB
	conn     *sql.Conn
	snapshot string
	// horizon is the start of the oldest transaction that the snapshot may miss.
	horizon any
	// plain means a table that holds all its rows itself: no view, query or parent.
	plain bool
}

func isPostgres(conn *sql.Conn) bool {
	return raw(conn, func(*pgconn.PgConn) error { return nil }) == nil
}

func raw(conn *sql.Conn, use func(*pgconn.PgConn) error) error {
	return conn.Raw(func(driver any) error {
		if c, ok := driver.(*stdlib.Conn); ok {
			return use(c.Conn().PgConn())
		}
		return errors.ErrUnsupported
	})
}

func beginPostgres(ctx context.Context, db *sql.DB, conn *sql.Conn) (database, error) {
	if db.Stats().MaxOpenConnections == 1 {
		return nil, errors.New("the pool allows one connection: allow one for the snapshot and at least one for ranges")
	}
	p := &postgres{db: db, conn: conn}
	// This comes before the snapshot, or a commit between the two would be in neither.
	const oldest = `SELECT least(now(), min(xact_start)) FROM pg_catalog.pg_stat_activity
		WHERE datname = current_database() AND backend_type <> 'autovacuum worker'`
	if err := conn.QueryRowContext(ctx, oldest).Scan(&p.horizon); err != nil {
		return nil, err
	}
	if _, err := conn.ExecContext(ctx, beginReading+settings); err != nil {
		return nil, err
	}
	return p, conn.QueryRowContext(ctx, "SELECT pg_export_snapshot()").Scan(&p.snapshot)
}

func (*postgres) syntax() syntax {
	return syntax{parameter: "$%d", portable: "CAST(%s AS text)", position: "ctid"}
}

func (p *postgres) lookUp(ctx context.Context, table string) (quoted string, primary []string, err error) {
	// The server quotes the name. It is taken as it stands, or else as SQL reads it.
	const name = `SELECT oid::regclass::text, relkind = 'r' AND NOT relhassubclass FROM pg_catalog.pg_class
		WHERE oid = (SELECT coalesce(to_regclass(quote_ident($1)), $1::text::regclass))`
	if err := p.conn.QueryRowContext(ctx, name, table).Scan(&quoted, &p.plain); err != nil {
		return "", nil, err
	}
	primary, err = list[string](ctx, p.conn, `SELECT attname FROM pg_catalog.pg_constraint
		JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE conrelid = $1::text::regclass AND contype = 'p' ORDER BY array_position(conkey, attnum)`, quoted)
	return quoted, primary, err
}

func (p *postgres) describe(ctx context.Context, from string) (fields []field, err error) {
	var columns []pgconn.FieldDescription
	err = raw(p.conn, func(c *pgconn.PgConn) error {
		result := c.ExecParams(ctx, "SELECT * FROM "+from+" LIMIT 0", nil, nil, nil, nil)
		columns = append(columns, result.FieldDescriptions()...)
		_, err := result.Close()
		return err
	})
	if err != nil {
		return nil, err
	}
	var oids []uint32
	for _, c := range columns {
		oids = append(oids, c.DataTypeOID)
	}
	elements, err := list[uint32](ctx, p.conn, `SELECT coalesce(element.oid, 0)::int8
		FROM unnest($1::oid[]) WITH ORDINALITY AS c(oid, i)
		LEFT JOIN pg_catalog.pg_type AS element ON element.typarray = c.oid ORDER BY i`, oids)
	for i, element := range elements {
		fields = append(fields, postgresField(columns[i], element))
	}
	return fields, err
}

func (p *postgres) identity(ctx context.Context) (identity string, err error) {
	const query = "SELECT ROW(system_identifier, current_database(), current_schemas(false))::text FROM pg_control_system()"
	err = p.conn.QueryRowContext(ctx, query).Scan(&identity)
	return identity, err
}

func (p *postgres) bounds(ctx context.Context, from string, watermark field, lookback string) (low, high any, err error) {
	lowest, args := "high", []any{}
	if name := timeTypeName(watermark.kind); name != "" {
		lowest = "CAST(least(high, high - $1::text::interval, $2::timestamptz) AS " + name + ")"
		args = []any{cmp.Or(lookback, "0"), p.horizon}
	} else if lookback != "" {
		lowest, args = "least(high, high - $1)", []any{lookback}
	}
	query := fmt.Sprintf("SELECT %s::text, high::text FROM (SELECT max(%s) AS high FROM %s) AS highest", lowest, quote(watermark.name), from)
	err = p.conn.QueryRowContext(ctx, query, args...).Scan(&low, &high)
	if high == nil {
		low = nil
	}
	return low, high, err
}

func (p *postgres) sample(from string, share float64) string {
	if p.plain { // this skips the other rows unread
		return fmt.Sprintf("%s TABLESAMPLE BERNOULLI (%g) WHERE true", from, 100*share)
	}
	return fmt.Sprintf("%s WHERE random() < %g", from, share)
}

func (p *postgres) oldestOpen(ctx context.Context) (id int64, err error) {
	if p.plain {
		err = p.conn.QueryRowContext(ctx, "SELECT txid_snapshot_xmin(txid_current_snapshot())").Scan(&id)
	}
	return id, err
}

// writtenSince picks the rows of a transaction and of later ones. Rows have only
// the low 32 bits of its id, so a very old row may pass too.
func writtenSince(id int64) string {
	return fmt.Sprintf("((xmin::text::int8 - %d) & 2147483648) = 0", id)
}

func timeTypeName(kind arrow.DataType) string {
	switch kind {
	case arrow.FixedWidthTypes.Date32:
		return "date"
	case localTime:
		return "timestamp"
	case utcTime:
		return "timestamptz"
	}
	return ""
}

func (p *postgres) read(ctx context.Context, query string, args []any, into *batch) error {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer end(conn)
	join := "SET TRANSACTION SNAPSHOT '" + strings.ReplaceAll(p.snapshot, "'", "''") + "';"
	if _, err := conn.ExecContext(ctx, beginReading+join+settings+rangeSettings); err != nil {
		return fmt.Errorf("joining the snapshot, which needs every connection to reach one server: %w", err)
	}
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = fmt.Append([]byte{}, arg)
	}
	formats := make([]int16, len(into.fields))
	for i, f := range into.fields {
		formats[i] = f.wire.format()
	}
	return raw(conn, func(c *pgconn.PgConn) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		result := c.ExecParams(ctx, query, params, nil, nil, formats)
		for result.NextRow() {
			if err := addWireRow(into, result.Values()); err != nil {
				cancel() // or Close would read the rest
				_, _ = result.Close()
				return err
			}
		}
		_, err := result.Close()
		return err
	})
}
