package sqlsource

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// On PostgreSQL a transaction stamps its rows first and commits later. So a row
// can appear below the highest watermark that a snapshot has seen. This file
// finds how far below.

const (
	// longestWait is how long an import waits for the transactions that are open.
	longestWait = 2 * time.Second
	pollEvery   = 20 * time.Millisecond
)

// floor bounds the watermarks of the rows that the snapshot misses.
type floor struct {
	// started is when the oldest open transaction began, of those that show it.
	started any
	// settled is a watermark, as text, that no missed row is below. It is nil if
	// none is known.
	settled any
}

// findFloor runs before the snapshot, or a commit between the two would be in neither.
//
// It notes the highest watermark, and waits for the transactions that are open.
// Once they have ended, every row yet to come is stamped later than that. This
// holds for sequences, for any time zone and for the transactions of other roles,
// whose start the server hides. With a lookback the user vouches for the distance.
func (p *postgres) findFloor(ctx context.Context, from string, watermark *field, lookback string) error {
	const oldest = `SELECT least(now(), min(xact_start)) FROM pg_catalog.pg_stat_activity
		WHERE datname = current_database() AND backend_type <> 'autovacuum worker'`
	if err := p.conn.QueryRowContext(ctx, oldest).Scan(&p.floor.started); err != nil || lookback != "" {
		return err
	}
	var highest any
	query := fmt.Sprintf("SELECT max(%s)::text FROM %s", quote(watermark.name), from)
	if err := p.locker.QueryRowContext(ctx, query).Scan(&highest); err != nil {
		return err
	}
	ended, err := p.waitForOpen(ctx, watermark.kind == utcTime)
	if ended {
		p.floor.settled = highest
	}
	return err
}

// waitForOpen reports whether the transactions that are open now have ended in
// time. If startsSuffice, it leaves out those that floor.started covers.
func (p *postgres) waitForOpen(ctx context.Context, startsSuffice bool) (ended bool, err error) {
	// Every transaction holds a lock on its own virtual id, which all roles can see.
	open, err := list[string](ctx, p.conn, `SELECT virtualtransaction
		FROM pg_catalog.pg_locks JOIN pg_catalog.pg_stat_activity USING (pid)
		WHERE locktype = 'virtualxid' AND datname = current_database() AND usesysid IS NOT NULL
		AND pid <> pg_backend_pid() AND application_name <> $1 AND NOT ($2 AND xact_start IS NOT NULL)`,
		applicationName, startsSuffice)
	if err != nil {
		return false, err
	}
	const query = `SELECT NOT EXISTS (SELECT FROM pg_catalog.pg_locks WHERE virtualtransaction = ANY ($1))
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_prepared_xacts WHERE database = current_database())`
	deadline := time.Now().Add(longestWait)
	for {
		err := p.conn.QueryRowContext(ctx, query, open).Scan(&ended)
		if err != nil || ended || time.Now().After(deadline) {
			return ended, err
		}
		time.Sleep(pollEvery)
	}
}

func (p *postgres) bounds(
	ctx context.Context, from string, watermark *field, lookback string,
) (low, high any, err error) {
	lowest, args := "least(high, $1)", []any{p.floor.settled}
	switch timeType := timeTypeName(watermark.kind); {
	case timeType != "":
		lowest = "least(high, $1::text::" + timeType + ", high - $2::text::interval, $3::timestamptz)::" + timeType
		args = append(args, cmp.Or(lookback, "0"), p.floor.started)
	case lookback != "":
		lowest, args = "least(high, high - $1)", []any{lookback}
	}
	query := fmt.Sprintf("SELECT %s::text, high::text FROM (SELECT max(%s) AS high FROM %s) AS highest",
		lowest, quote(watermark.name), from)
	err = p.conn.QueryRowContext(ctx, query, args...).Scan(&low, &high)
	if high == nil || (lookback == "" && p.floor.settled == nil) {
		low = nil
	}
	return low, high, err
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
