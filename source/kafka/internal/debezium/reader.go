// Package debezium rewrites Debezium's change events as JSON rows to upsert.
//
// It decides which of two changes wins (position.go), keeps the large values that
// an event leaves out (placeholder.go), and refuses events from which the
// database's rows cannot be told (guards.go and sharedkey.go).
package debezium

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"github.com/parquet-go/jsonlite"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/names"
	"github.com/weirlake/weir/source/kafka/internal/connect"
	"github.com/weirlake/weir/table"
)

// DeleteColumn is true in a row that deletes its key.
const DeleteColumn = "_hoodie_is_deleted"

// ErrTruncate is what Read returns for a truncate.
var ErrTruncate = errors.New("the source table was truncated")

// Settings describe the topic and the table.
type Settings struct {
	// Columns are the table's.
	Columns *names.Index
	// StoredNames has the name under which the table stores each of them, or will.
	StoredNames map[string]string
	// Key names the columns that hold the table's key. It is empty until a message gives one.
	Key []string
	// Ordered means that rows need PositionColumn.
	Ordered bool

	Partitions int
	Registry   *connect.Registry
	// Placeholder is the connector's unavailable.value.placeholder, if it has one.
	Placeholder string
	// TrustDefaults and TrustNullArrays turn off the guards of those names.
	TrustDefaults, TrustNullArrays bool
}

// Change is what an event does to the table. It is valid until the next Read.
type Change struct {
	// Row is nil if the event changes none.
	Row []byte
	// Columns are those that the event declares.
	Columns *connect.Columns
	// State is that of the partition after the event.
	State State
}

// Reader reads the events of one consumer. It is not safe for concurrent use.
type Reader struct {
	settings     Settings
	keys, values connect.Decoder
	placeholder  *placeholder
	created      createdRows
	key          *names.Index    // of settings.Key
	inKey        map[string]bool // by the name in events

	checkedFrame []byte // of an Avro message key that suits the table

	row  []byte
	kept []string
}

// NewReader returns a reader, or what is wrong with the settings.
func NewReader(settings Settings) (*Reader, error) {
	placeholder, err := newPlaceholder(settings.Placeholder)
	if err != nil {
		return nil, err
	}
	undeclared := connect.Undeclared(settings.Columns)
	return &Reader{
		settings: settings,
		keys:     connect.Decoder{Registry: settings.Registry, Undeclared: undeclared},
		values: connect.Decoder{
			Registry: settings.Registry, Undeclared: undeclared, RowField: "after",
			Wanted: usedMembers,
		},
		placeholder: placeholder,
		key:         names.Given(settings.Key),
		inKey:       map[string]bool{},
	}, nil
}

// usedMembers are all that this package reads of an event.
var usedMembers = []string{
	"op", "before", "after", "source.connector", "source.snapshot", "source.ts_ms",
	"source.lsn", "source.sequence", "source.txId", "source.file", "source.pos", "source.gtid",
	"source.scn", "source.commit_scn", "source.commit_lsn",
}

// event is a change event of one row.
type event struct {
	record                *kgo.Record
	op                    string
	before, after, source *jsonlite.Value
	columns               *connect.Columns
}

func (e *event) sourceText(name string) string { return connect.Text(connect.Member(e.source, name)) }

func (e *event) sourceNumber(name string) int64 {
	text := e.sourceText(name)
	if text == "" {
		return 0
	}
	number, _ := strconv.ParseInt(text, 10, 64) // what is no number counts as missing
	return number
}

// changedKey reports whether the event is the second half of an update of the key.
func (e *event) changedKey() bool {
	return slices.ContainsFunc(e.record.Headers, func(h kgo.RecordHeader) bool { return h.Key == "__debezium.oldkey" })
}

// Read returns the change of a message, given the state of its partition. With an
// error, the change's State is the one to keep.
func (r *Reader) Read(ctx context.Context, record *kgo.Record, state State) (Change, error) {
	change := Change{State: state}
	if state.SharedKey {
		return change, errSharedKey
	}
	err := r.read(ctx, record, &change)
	if err != nil {
		state.SharedKey = errors.Is(err, errSharedKey)
		return Change{State: state}, err
	}
	return change, nil
}

