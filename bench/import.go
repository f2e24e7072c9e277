package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgx/v5"

	sqlsource "github.com/weirlake/weir/source/sql"
	"github.com/weirlake/weir/table"
)

const (
	importedTable = "rides"
	importRounds  = 3
)

// splitting is how Weir divides the database's table.
type splitting struct{ By string }

func (b *bench) importWriters() []writer {
	peer := func(reader string) writer {
		return writer{
			name:    "delta-rs",
			mode:    reader,
			role:    rival,
			command: append(b.python("bench/peers/run_import.py"), reader),
		}
	}
	return []writer{
		weir("", tuning{Import: &splitting{}}), weir("by ctid", tuning{Import: &splitting{"ctid"}}),
		peer("adbc"), peer("connectorx"), peer("connectorx-ranges"),
	}
}

// imports copies a table of PostgreSQL into new tables. The writers take turns,
// so that all meet the same caches.
func (b *bench) imports(ctx context.Context) error {
	writers, err := choose(
		b.cases,
		b.importWriters(),
		func(w writer) string { return strings.ReplaceAll(w.label(), ", ", ":") },
	)
	if err != nil {
		return err
	}
	h, err := newHistory(b.inputs(), uuidRides.scaled(b.scale), []op{opLoad})
	if err != nil {
		return err
	}
	server, err := start(ctx, b.python("scripts/postgres.py"))
	if err != nil {
		return fmt.Errorf("%w: run scripts/install python postgres", err)
	}
	b.running["postgres"] = server
	var database struct{ URL string }
	if err := server.receive(&database); err != nil {
		return err
	}
	log.Print("filling PostgreSQL")
	if err := fillPostgres(ctx, database.URL, h.steps[0].file); err != nil {
		return err
	}
	h.steps[0].file = database.URL
	for range importRounds {
		for _, w := range writers {
			t := b.newTrial(h, w)
			_, err := t.run(ctx)
			if err = errors.Join(err, t.discard()); err != nil {
				return err
			}
		}
	}
	printSamples(b.title("PostgreSQL to table", uuidRides), b.samples)
	return nil
}

// fillPostgres leaves the rows as a settled table: indexed, vacuumed and flushed.
func fillPostgres(ctx context.Context, url, file string) (err error) {
	rows, closer, err := streamArrow(file)
	if err != nil {
		return err
	}
	defer func() { rows.Release(); err = errors.Join(err, closer.Close()) }()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close(ctx)) }()
	types := map[arrow.Type]string{arrow.STRING: "text", arrow.INT64: "int8", arrow.FLOAT64: "float8"}
	var names, columns []string
	for _, f := range rows.Schema().Fields() {
		names, columns = append(names, f.Name), append(columns, f.Name+" "+types[f.Type.ID()])
	}
	if _, err := conn.Exec(ctx, "CREATE TABLE "+importedTable+" ("+strings.Join(columns, ", ")+")"); err != nil {
		return err
	}
	if err := copyRows(ctx, conn, names, rows); err != nil {
		return err
	}
	addKey := "ALTER TABLE " + importedTable + " ADD PRIMARY KEY (id)"
	for _, statement := range []string{addKey, "VACUUM ANALYZE", "CHECKPOINT"} {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func copyRows(ctx context.Context, conn *pgx.Conn, names []string, rows array.RecordReader) error {
	values := make([]any, len(names))
	for rows.Next() {
		batch := rows.RecordBatch()
		_, err := conn.CopyFrom(
			ctx,
			pgx.Identifier{importedTable},
			names,
			pgx.CopyFromSlice(int(batch.NumRows()), func(row int) ([]any, error) {
				for i, column := range batch.Columns() {
					values[i] = column.GetOneForMarshal(row)
				}
				return values, nil
			}),
		)
		if err != nil {
			return err
		}
	}
	return rows.Err()
}

// importRows times everything from connecting to the commit.
func (c *child) importRows(ctx context.Context, j job) (r reply, err error) {
	r.Seconds, err = c.timed(j.op, []func() error{func() (err error) {
		db, err := sql.Open("pgx", j.file)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, db.Close()) }()
		source, err := sqlsource.Open(ctx, db, nil, sqlsource.Options{Table: importedTable, SplitBy: c.Import.By})
		if err != nil {
			return err
		}
		defer source.Close()
		c.tables[0], err = table.Create(ctx, j.table, source.Schema(), j.config(), &table.Options{Compression: j.codec})
		if err != nil {
			return err
		}
		_, err = c.tables[0].UpsertStreams(ctx, source.Streams(ctx), nil)
		return err
	}})
	return r, err
}
