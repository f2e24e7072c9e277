package mirror

import (
	"context"
	"errors"
	"testing"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/internal/storetest"
)

type impatientCatalog struct{}

func (impatientCatalog) Move(ctx context.Context, _ *Published) error {
	if _, bounded := ctx.Deadline(); !bounded {
		return errors.New("a catalog that never answered would hold the table's lock for ever")
	}
	return nil
}

func TestACallToTheCatalogHasADeadline(t *testing.T) {
	const url = "glue://?table=lake.rides"
	p := props.New("rides", 0, []string{"id"}, nil, nil)
	p.SetIceberg(true, url)
	follower := &Follower{catalog: impatientCatalog{}, catalogURL: url}
	storetest.Must(t, follower.publish(t.Context(), newModel(t).mirror(), p, nil))
}
