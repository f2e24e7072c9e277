package mirror

import (
	"context"
	"errors"
	"io/fs"
	"maps"

	"github.com/weirlake/weir/internal/fanout"
	"github.com/weirlake/weir/internal/fileview"
)

// manifests returns the manifests of the table after a change.
func (m *Mirror) manifests(
	ctx context.Context, w *snapshotWriter, c *columns, previous *Metadata, change *Change,
) ([]manifest, error) {
	// Bounds go by field id. Where another engine has changed the columns, an id may
	// now stand for another column or type, so the old entries cannot be kept.
	knownIDs := previous != nil && (change.Before != "" || w.schema.ID == previous.CurrentSchemaID)
	if knownIDs {
		manifests, err := m.follow(ctx, w, c, previous, change)
		if !isLost(err) {
			return manifests, err
		}
	}
	changes, err := m.compare(ctx, c, nil, change.After)
	if err != nil {
		return nil, err
	}
	return w.edit(ctx, nil, changes)
}

// isLost reports that a file is missing or damaged. The mirror holds nothing
// that the table cannot give again, so it is then built anew.
func isLost(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) }

// follow edits the manifests of the previous version.
func (m *Mirror) follow(
	ctx context.Context, w *snapshotWriter, c *columns, previous *Metadata, change *Change,
) ([]manifest, error) {
	old, err := m.manifestsOf(ctx, previous)
	if err != nil {
		return nil, err
	}
	if change.Before == "" {
		changes, err := m.compare(ctx, c, old, change.After)
		if err != nil {
			return nil, err
		}
		return w.edit(ctx, old, changes)
	}
	changes := edits{}
	for _, group := range change.Removed {
		changes[groupKey(group)] = nil
	}
	m.addFiles(changes, c, change.Written)
	return w.edit(ctx, old, changes)
}

func (m *Mirror) manifestsOf(ctx context.Context, metadata *Metadata) ([]manifest, error) {
	return readManifestList(ctx, m.Store, manifestName(metadata.Snapshots[0].ManifestList))
}

func (m *Mirror) addFiles(changes edits, c *columns, written []fileview.Written) {
	for _, w := range written {
		file := c.describe(w, w.File.Absolute(m.Store))
		changes[groupKey(w.File.Group())] = &file
	}
}

// compare returns the edits that turn the manifests into the table's live files.
func (m *Mirror) compare(ctx context.Context, c *columns, manifests []manifest, table Table) (edits, error) {
	shown, err := m.allEntries(ctx, manifests)
	if err != nil {
		return nil, err
	}
	live, err := table.Files(ctx)
	if err != nil {
		return nil, err
	}
	var missing []fileview.File
	for _, f := range live {
		key := groupKey(f.Group())
		if shown[key].File.Path != f.Absolute(m.Store) {
			missing = append(missing, f)
		}
		delete(shown, key)
	}
	changes := edits{}
	for key := range shown {
		changes[key] = nil
	}
	written, err := fanout.Map(missing, func(f fileview.File) (fileview.Written, error) {
		return m.describe(ctx, f, c)
	})
	m.addFiles(changes, c, written)
	return changes, err
}

func (m *Mirror) allEntries(ctx context.Context, manifests []manifest) (map[string]entry, error) {
	parts, err := fanout.Map(manifests, func(one manifest) (map[string]entry, error) {
		return readEntries(ctx, m.Store, one)
	})
	all := map[string]entry{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return all, err
}

// damaged reports whether a version has lost one of its manifests.
func (m *Mirror) damaged(ctx context.Context, metadata *Metadata) bool {
	manifests, err := m.manifestsOf(ctx, metadata)
	if err == nil {
		_, err = m.allEntries(ctx, manifests)
	}
	return isLost(err)
}
