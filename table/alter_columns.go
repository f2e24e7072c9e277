package table

import (
	"context"
	"errors"
	"reflect"

	"github.com/weirlake/weir/internal/hudi/schema"
	"github.com/weirlake/weir/internal/ops"
)

func (a Alteration) changesColumns() bool { return len(a.Rename)+len(a.Drop)+len(a.Retype) > 0 }

func (t *Table) alterColumns(ctx context.Context, change Alteration) error {
	// Columns change in a commit and settings in a file, so both together could half succeed.
	columnsOnly := Alteration{Rename: change.Rename, Drop: change.Drop, Retype: change.Retype}
	if !reflect.DeepEqual(change, columnsOnly) {
		return errors.New("columns and settings cannot change at once: alter one, and then the other")
	}
	columns := schema.Alteration{Rename: change.Rename, Drop: change.Drop, Retype: change.Retype}
	_, err := t.run(ctx, ops.AlterColumns(columns), nil)
	return err
}
