package write

import (
	"context"

	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/predicate"
	"github.com/weirlake/weir/write/internal/locate"
)

// DropMatches takes the place of Locate for an input without rows. It deletes the
// stored rows that match a predicate, in slices without logs. The caller closes the result.
func (in *Input) DropMatches(
	ctx context.Context, slices []fileview.Slice, where *predicate.Predicate,
) (_ *Located, err error) {
	l := in.newLocated(ctx)
	matches := locate.Matches{
		Env: in.env, Table: in.request.Layout.table, Opener: l.opener, Scratch: l.scratch, Where: where,
	}
	l.verdicts, l.Counts.Deleted, err = matches.Drop(ctx, slices)
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}
