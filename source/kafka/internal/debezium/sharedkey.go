package debezium

import (
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/jsonlite"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/source/kafka/internal/connect"
)

// With a DEFERRABLE key, two rows can share a key within a transaction. Adding 1 to
// every key creates row 2 from row 1, and then deletes the old row 2, which would
// take the new one with it. That shows as a change to a row that the transaction
// has just created, whose old values are not the ones it was created with.

var errSharedKey = unsafe("two rows had one key at once: make the source table's key NOT DEFERRABLE, " +
	"and take a new snapshot into a new table")

// createdBytes bounds the rows that are remembered.
const createdBytes = 1 << 20

// createdRows remembers the rows that PostgreSQL's recent transactions created.
type createdRows struct {
	byKey map[uint64]createdRow // by a hash of the message key
	text  []byte
}

type createdRow struct {
	transaction, lsn int64
	columns          *connect.Columns
	start, end       int // in text
}

// check returns errSharedKey if an event is for another row than the one that has its key.
func (c *createdRows) check(e *event, state *State) error {
	transaction, lsn := e.sourceNumber("txId"), e.sourceNumber("lsn")
	if len(e.record.Key) == 0 || transaction == 0 {
		return nil
	}
	key := xxhash.Sum64(e.record.Key)
	if e.op == "c" {
		c.remember(key, createdRow{transaction: transaction, lsn: lsn, columns: e.columns}, e.after)
		return nil
	}
	row, found := c.byKey[key]
	if !found {
		return nil
	}
	delete(c.byKey, key)
	// A lower lsn is a repeat, and other columns may come of a rewritten table.
	follows := row.transaction == transaction && row.lsn < lsn && row.columns == e.columns
	// Without a schema, a default that stands in for an old value looks real.
	comparable := isObject(e.before) && (len(e.columns.Fields) > 0 || state.WholeRows)
	if !follows || !comparable {
		return nil
	}
	created, err := jsonlite.Parse(textual.View(c.text[row.start:row.end]))
	if err != nil {
		return err
	}
	for name, old := range e.before.Object {
		if value := created.Lookup(name); value != nil && differs(old, value, e.columns.Column(name).Schema) {
			return errSharedKey
		}
	}
	if e.op == "u" {
		row.lsn = lsn
		c.remember(key, row, e.after)
	}
	return nil
}

func (c *createdRows) remember(key uint64, row createdRow, values *jsonlite.Value) {
	if c.byKey == nil {
		c.byKey = map[uint64]createdRow{}
	}
	if len(c.text) > createdBytes {
		clear(c.byKey)
		c.text = c.text[:0]
	}
	row.start = len(c.text)
	c.text = append(c.text, values.JSON()...)
	row.end = len(c.text)
	c.byKey[key] = row
}

// madeUpValues are what Debezium sends for a required column that the log left out.
var madeUpValues = []string{"null", "0", "0.0", "false", `""`, `"0"`, `"AA=="`, "[]", "{}", `"{}"`}

// differs reports whether an old value is surely not the created one.
func differs(old, created *jsonlite.Value, schema *connect.Schema) bool {
	text := old.JSON()
	switch {
	case text == created.JSON(), slices.Contains(madeUpValues, text):
		return false
	case old.Kind() == jsonlite.Object: // a decimal or a shape, which has its own zero
		return false
	case schema == nil || schema.Optional && schema.Default == nil:
		return true
	case text == string(schema.Default):
		return false
	}
	// A named type has a zero of its own too, such as "1970-01-01T00:00:00Z" or "0.00".
	return schema.Name == "" && strings.Trim(text, `"0.`) != ""
}