func (r *Reader) read(ctx context.Context, record *kgo.Record, change *Change) error {
	if record.Value == nil {
		return r.tombstone(ctx, record, change)
	}
	message, err := r.values.Decode(ctx, record.Value)
	if err != nil {
		return err
	}
	if message.Payload == nil { // how older converters write a tombstone
		return r.tombstone(ctx, record, change)
	}
	e := &event{
		record:  record,
		op:      connect.Text(message.Payload.Lookup("op")),
		before:  message.Payload.Lookup("before"),
		after:   message.Payload.Lookup("after"),
		source:  message.Payload.Lookup("source"),
		columns: message.Columns,
	}
	switch e.op {
	case "c", "u", "r", "d":
		return r.rowEvent(ctx, e, change)
	case "t":
		return ErrTruncate
	case "m": // a message in PostgreSQL's log
		return nil
	}
	return fmt.Errorf("not a Debezium change event: its op is %.40q", e.op)
}

func (r *Reader) rowEvent(ctx context.Context, e *event, change *Change) error {
	own, err := logPosition(e.source)
	if err != nil {
		return err
	}
	if e.op != "d" && !isObject(e.after) {
		return errors.New("the event's after is not an object")
	}
	if err := r.guard(ctx, e, &change.State); err != nil {
		return err
	}
	isNew := change.State.noteTime(e.sourceNumber("ts_ms"), e.sourceText("gtid"))
	r.beginRow(change.State.place(own, isNew, e.op == "r"))
	change.Columns = e.columns
	change.State.Deleted = 0
	if e.op != "d" {
		return r.upsert(e, change)
	}
	change.State.Deleted = xxhash.Sum64(e.record.Key)
	if !isObject(e.before) {
		return r.deleteByMessageKey(ctx, e.record, change)
	}
	return r.delete(e.before, change)
}

func isObject(value *jsonlite.Value) bool { return value != nil && value.Kind() == jsonlite.Object }

// tombstone deletes too, unless it follows its delete, which compaction may have removed.
func (r *Reader) tombstone(ctx context.Context, record *kgo.Record, change *Change) error {
	if len(record.Key) == 0 || xxhash.Sum64(record.Key) == change.State.Deleted {
		return nil
	}
	if err := r.checkMessageKey(ctx, record); err != nil {
		return err
	}
	r.beginRow(change.State.place("", false, false))
	return r.deleteByMessageKey(ctx, record, change)
}

func (r *Reader) deleteByMessageKey(ctx context.Context, record *kgo.Record, change *Change) error {
	key, err := r.keys.Decode(ctx, record.Key)
	if err != nil {
		return fmt.Errorf("the key of a delete: %w", err)
	}
	if key.Payload == nil {
		return errors.New("the key of a delete is null")
	}
	change.Columns = key.Columns
	return r.delete(key.Payload, change)
}

func (r *Reader) beginRow(position string) {
	r.row = append(r.row[:0], '{')
	if r.settings.Ordered {
		r.row = jsonlite.AppendQuote(connect.AppendName(r.row, PositionColumn), position)
	}
}

// delete takes only the key from a row, since its other columns may be made up.
func (r *Reader) delete(old *jsonlite.Value, change *Change) (err error) {
	for name, value := range old.Object {
		if !r.isKey(name) {
			continue
		}
		r.row, err = change.Columns.Column(name).AppendMember(r.row, name, value)
		if err != nil {
			return err
		}
	}
	r.row = append(connect.AppendName(r.row, DeleteColumn), "true}"...)
	change.Row = r.row
	return nil
}

func (r *Reader) upsert(e *event, change *Change) (err error) {
	r.kept = r.kept[:0]
	for name, value := range e.after.Object {
		if r.placeholder.is(value) {
			r.kept = append(r.kept, r.columnName(name))
			continue
		}
		r.row, err = e.columns.Column(name).AppendMember(r.row, name, value)
		if err != nil {
			return err
		}
	}
	if len(r.kept) > 0 && e.changedKey() {
		return fmt.Errorf("the row's key changed, and the event lacks the value of %q: "+
			"set REPLICA IDENTITY FULL on the source table", r.kept[0])
	}
	r.row = append(AppendKept(r.row, r.kept), '}')
	change.Row = r.row
	return nil
}

// AppendKept adds the columns whose stored values stay to the JSON row that dst ends in.
func AppendKept(dst []byte, columns []string) []byte {
	if len(columns) == 0 {
		return dst
	}
	dst = connect.AppendName(dst, table.KeepColumn)
	return jsonlite.AppendArray(dst, slices.Values(columns), jsonlite.AppendQuote)
}

// columnName returns what the table calls a field of an event.
func (r *Reader) columnName(name string) string {
	if column, ok := r.settings.Columns.Find(name); ok {
		return r.settings.StoredNames[column.Name]
	}
	return name
}
