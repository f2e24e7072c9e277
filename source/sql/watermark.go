package sqlsource

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/weirlake/weir/table"
)

// A position is what a run leaves in its checkpoint. Rows above High are new to
// the next run. Rows from Low to High, and those with no watermark, are its
// window: a tie or a late commit can still land there. The window is taken again
// only if its digest has changed.
type position struct {
	Low    any    `json:"low"`
	High   any    `json:"high"`
	Digest string `json:"digest"`
	// Transaction, if not 0, narrows that to the rows written by it or after it.
	Transaction int64 `json:"transaction,omitempty"`
}

// comparableIDs is a distance at which PostgreSQL's transaction ids cannot have wrapped.
const comparableIDs = 1 << 30

func parsePosition(text string) (p position, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&p)
	for _, bound := range []*any{&p.Low, &p.High} {
		if number, ok := (*bound).(json.Number); ok && err == nil {
			if *bound, err = number.Int64(); err != nil {
				*bound, err = number.Float64()
			}
		}
	}
	return p, err
}

// changed returns the rows that the target may lack, and sets the checkpoint.
func (s *Source) changed(ctx context.Context, target *table.Table) (rows condition, err error) {
	if s.options.Watermark == "" {
		return everyRow, nil
	}
	var c table.Checkpoint
	now, err := s.position(ctx)
	if err != nil {
		return rows, fmt.Errorf("the watermark: %w", err)
	}
	to, err := json.Marshal(now)
	if err != nil {
		return rows, fmt.Errorf("the watermark: %w", err)
	}
	if c.Name, err = s.checkpointName(ctx); err != nil {
		return rows, err
	}
	if target != nil {
		if c.From, err = target.Checkpoint(ctx, c.Name); err != nil {
			return rows, err
		}
	}
	if c.To = string(to); c.To == c.From {
		return everyRow.and("1 = 0"), nil
	}
	if s.checkpoint = &c; c.From == "" {
		return everyRow, nil
	}
	last, err := parsePosition(c.From)
	if err != nil {
		return rows, fmt.Errorf("the checkpoint %q is not a watermark's: %w", c.Name, err)
	}
	return s.since(ctx, last, now)
}

func (s *Source) position(ctx context.Context) (p position, err error) {
	watermark, err := s.field(s.options.Watermark)
	if err != nil {
		return p, err
	}
	if p.Low, p.High, err = s.db.bounds(ctx, s.from, watermark, s.options.Lookback); err != nil {
		return p, err
	}
	if p.Transaction, err = s.db.oldestOpen(ctx); err != nil {
		return p, err
	}
	p.Digest, err = s.digest(ctx, p)
	return p, err
}

// checkpointName differs for each database and source, whose positions say
// nothing of one another. It differs for a new set of columns too, since adding
// one changes every row and no watermark.
func (s *Source) checkpointName(ctx context.Context) (string, error) {
	identity, err := s.db.identity(ctx)
	hash := sha256.Sum256(fmt.Appendf(nil, "%q", []string{identity, s.options.Name, s.from, s.options.Watermark, s.schema.Fingerprint()}))
	return fmt.Sprintf("sql-%x", hash[:12]), err
}

func (s *Source) since(ctx context.Context, last, now position) (condition, error) {
	digest, err := s.digest(ctx, last)
	same := digest == last.Digest
	switch {
	case last.High == nil && same:
		return everyRow.and(quote(s.options.Watermark) + " IS NOT NULL"), err
	case last.High == nil:
		return everyRow, err
	case same:
		return s.bounded(everyRow, s.options.Watermark, ">", last.High), err
	}
	rows := s.orNull(everyRow, ">=", last.Low)
	if passed := now.Transaction - last.Transaction; last.Transaction > 0 && passed >= 0 && passed < comparableIDs {
		above := s.compare(&rows, s.options.Watermark, ">", last.High)
		rows = rows.and(above + " OR " + writtenSince(last.Transaction))
	}
	return rows, err
}

// orNull narrows a condition by a comparison that a null watermark passes.
func (s *Source) orNull(c condition, operator string, value any) condition {
	text := s.compare(&c, s.options.Watermark, operator, value)
	return c.and(text + " OR " + quote(s.options.Watermark) + " IS NULL")
}

// digest identifies the rows in a position's window, whatever their order.
func (s *Source) digest(ctx context.Context, p position) (string, error) {
	window := s.orNull(s.orNull(everyRow, ">=", p.Low), "<=", p.High)
	columns := make([]string, len(s.fields))
	for i, f := range s.fields {
		columns[i] = fmt.Sprintf(s.db.syntax().portable, quote(f.name))
	}
	values, pointers := targets[sql.NullString](len(columns))
	var total uint64
	var row []byte
	err := eachRow(ctx, s.conn, s.selecting(strings.Join(columns, ", "), window), window.args, pointers, func() error {
		row = row[:0]
		for _, value := range values {
			size := int64(len(value.String))
			if !value.Valid {
				size = -1
			}
			row = append(binary.AppendVarint(row, size), value.String...)
		}
		total += xxh3.Hash(row)
		return nil
	})
	return fmt.Sprintf("%016x", total), err
}
