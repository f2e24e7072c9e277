// Package upkeep holds what cleaning, rollback and savepoints have in common.
// Each of them, in a package below this one, plans a change and hands it back
// to be completed.
package upkeep

import (
	"context"
	"slices"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/timeline"
)

// Table is the table that upkeep acts on.
type Table struct {
	Journal *timeline.Journal
	Lister  fileview.Lister
	View    *fileview.View
	// Complete ends a decision that changes the table's files. now is the timeline
	// that d follows, and body is what the completed instant will hold.
	Complete func(
		ctx context.Context, now *timeline.Timeline, d *timeline.Decision, delta fileview.Delta, body timeline.Body,
	) error
}

// Stored returns the data files in some partitions, nil being all, whether committed or not.
func (t Table) Stored(ctx context.Context, partitions []string) ([]fileview.File, error) {
	listing, err := t.Lister.List(ctx, partitions)
	if partitions == nil {
		return listing.Files, err
	}
	// A partition that a commit or a marker names is one, even if its partition file is lost.
	files := append(listing.Files, listing.Outside...)
	slices.SortFunc(files, fileview.Compare)
	return files, err
}

// Delete removes files from storage.
func (t Table) Delete(ctx context.Context, files []fileview.File) error {
	return t.Journal.Store().Delete(ctx, fileview.Paths(files)...)
}
