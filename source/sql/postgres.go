package sqlsource

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
	// These make text exact and the same on every server. The time zone stays,
	// since the user's SQL may depend on it.
	//
	// An ALTER TABLE waits for the snapshot's locks, and a range that comes later
	// waits behind it. The server cannot see that the snapshot in turn waits for
	// the range, so only the lock timeout ends that.
	settings = `SET LOCAL client_encoding = 'UTF8'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'iso_8601';
		SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex';
		SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = '30s';
		SET LOCAL application_name = '` + applicationName + "'"
	// applicationName lets one import tell that another's transactions only read.
	applicationName = "weir import"
	// Ranges are parallel already, and too short to repay compiling.
	rangeSettings = "; SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL jit = off"
)

type postgres struct {
	db *sql.DB
	// conn holds the snapshot, which other connections join by its exported name.
	conn     *sql.Conn
	exported string
	// locker holds the locks until the snapshot is taken.
	locker  *sql.Conn
	columns []pgconn.FieldDescription
	floor   floor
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

func (*postgres) syntax() syntax {
	return syntax{parameter: "$%d", portable: "CAST(%s AS text)", position: "ctid"}
}

// tableOID is the table that parameter 1 names as it stands, or else as SQL reads it.
const tableOID = "(SELECT coalesce(to_regclass(quote_ident($1)), $1::text::regclass))"

func (p *postgres) quoteTable(ctx context.Context, table string) (quoted string, err error) {
	const query = `SELECT oid::regclass::text, relkind = 'r' AND NOT relhassubclass
		FROM pg_catalog.pg_class WHERE oid = ` + tableOID
	err = p.conn.QueryRowContext(ctx, query, table).Scan(&quoted, &p.plain)
	return quoted, err
}

// lock takes the locks that must precede the snapshot.
//
// TRUNCATE and an ALTER that rewrites a table give it new files, in which an
// older snapshot sees no row at all. A query takes its snapshot first and waits
// for its locks second, so it would find such a table empty.
//
// LOCK TABLE takes no snapshot, but it needs a list of tables and refuses some
// kinds. So a second connection plans the query, which locks every table, view
// and partition in it, and holds on until the snapshot has the same locks.
func (p *postgres) lock(ctx context.Context, from string) (release func(), err error) {
	if p.db.Stats().MaxOpenConnections == 1 {
		return nil, errors.New("the pool allows one connection: allow one for the snapshot and at least one for ranges")
	}
	p.locker, err = p.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	if _, err = p.locker.ExecContext(ctx, beginReading+settings); err == nil {
		p.columns, err = lockAndDescribe(ctx, p.locker, from)
	}
	if err != nil {
		end(p.locker)
		return nil, err
	}
	return func() { end(p.locker) }, nil
}

func (p *postgres) snapshot(ctx context.Context, from string, watermark *field, lookback string) error {
	if watermark != nil {
		if err := p.findFloor(ctx, from, watermark, lookback); err != nil {
			return err
		}
	}
	if _, err := p.conn.ExecContext(ctx, beginReading+settings); err != nil {
		return err
	}
	if err := p.conn.QueryRowContext(ctx, "SELECT pg_export_snapshot()").Scan(&p.exported); err != nil {
		return err
	}
	_, err := lockAndDescribe(ctx, p.conn, from)
	return err
}

// lockAndDescribe runs a query for none of its rows, and returns its columns.
// The locks that it takes last as long as the connection's transaction.
func lockAndDescribe(ctx context.Context, conn *sql.Conn, from string) (columns []pgconn.FieldDescription, err error) {
	err = raw(conn, func(c *pgconn.PgConn) error {
		result := c.ExecParams(ctx, "SELECT * FROM "+from+" LIMIT 0", nil, nil, nil, nil)
		columns = append(columns, result.FieldDescriptions()...)
		_, err := result.Close()
		return err
	})
	return columns, err
}

// checkSnapshot covers the tables that a function reads, which are locked only
// once it runs. pg_class shows a table's file as of the snapshot, and
// pg_relation_filenode the one that it has now.
func (p *postgres) checkSnapshot(ctx context.Context) error {
	rewritten, err := list[string](ctx, p.conn, `SELECT relname::text FROM pg_catalog.pg_locks
		JOIN pg_catalog.pg_class ON pg_class.oid = relation
		WHERE pid = pg_backend_pid() AND relkind = 'r' AND relfilenode NOT IN (0, pg_relation_filenode(relation))`)
	if len(rewritten) > 0 {
		return fmt.Errorf("the table %q was truncated or rewritten as the import began: run it again", rewritten[0])
	}
	return err
}

func (p *postgres) primaryKey(ctx context.Context, table string) ([]string, error) {
	return list[string](ctx, p.conn, `SELECT attname FROM pg_catalog.pg_constraint
		JOIN pg_catalog.pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE conrelid = `+tableOID+` AND contype = 'p' ORDER BY array_position(conkey, attnum)`, table)
}

func (p *postgres) describe(ctx context.Context, _ string) (fields []*field, err error) {
	var oids []uint32
	for _, c := range p.columns {
		oids = append(oids, c.DataTypeOID)
	}
	elements, err := list[uint32](ctx, p.conn, `SELECT coalesce(element.oid, 0)::int8
		FROM unnest($1::oid[]) WITH ORDINALITY AS c(oid, i)
		LEFT JOIN pg_catalog.pg_type AS element ON element.typarray = c.oid ORDER BY i`, oids)
	for i, element := range elements {
		fields = append(fields, postgresField(p.columns[i], element))
	}
	return fields, err
}

// scatters goes by the statistics of ANALYZE, and takes a table without any to
// be scattered. Before version 14 each range of positions reads the whole table.
func (p *postgres) scatters(ctx context.Context, from, column string) (scattered bool, err error) {
	if !p.plain {
		return false, nil
	}
	const query = `SELECT current_setting('server_version_num')::int >= 140000 AND NOT EXISTS (
		SELECT FROM pg_catalog.pg_class JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
		JOIN pg_catalog.pg_stats ON schemaname = nspname AND tablename = relname
		WHERE pg_class.oid = $1::text::regclass AND attname = $2 AND abs(correlation) >= 0.9)`
	err = p.conn.QueryRowContext(ctx, query, from, column).Scan(&scattered)
	return scattered, err
}

func (p *postgres) cutPages(ctx context.Context, from string, n int) (bounds []any, err error) {
	// In a small table pages are too coarse, and a sample is cheap.
	const leastPagesPerRange = 20
	if !p.plain {
		return nil, nil
	}
	var pages int64
	const query = "SELECT pg_relation_size($1::text::regclass) / current_setting('block_size')::int"
	if err := p.conn.QueryRowContext(ctx, query, from).Scan(&pages); err != nil {
		return nil, err
	}
	if pages < leastPagesPerRange*int64(n) {
		return nil, nil
	}
	for i := 1; i < n; i++ {
		bounds = append(bounds, fmt.Sprintf("(%d,0)", pages*int64(i)/int64(n)))
	}
	return bounds, nil
}

func (p *postgres) identity(ctx context.Context) (identity string, err error) {
	const query = `SELECT ROW(system_identifier, current_database(), current_schemas(false))::text
		FROM pg_control_system()`
	err = p.conn.QueryRowContext(ctx, query).Scan(&identity)
	return identity, err
}

func (p *postgres) sample(from string, share float64) string {
	if p.plain { // this skips the other rows unread
		return fmt.Sprintf("%s TABLESAMPLE BERNOULLI (%g) WHERE true", from, 100*share)
	}
	return fmt.Sprintf("%s WHERE random() < %g", from, share)
}

func (p *postgres) read(ctx context.Context, query string, args []any, into *batch) error {
	conn, err := p.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer end(conn)
	join := "SET TRANSACTION SNAPSHOT '" + strings.ReplaceAll(p.exported, "'", "''") + "';"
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
