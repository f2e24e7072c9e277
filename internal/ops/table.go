package ops

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/keys"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/write"
)

// Table holds what the operations on one open table share. Its owner sets the
// fields, and calls Observe or CreateLater before anything else. It is then
// safe for concurrent use.
type Table struct {
	Engine *engine.Table
	Writer *write.Writer
	Tracer trace.Tracer
	// Rand makes the ids of new files.
	Rand io.Reader
	// Now is the clock for generated keys. It may be nil.
	Now func() time.Time

	mu sync.Mutex
	// missing is the table to create, for as long as it does not exist.
	missing *State
	// schema is the one that was last seen or committed, and avro is its text.
	schema *schema.Schema
	avro   string
	// ownAvro is the last schema that Weir wrote, whose notes went into schema.
	ownAvro string
}

// State is a table at one moment.
type State struct {
	// Snapshot is nil if the table has yet to be created.
	Snapshot   *engine.Snapshot
	Properties *props.Properties
	Schema     *schema.Schema
}

// Define returns the state of a new table for rows of a schema. It fails if the
// properties do not suit them.
func Define(p *props.Properties, rows *arrow.Schema) (State, error) {
	columns, err := keys.TableSchema(p, without(rows, write.KeepColumn))
	if err != nil {
		return State{}, err
	}
	if err := write.CheckLayout(p, columns); err != nil {
		return State{}, err
	}
	return State{Properties: p, Schema: columns}, nil
}

// Checkpoint returns the position that is stored under a name, or "".
func (s State) Checkpoint(name string) string {
	if s.Snapshot == nil {
		return ""
	}
	position, _ := s.Snapshot.Checkpoint(name)
	return position
}

// files returns all live base files and logs.
func (s State) files(ctx context.Context) ([]fileview.File, error) {
	live, err := s.slices(ctx, nil)
	return fileview.AllFiles(live), err
}

// slices returns the live file groups of some partitions, nil being all of them.
func (s State) slices(ctx context.Context, partitions []string) ([]fileview.Slice, error) {
	if s.Snapshot == nil {
		return nil, nil
	}
	return s.Snapshot.Slices(ctx, partitions)
}

// frozen reports whether a pending plan has claimed a file group, which then takes no inserts.
func (s State) frozen(g fileview.Group) bool {
	return s.Snapshot != nil && (s.Snapshot.Clustering(g) || s.Snapshot.Compacting(g))
}

// CreateLater leaves it to the first write that has read good input to create
// the table, in a state that Define returned.
func (t *Table) CreateLater(defined State) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.missing = &defined
	t.schema, t.avro = defined.Schema, defined.Schema.Avro()
}

// create makes the table that CreateLater put off. If a rival was first, the
// attempt finds out whether that table will do.
func (t *Table) create(ctx context.Context, defined State) (*engine.Snapshot, error) {
	err := t.Engine.Create(ctx, defined.Properties, defined.Schema.Avro())
	if errors.Is(err, engine.ErrExists) {
		_, err = t.Engine.Snapshot(ctx)
	}
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.missing = nil
	return t.Engine.Last(), nil
}

// Current reads the table as it is now.
func (t *Table) Current(ctx context.Context) (State, error) {
	if missing := t.stillMissing(); missing != nil {
		return *missing, nil
	}
	snapshot, err := t.Engine.Snapshot(ctx)
	if err != nil {
		return State{}, err
	}
	return t.Observe(snapshot)
}

func (t *Table) stillMissing() *State {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.missing
}

// Observe returns the state of the latest snapshot, and remembers its schema.
func (t *Table) Observe(snapshot *engine.Snapshot) (State, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.schema == nil || t.avro != snapshot.Schema() || t.ownAvro != snapshot.OwnSchema() {
		parsed, err := schema.FromCommits(snapshot.Schema(), snapshot.OwnSchema())
		if err != nil {
			return State{}, err
		}
		t.schema, t.avro = parsed, snapshot.Schema()
		t.ownAvro = snapshot.OwnSchema()
	}
	return State{Snapshot: snapshot, Properties: snapshot.Properties(), Schema: t.schema}, nil
}

// remember notes the schema of this table's own commit.
func (t *Table) remember(committed *schema.Schema) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.schema, t.avro = committed, committed.Avro()
	t.ownAvro = t.avro
}

// Schema returns the table's columns as of its last use.
func (t *Table) Schema() *schema.Schema {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.schema
}

// Properties returns the table's settings as of its last use.
func (t *Table) Properties() *props.Properties {
	if missing := t.stillMissing(); missing != nil {
		return missing.Properties
	}
	return t.Engine.Last().Properties()
}

// seed makes the ids of an attempt's new files.
func (t *Table) seed() (uuid.UUID, error) {
	t.mu.Lock() // the caller's Rand need not be safe for concurrent use
	defer t.mu.Unlock()
	return uuid.NewRandomFromReader(t.Rand)
}
