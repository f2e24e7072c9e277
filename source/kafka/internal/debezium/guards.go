package debezium

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/jsonlite"

	"github.com/weirlake/weir/source/kafka/internal/connect"
)

var (
	// ErrUnsafe means that the database or the connector is set up so that events
	// may not tell the truth. Setting a message aside would not mend that.
	ErrUnsafe = errors.New("the events cannot be applied safely")
	// ErrMaybeDefault is an ErrUnsafe that Settings.TrustDefaults overrides.
	ErrMaybeDefault = unsafe("a null may have been replaced by its column's default")
	// ErrMaybeUnchanged is an ErrUnsafe that Settings.TrustNullArrays overrides.
	ErrMaybeUnchanged = unsafe("a null may stand for a large array or shape that did not change")
)

func unsafe(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnsafe, fmt.Sprintf(format, args...))
}

// guard refuses an event that may differ from the database, and notes in the state
// what the event shows of the connector's settings.
func (r *Reader) guard(ctx context.Context, e *event, state *State) error {
	if err := r.checkMessageKey(ctx, e.record); err != nil {
		return err
	}
	if err := r.checkKeyUnchanged(e); err != nil {
		return err
	}
	if e.op == "u" {
		state.WholeRows = isObject(e.before)
	}
	if err := r.checkDefaults(e, state); err != nil {
		return err
	}
	if e.sourceText("connector") != "postgresql" {
		return nil
	}
	if err := r.checkNullArrays(e, state); err != nil {
		return err
	}
	return r.created.check(e, state)
}

// checkDefaults guards against converters that write a column's default for its
// null, as they do unless told not to.
//
// An event from the log shows which kind wrote it: source.snapshot is null there,
// and has the default "false". A snapshot's row shows it only by another null.
func (r *Reader) checkDefaults(e *event, state *State) error {
	if flag := connect.Member(e.source, "snapshot"); flag != nil && e.op != "r" {
		state.KeepsNulls = connect.IsNull(flag)
	}
	if state.KeepsNulls || r.settings.TrustDefaults || e.op == "d" {
		return nil
	}
	doubtful := ""
	for name, value := range e.after.Object {
		schema := e.columns.Column(name).Schema
		switch {
		case schema == nil || !schema.Optional || schema.Default == nil:
		case connect.IsNull(value):
			state.KeepsNulls = true
			return nil
		case value.JSON() == string(schema.Default):
			doubtful = name
		}
	}
	if doubtful == "" {
		return nil
	}
	return fmt.Errorf("column %q: %w: set value.converter.replace.null.with.default=false on the connector "+
		"(for Avro, value.converter.ignore.default.for.nullables=true)", doubtful, ErrMaybeDefault)
}

// checkNullArrays guards against PostgreSQL's updates, which leave out the large
// values that did not change. For shapes and most types of array Debezium then sends null.
func (r *Reader) checkNullArrays(e *event, state *State) error {
	isUpdate := e.op == "u" || e.op == "c" && e.changedKey()
	if !isUpdate || state.WholeRows || r.settings.TrustNullArrays {
		return nil
	}
	for name, value := range e.after.Object {
		if value.Kind() == jsonlite.Null && lacksPlaceholder(e.columns.Column(name)) {
			return fmt.Errorf("column %q: %w: set REPLICA IDENTITY FULL on the source table", name, ErrMaybeUnchanged)
		}
	}
	return nil
}

// placeholderItems are the literal types and names of the arrays that have a placeholder.
var placeholderItems = map[[2]string]bool{
	{"int32", ""}:                       true,
	{"int64", ""}:                       true,
	{"int32", "io.debezium.time.Date"}:  true,
	{"string", ""}:                      true,
	{"string", "io.debezium.data.Json"}: true,
	{"string", "io.debezium.data.Uuid"}: true,
}

// largeStructs name the structs that can outgrow a row. A struct cannot hold a placeholder.
var largeStructs = map[string]bool{
	"io.debezium.data.geometry.Geometry":  true,
	"io.debezium.data.geometry.Geography": true,
}

func lacksPlaceholder(column *connect.Column) bool {
	list, isList := column.Type.(*arrow.ListType)
	switch {
	case !isList:
		return column.Schema != nil && largeStructs[column.Schema.Name]
	case column.Schema == nil: // any number may be a smallint or a time
		return list.Elem().ID() != arrow.STRING && list.Elem().ID() != arrow.NULL
	}
	items := column.Schema.Items
	return !placeholderItems[[2]string{items.Type, items.Name}]
}
