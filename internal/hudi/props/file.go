package props

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/weirlake/weir/store"
)

// Dir holds everything of a table that is not data.
const Dir = ".hoodie"

const (
	file   = Dir + "/hoodie.properties"
	backup = file + ".backup"
)

// Load reads a table's settings, or returns fs.ErrNotExist. Java updates the
// file by way of a backup, so the main file is tried again after it: the update
// may have ended in between.
func Load(ctx context.Context, s store.Store) (*Properties, error) {
	failure := fs.ErrNotExist
	for _, name := range []string{file, backup, file} {
		data, err := s.Get(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		p, err := Parse(data)
		if err == nil || errors.Is(err, ErrUnsupported) {
			return p, err
		}
		failure = fmt.Errorf("%s: %w", name, err)
	}
	return nil, failure
}

// Create stores the settings of a new table, or returns fs.ErrExist.
func Create(ctx context.Context, s store.Store, p *Properties) error {
	data, err := p.Encode()
	if err != nil {
		return err
	}
	return s.PutNew(ctx, file, data)
}

// Replace stores changed settings; the caller holds the table's lock. The put
// is atomic, so it needs no backup, and one that Java left behind goes.
func Replace(ctx context.Context, s store.Store, p *Properties) error {
	data, err := p.Encode()
	if err != nil {
		return err
	}
	if err := s.Put(ctx, file, data); err != nil {
		return err
	}
	return s.Delete(ctx, backup)
}
