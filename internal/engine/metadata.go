package engine

import (
	"context"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/metatable"
	"github.com/weirlake/weir/timeline"
)

// metadataParticipant takes part in every table. It does nothing in one without a metadata table.
type metadataParticipant struct{ *metatable.Keeper }

func (m metadataParticipant) Prepare(ctx context.Context, t *timeline.Timeline, delta fileview.Delta) (Part, error) {
	change, err := m.Keeper.Prepare(ctx, t, delta)
	if err != nil {
		return nil, err
	}
	return change, nil
}

// CheckMetadataTable fails if the table has a metadata table that differs from its files.
func (s *Snapshot) CheckMetadataTable(ctx context.Context) error {
	live, err := s.Slices(ctx, nil)
	if err != nil {
		return err
	}
	return s.table.metadata.Check(ctx, s.timeline, live)
}
