package mirror

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirlake/weir/internal/engine"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/timeline"
)

// queryTime is the least time for which a manifest outlives its snapshot.
const queryTime = 15 * time.Minute

// catalogTimeout keeps a catalog that does not answer from holding the table's lock.
const catalogTimeout = time.Minute

// Follower keeps the mirror and the catalog entry of one open table up to date,
// whenever the table's settings ask for them. It is safe for concurrent use.
type Follower struct {
	// Engine is set before the first use, since it is made with its followers.
	Engine *engine.Table
	Store  store.Store

	mu         sync.Mutex
	catalog    Catalog
	catalogURL string
}

// Check refuses settings under which the mirror of the table in s cannot be kept.
func Check(ctx context.Context, s store.Store, p *props.Properties) error {
	if !p.Iceberg() {
		return nil
	}
	if strings.HasPrefix(Location(s), "azblob:") {
		return fmt.Errorf("%w: an Iceberg mirror on Azure needs the account's own host, ACCOUNT.blob.DOMAIN, "+
			"to name its files for other engines", props.ErrUnsupported)
	}
	if p.Catalog() == "" {
		return nil
	}
	_, err := NewCatalog(ctx, p.Catalog())
	return err
}

// Follow publishes a commit or a restore.
func (f *Follower) Follow(ctx context.Context, s *engine.Snapshot, delta fileview.Delta) error {
	if !s.Properties().Iceberg() {
		return nil
	}
	if delta.Action == timeline.Restore { // which no longer holds the lock
		return f.CatchUp(ctx)
	}
	after, err := tableOf(s)
	if err != nil {
		return err
	}
	change := &Change{Before: delta.Before, After: after, Written: delta.Written}
	for _, file := range delta.Replaced {
		change.Removed = append(change.Removed, file.Group())
	}
	return f.publish(ctx, f.mirror(), s.Properties(), change)
}

// Release brings the mirror up to date, so that it needs no file that a clean would delete.
func (f *Follower) Release(ctx context.Context, s *engine.Snapshot, _ string) (string, error) {
	if !s.Properties().Iceberg() {
		return "", nil
	}
	err := f.CatchUp(ctx)
	if err != nil && !errors.Is(err, ErrForeignWrite) {
		return "", fmt.Errorf("cleaning waits for the mirror: %w", err)
	}
	return "", f.mirror().Sweep(ctx, max(queryTime, s.Properties().Retention().Age))
}

// CatchUp brings the mirror, if there is one, up to date outside a commit.
func (f *Follower) CatchUp(ctx context.Context) error { return f.catchUp(ctx, f.mirror(), nil) }

// Sync checks the whole mirror and brings it up to date. It reports another
// engine's write for the last time.
func (f *Follower) Sync(ctx context.Context) error {
	m := f.mirror()
	m.Thorough = true
	return f.catchUp(ctx, m, errNoMirror)
}

var errNoMirror = errors.New("the table has no Iceberg mirror: switch it on with `weir iceberg`, or with Alter")

// catchUp returns ifOff for a table without a mirror. It holds the lock, as a commit
// does. Otherwise it could point the hint back from a commit that has just returned,
// or build a mirror that has just been switched off.
func (f *Follower) catchUp(ctx context.Context, m *Mirror, ifOff error) error {
	return f.Engine.Locked(ctx, func(s *engine.Snapshot) error {
		if !s.Properties().Iceberg() {
			return ifOff
		}
		// Another engine may have made the table merge-on-read.
		if err := s.Properties().CheckType(); err != nil {
			return err
		}
		return f.publish(ctx, m, s.Properties(), nil)
	})
}

// Remove deletes the mirror. Once nothing keeps it up to date, it would show old rows.
func (f *Follower) Remove(ctx context.Context) error { return f.mirror().Remove(ctx) }

// publish moves the mirror and the catalog's entry. After an ErrForeignWrite both are up to date.
func (f *Follower) publish(ctx context.Context, m *Mirror, p *props.Properties, change *Change) error {
	published, err := m.Publish(ctx, change)
	if err != nil {
		return fmt.Errorf("the Iceberg mirror is behind: %w", err)
	}
	if p.Catalog() == "" {
		return published.Foreign
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	catalog, err := f.catalogAt(ctx, p.Catalog())
	if err == nil {
		err = catalog.Move(ctx, published)
	}
	if err != nil {
		return fmt.Errorf("the catalog's entry is behind: %w", err)
	}
	return published.Foreign
}

// catalogAt keeps its client, and so its connections and its token.
func (f *Follower) catalogAt(ctx context.Context, url string) (Catalog, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if url != f.catalogURL {
		catalog, err := NewCatalog(ctx, url)
		if err != nil {
			return nil, err
		}
		f.catalog = catalog
		f.catalogURL = url
	}
	return f.catalog, nil
}

func (f *Follower) mirror() *Mirror {
	current := func(ctx context.Context) (Table, error) {
		s, err := f.Engine.Snapshot(ctx)
		if err != nil {
			return Table{}, err
		}
		return tableOf(s)
	}
	describe := func(ctx context.Context, file fileview.File, c *columns) (fileview.Written, error) {
		return readFooter(ctx, f.Store, file, c)
	}
	return &Mirror{Store: f.Store, Current: current, describe: describe, Now: time.Now}
}

func tableOf(s *engine.Snapshot) (Table, error) {
	columns, err := schema.FromCommits(s.Schema(), s.OwnSchema())
	if err != nil {
		return Table{}, err
	}
	fields := columns.WithIDs().Fields()
	metaColumns := len(fields) - columns.Arrow().NumFields()
	return Table{
		State:       s.Version(),
		Schema:      arrow.NewSchema(fields[metaColumns:], nil),
		MetaColumns: fields[:metaColumns],
		Files:       func(ctx context.Context) ([]fileview.File, error) { return s.Files(ctx, nil) },
	}, nil
}
