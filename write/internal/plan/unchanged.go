package plan

import (
	"github.com/weirlake/weir/internal/spill"
	"github.com/weirlake/weir/write/internal/layout"
	"github.com/weirlake/weir/write/internal/verdict"
	"github.com/weirlake/weir/write/internal/work"
)

// SameRows plans a new version of each file group in a set, with the rows that it
// has. The caller closes the result.
func SameRows(env *work.Env, table *layout.Table, groups *verdict.Set, sizes layout.Sizes) *Plan {
	p := &Plan{Layout: table.Rows(table.Schema.Arrow().HasField, false), placements: spill.NewSpool(env.Budget, nil)}
	request := Request{Verdicts: groups, Sizes: sizes, Numbers: &Numbers{Step: 1}}
	b := &builder{env: env, request: request, plan: p, rewrites: make([]*Task, len(groups.Groups))}
	for group := range groups.Groups {
		b.rewrite(int32(group))
	}
	b.chooseKeyIndexes()
	return p
}
