package main

import (
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/spf13/cobra"
	_ "modernc.org/sqlite"

	sqlsource "github.com/weirlake/weir/source/sql"
	"github.com/weirlake/weir/table"
)

// sqlImport is the command that writes a database's rows to a table.
type sqlImport struct {
	tableFlags
	config table.Config
	source sqlsource.Options
	write  table.WriteOptions
	out    *printer
}

func newImportCommand() *cobra.Command {
	var c sqlImport
	cmd := &cobra.Command{
		Use:   "import TABLE DATABASE",
		Short: "Upsert a table or a query of PostgreSQL or SQLite, in one commit",
		Long: `Import reads one snapshot of a database as parallel ranges, and upserts its rows.

DATABASE is postgres://user@host/name or sqlite:FILE. Give a password in
PGPASSWORD or ~/.pgpass, where the list of processes does not show it.
The key of a new table is the primary key, unless --key names another.`,
		Example: `  weir import ./orders postgres://app@localhost/shop --table orders
  weir import ./orders postgres://app@localhost/shop --table orders --watermark updated_at --delete-missing
  weir import ./paid sqlite:shop.db --query "SELECT * FROM orders WHERE paid" --key id
  weir import ./orders sqlite:shop.db --table orders --range "id < 1000" --range "id >= 1000"`,
		Args: cobra.ExactArgs(2), // which repeats no argument, and so no password
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.source.Table, "table", "", "`name` of the table or view to read")
	flags.StringVar(&c.source.Query, "query", "", "`SELECT` to read")
	flags.StringVar(&c.source.SplitBy, "split-by", "",
		"`column` that bounds the ranges, or ctid on PostgreSQL (default: the primary key or ctid)")
	flags.IntVar(&c.source.Ranges, "ranges", 0, "`number` of ranges (default: by cores and rows)")
	flags.StringArrayVar(&c.source.Conditions, "range", nil,
		"SQL `condition` of one range; repeat it so that every row meets exactly one")
	flags.StringVar(&c.source.Watermark, "watermark", "",
		"`column` that rises when a row changes: later runs take only changes")
	flags.StringVar(&c.source.Lookback, "lookback", "",
		"`distance` below the watermark at which rows may still arrive, such as '15 minutes' or 1000")
	flags.StringVar(&c.source.Name, "checkpoint-name", "",
		"`name` that keeps this source's watermark apart; a new one reads every row again")
	addDeleteMissing(cmd, &c.source.DeleteMissing)
	addDryRun(cmd, &c.write)
	cmd.MarkFlagsOneRequired("table", "query")
	cmd.MarkFlagsMutuallyExclusive("table", "query")
	cmd.MarkFlagsMutuallyExclusive("range", "ranges")
	cmd.MarkFlagsMutuallyExclusive("range", "split-by")
	addConfigFlags(cmd, &c.config)
	c.addWrite(cmd)
	c.out = newPrinter(cmd)
	return cmd
}

func (c *sqlImport) run(cmd *cobra.Command, args []string) error {
	ctx, began := cmd.Context(), time.Now()
	db, err := openDatabase(args[1])
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // only read
	target, err := findTarget(cmd, args[0], c.config, c.options(cmd))
	if err != nil {
		return err
	}
	defer target.close()
	c.source.Key, c.source.OrderBy = c.config.Key, c.config.OrderBy
	source, err := sqlsource.Open(ctx, db, target.table, c.source)
	if err != nil {
		return err
	}
	defer source.Close()

	options := source.WriteOptions(ctx)
	options.DryRun = c.write.DryRun
	bar := newProgressBar(cmd, nil)
	options.Progress = func(at table.Progress) {
		if at.Stage == "read" {
			at.Total = source.Rows()
		}
		bar.update(at)
	}
	target.config.Key = source.Key()
	result, err := target.write(source.Schema(), func(t *table.Table) (*table.Result, error) {
		return t.UpsertStreams(ctx, source.Streams(ctx), options)
	})
	bar.clear()
	if err != nil {
		return err
	}
	return c.out.result(result, began)
}

// openDatabase never repeats an address that could hold a password.
func openDatabase(address string) (*sql.DB, error) {
	scheme, rest, _ := strings.Cut(address, ":")
	location, isURL := strings.CutPrefix(rest, "//")
	switch {
	case scheme == "sqlite":
		return openSQLite(location)
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return openPostgres(address, location)
	}
	return nil, usagef("DATABASE must start with postgres:// or sqlite:")
}

// openPostgres takes a URL, and the part of it that follows the scheme.
func openPostgres(address, location string) (*sql.DB, error) {
	// With a bare @, / or ?, part of a password would pass for a host or a name.
	login, after, hasLogin := strings.Cut(location, "@")
	ambiguous := hasLogin && (strings.ContainsAny(login, "/?#") || strings.Contains(after, "@"))
	config, err := pgx.ParseConfig(address)
	if err != nil || ambiguous {
		return nil, usagef("the PostgreSQL URL is not valid: check its port, parameters and certificate files, " +
			"and percent-encode @ / ? # %% & in its values")
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxIdleConns(sqlsource.MaxRanges) // each reader keeps its connection between ranges
	return db, nil
}

func openSQLite(file string) (*sql.DB, error) {
	path, err := filepath.Abs(file)
	if err == nil {
		_, err = os.Stat(path) // SQLite's own error names no file
	}
	if err != nil {
		return nil, err
	}
	location := url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: "mode=ro&_pragma=busy_timeout(30000)"}
	return sql.Open("sqlite", location.String())
}
