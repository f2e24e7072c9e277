package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirlake/weir/encode"
	"github.com/weirlake/weir/internal/fileview"
	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/internal/testrows"
	"github.com/weirlake/weir/write/internal/oldfile"
	"github.com/weirlake/weir/write/internal/prepare"
	"github.com/weirlake/weir/write/internal/stagetest"
	"github.com/weirlake/weir/write/internal/verdict"
)

func TestEveryInsertGetsOnePlaceInAFileOfItsPartition(t *testing.T) {
	const perZone = 3000
	for _, budget := range []int64{1, 1 << 30} {
		env := stagetest.Env(t, budget)
		var rows []testrows.Row
		for i := range 2 * perZone {
			rows = append(rows, stagetest.Change(fmt.Sprint("key", i), i, fmt.Sprint("z", i%2), i, false))
		}
		in, err := prepare.Run(t.Context(), env, &prepare.Request{
			Table: stagetest.Table(t), Traits: prepare.Traits{StoresRows: true},
			Streams: []array.RecordReader{stagetest.Stream(rows...)},
		})
		storetest.Must(t, err)
		defer in.Close()
		scratch := env.NewSpillFile()
		defer scratch.Close()
		p, err := Make(t.Context(), env, Request{
			Rows: in.Rows, Verdicts: verdict.AllInserts(env), Sizes: stagetest.Sizes, Scratch: scratch,
		})
		storetest.Must(t, err)
		defer p.Close()

		placed := map[string]int{}
		for _, task := range p.Tasks {
			if p.StoredBytes(task) > float64(stagetest.Sizes.FileBytes) {
				t.Errorf("a file of %.0f bytes", p.StoredBytes(task))
			}
			for _, g := range task.RowGroups {
				placements, err := p.Placements(g)
				storetest.Must(t, err)
				var next int32
				for _, placement := range placements {
					if placement.Position != next {
						t.Fatalf("position %d follows %d rows", placement.Position, next)
					}
					next += placement.N
				}
				placed[task.Slice.Partition] += int(next)
			}
		}
		if placed["z0"] != perZone || placed["z1"] != perZone || len(p.Tasks) <= 2 {
			t.Errorf("%d files have %v", len(p.Tasks), placed)
		}
	}
}

func TestRowGroupsAreKeptSplitOrJoinedByTheirSize(t *testing.T) {
	shape := &oldfile.Shape{Rows: 500}
	for _, bytes := range []int64{1000, 3000, 100, 100, 1000} {
		shape.RowGroups = append(shape.RowGroups, encode.Group{Rows: 100, PlainBytes: bytes})
	}
	verdicts := new(verdict.Set)
	verdicts.AddGroup(fileview.Slice{}, shape)
	var got []string
	for _, g := range layOut(verdicts.Groups[0], 1000) {
		got = append(got, fmt.Sprint(g.Hi, g.Whole))
	}
	if want := "100 true, 134 false, 168 false, 200 false, 400 false, 500 true"; strings.Join(got, ", ") != want {
		t.Fatal(got)
	}
}
