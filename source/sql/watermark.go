package sqlsource

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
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
	// Below counts the rows under Low. Only a run that deletes missing keys sets it.
	Below *int64 `json:"below,omitempty"`
}

// bottomless reports whether a late row could have any watermark. The window is
// then the whole source, which is taken again without a digest.
func (p position) bottomless() bool { return p.Low == nil && p.High != nil }

// comparableIDs is a distance at which PostgreSQL's transaction ids cannot have wrapped.
const comparableIDs = 1 << 30

func parsePosition(text string) (p position, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&p); err != nil {
		return p, err
	}
	p.Low, err = asParameter(p.Low)
	if err != nil {
		return p, err
	}
	p.High, err = asParameter(p.High)
	return p, err
}

// asParameter turns a number of JSON into an integer if it is one, so that no digit is lost.
func asParameter(bound any) (any, error) {
	number, ok := bound.(json.Number)
	if !ok {
		return bound, nil
	}
	if whole, err := number.Int64(); err == nil {
		return whole, nil
	}
	return number.Float64()
}

// changed returns the rows that the target may lack, and sets the checkpoint.
func (s *Source) changed(ctx context.Context, target *table.Table) (rows condition, err error) {
	if s.watermark == nil {
		return everyRow, nil
	}
	last, err := s.lastPosition(ctx, target)
	if err != nil {
		return rows, err
	}
	now, err := s.position(ctx, last)
	if err != nil {
		return rows, fmt.Errorf("the watermark: %w", err)
	}
	to, err := json.Marshal(now)
	if err != nil {
		return rows, fmt.Errorf("the watermark: %w", err)
	}
	s.checkpoint.To = string(to)
	s.standsStill = now.Low == last.Low && now.High == last.High && now.Digest == last.Digest &&
		reflect.DeepEqual(now.Below, last.Below)
	switch s.checkpoint.From {
	case "":
		return everyRow, nil
	case s.checkpoint.To:
		return noRow, nil
	}
	refilled, err := s.wasRefilled(ctx, last, now)
	if err != nil || refilled {
		return everyRow, err
	}
	return s.since(ctx, last, now)
}

// lastPosition starts the checkpoint at the target's position, and returns that.
func (s *Source) lastPosition(ctx context.Context, target *table.Table) (last position, err error) {
	c := new(table.Checkpoint)
	s.checkpoint = c
	c.Name, err = s.checkpointName(ctx)
	if err != nil || target == nil {
		return last, err
	}
	c.From, err = target.Checkpoint(ctx, c.Name)
	if err != nil || c.From == "" {
		return last, err
	}
	last, err = parsePosition(c.From)
	if err != nil {
		return last, fmt.Errorf("the checkpoint %q is not a watermark's: %w", c.Name, err)
	}
	return last, nil
}

// position returns where the snapshot stands.
func (s *Source) position(ctx context.Context, last position) (p position, err error) {
	p.Low, p.High, err = s.db.bounds(ctx, s.from, s.watermark, s.options.Lookback)
	if err != nil {
		return p, err
	}
	if p.Low == nil && p.High != nil {
		p.Low = last.Low // no row was to come below it then, so none is now
	}
	p.Transaction, err = s.db.oldestOpen(ctx)
	if err != nil || p.bottomless() {
		return p, err
	}
	if s.options.DeleteMissing && p.Low != nil {
		p.Below, err = s.countBelow(ctx, p.Low)
		if err != nil {
			return p, err
		}
	}
	p.Digest, err = s.digest(ctx, p)
	return p, err
}

// checkpointName differs for each database and source, whose positions say
// nothing of one another. It differs for a new set of columns too, since adding
// one changes every row and no watermark.
func (s *Source) checkpointName(ctx context.Context) (string, error) {
	identity, err := s.db.identity(ctx)
	parts := []string{identity, s.options.Name, s.from, s.watermark.name, s.schema.Fingerprint()}
	hash := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("sql-%x", hash[:12]), err
}

// since returns the rows that changed between two positions.
func (s *Source) since(ctx context.Context, last, now position) (condition, error) {
	watermark := s.watermark.name
	rows := everyRow
	if !last.bottomless() {
		digest, err := s.digest(ctx, last)
		if err != nil {
			return noRow, err
		}
		switch sameWindow := digest == last.Digest; {
		case last.High == nil && sameWindow:
			return everyRow.and("NOT " + isNull(watermark)), nil
		case last.High == nil:
			return everyRow, nil
		case sameWindow:
			return s.compare(everyRow, watermark, ">", last.High), nil
		}
		rows = s.compare(everyRow, watermark, ">=", last.Low, isNull(watermark))
	}
	passed := now.Transaction - last.Transaction
	if last.Transaction > 0 && passed >= 0 && passed < comparableIDs {
		rows = s.compare(rows, watermark, ">", last.High, writtenSince(last.Transaction))
	}
	return rows, nil
}

// digest identifies the rows in a position's window, whatever their order.
func (s *Source) digest(ctx context.Context, p position) (string, error) {
	watermark := s.watermark.name
	window := s.compare(everyRow, watermark, ">=", p.Low, isNull(watermark))
	window = s.compare(window, watermark, "<=", p.High, isNull(watermark))
	columns := make([]string, len(s.fields))
	for i, f := range s.fields {
		columns[i] = fmt.Sprintf(s.db.syntax().portable, quote(f.name))
	}
	values, pointers := targets[sql.NullString](len(columns))
	var total uint64
	var row []byte
	query := s.selecting(strings.Join(columns, ", "), window)
	err := eachRow(ctx, s.conn, query, window.args, pointers, func() error {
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
