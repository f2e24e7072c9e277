// Package mirror publishes a table's base files as an Iceberg table too.
//
// The mirror has its own commit point: the next metadata file, created only if
// absent. A writer reads the newest one first, and then looks at the table, so
// what it publishes is never older than what it replaces.
package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/store"
)

// ErrForeignWrite reports that another engine has written to the mirror.
var ErrForeignWrite = errors.New("another engine wrote to the Iceberg mirror, and that change is not in the table: " +
	"send such rows through Weir; `weir iceberg` reports this for the last time")

// maxRaces bounds the races for the next metadata file that one call may lose.
const maxRaces = 10

// Table is the state of a table that the mirror should show.
type Table struct {
	// State changes whenever the files or the schema do.
	State string
	// Schema and MetaColumns have an id on each field.
	Schema      *arrow.Schema
	MetaColumns []arrow.Field
	// Files returns the live base files.
	Files func(context.Context) ([]fileview.File, error)
}

// Change is a commit, which saves a mirror that shows Before from comparing all files.
type Change struct {
	Before  string
	After   Table
	Written []fileview.Written
	Removed []fileview.Group
}

// Mirror is the Iceberg table of the Hudi table in Store.
type Mirror struct {
	Store store.Store
	// Current reads the table as it is now.
	Current func(context.Context) (Table, error)
	// describe reads the row count and the column statistics of a base file.
	describe func(context.Context, fileview.File, *columns) (fileview.Written, error)
	Now      func() time.Time
	// Thorough also checks the manifests of a mirror that is up to date, and takes
	// note of what other engines have written, so that it is not reported again.
	Thorough bool
}

// Published is a version of the mirror.
type Published struct {
	// File is the absolute path of the metadata file.
	File     string
	Metadata *Metadata
	// Foreign is an ErrForeignWrite, or nil. The version is right all the same.
	Foreign error
}

// Publish brings the mirror up to date. The change, which may be nil, is the
// caller's own commit.
func (m *Mirror) Publish(ctx context.Context, change *Change) (*Published, error) {
	for races := 1; ; races++ {
		published, err := m.try(ctx, change)
		if !errors.Is(err, fs.ErrExist) || races == maxRaces {
			return published, err
		}
	}
}

// base is the mirror as a writer finds it.
type base struct {
	listing
	// metadata is the newest that Weir wrote for this location, or nil.
	metadata *Metadata
	// intact says that no other metadata file has followed it.
	intact bool
}

func (b base) summary(key string) string {
	if b.metadata == nil {
		return ""
	}
	return b.metadata.Snapshots[0].Summary[key]
}

func (m *Mirror) readBase(ctx context.Context) (base, error) {
	l, err := list(ctx, m.Store)
	if err != nil {
		return base{}, err
	}
	for _, version := range slices.Backward(l.versions) {
		data, err := m.Store.Get(ctx, metadataFile(version))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return base{}, err
		}
		// Paths are absolute, so the mirror of a table that has moved starts anew.
		if own := ownMetadata(data, version); own != nil && own.Location == Location(m.Store) {
			return base{listing: l, metadata: own, intact: version == l.newest()}, nil
		}
	}
	return base{listing: l}, nil
}

func (m *Mirror) try(ctx context.Context, change *Change) (*Published, error) {
	b, err := m.readBase(ctx)
	if err != nil {
		return nil, err
	}
	if change == nil || change.Before == "" || change.Before != b.summary(stateKey) {
		// The mirror is behind or ahead, and only the table can say what is right.
		current, err := m.Current(ctx)
		if err != nil {
			return nil, err
		}
		change = &Change{After: current}
	}
	accepted := b.summary(acceptedKey)
	if m.Thorough {
		accepted = b.foreignDigest()
	}
	version, metadata := b.newest(), b.metadata
	upToDate := b.intact && b.summary(stateKey) == change.After.State && b.summary(acceptedKey) == accepted
	if !upToDate || m.Thorough && m.damaged(ctx, metadata) {
		version++
		metadata, err = m.write(ctx, version, b.metadata, change, accepted)
		if err != nil {
			return nil, err
		}
	}
	published := &Published{File: absolute(m.Store, metadataFile(version)), Metadata: metadata}
	if len(b.foreign) > 0 && b.foreignDigest() != b.summary(acceptedKey) {
		published.Foreign = ErrForeignWrite
	}
	// A clean must be able to make room on a full disk, so nothing is written without need.
	if version == b.newest() && m.hinted(ctx, version) {
		return published, nil
	}
	return published, m.hint(ctx, version)
}

// write stores a new version.
func (m *Mirror) write(
	ctx context.Context, version int, previous *Metadata, change *Change, accepted string,
) (*Metadata, error) {
	c, err := columnsOf(change.After.Schema, change.After.MetaColumns)
	if err != nil {
		return nil, err
	}
	if previous != nil { // a restore brings back an older schema, but its ids stay used
		c.lastID = max(c.lastID, previous.LastColumnID)
	}
	w := &snapshotWriter{
		store:    m.Store,
		version:  version,
		schema:   nextSchema(previous, c),
		snapshot: newSnapshot(previous, m.Now()),
		files:    map[string][]byte{},
	}
	manifests, err := m.manifests(ctx, w, c, previous, change)
	if err != nil {
		return nil, err
	}
	if err := w.finish(ctx, manifests); err != nil {
		return nil, err
	}
	w.snapshot.Summary[stateKey] = change.After.State
	if accepted != "" {
		w.snapshot.Summary[acceptedKey] = accepted
	}
	metadata, err := newMetadata(Location(m.Store), c, w.schema, w.snapshot)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(metadata)
	if err != nil {
		return nil, err
	}
	return metadata, m.Store.PutNew(ctx, metadataFile(version), data)
}

func (m *Mirror) hinted(ctx context.Context, version int) bool {
	text, err := m.Store.Get(ctx, hintFile)
	return err == nil && string(text) == strconv.Itoa(version)
}

// hint points readers without a catalog at a version. The file cannot be swapped
// atomically, so a writer that was overtaken sets it right again.
func (m *Mirror) hint(ctx context.Context, version int) error {
	for {
		// DuckDB and pyiceberg fail on a line end.
		if err := m.Store.Put(ctx, hintFile, []byte(strconv.Itoa(version))); err != nil {
			return err
		}
		l, err := list(ctx, m.Store)
		if err != nil || l.newest() <= version {
			return err
		}
		version = l.newest()
	}
}
