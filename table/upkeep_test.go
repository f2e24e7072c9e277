package table_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirlake/weir/internal/hudi/props"
	"github.com/weirlake/weir/table"
)

func TestCleanByAge(t *testing.T) {
	c := newChronicle(t, 9)
	for i := range 12 {
		c.commit()
		if i == 7 {
			c.clock.Add(7200)
		}
	}
	before := c.baseFiles()
	cleaned, err := c.Clean(t.Context(), &table.Retention{Age: time.Hour})
	must(t, err)
	var want table.Cleaned
	after := c.baseFiles()
	for name, data := range before {
		if after[name] == nil {
			want.Files, want.Bytes = want.Files+1, want.Bytes+int64(len(data))
		}
	}
	if cleaned != want || want.Files == 0 {
		t.Errorf("Clean reports %+v, and %+v went", cleaned, want)
	}
	c.check(7)
	_, err = c.Clean(t.Context(), &table.Retention{Commits: -1})
	wantErrorNaming(t, err, "negative")
}

func TestRetentionOptions(t *testing.T) {
	for _, manual := range []bool{false, true} {
		f := create(t, events, byID, table.Options{Retention: &table.Retention{Commits: 1}, ManualUpkeep: manual})
		writer := f.rival(f.options.Store)
		for i := range 12 {
			writer.upsert(event("a", i, "v"))
		}
		must(t, writer.Close())
		if files := len(f.baseFiles()); (files == 12) != manual {
			t.Errorf("ManualUpkeep %t leaves %d of 12 files", manual, files)
		}
	}
}

func TestAdoptDropsWhatItAnnounced(t *testing.T) {
	f, ctx := create(t, events, byID, table.Options{}), t.Context()
	st := f.options.Store
	p, err := props.Load(ctx, st)
	must(t, err)
	p.Set("hoodie.table.metadata.partitions", "files,expr_index_v")
	must(t, props.Replace(ctx, st, p))
	must(t, st.PutNew(ctx, ".hoodie/metadata/files/index", []byte("12345")))

	g := f.rival(st)
	announced, err := g.MetadataTable(ctx)
	must(t, err)
	if _, err := g.Upsert(ctx, g.reader(events, event("a", 1, "v")), nil); !errors.Is(err, table.ErrUnsupported) {
		t.Fatalf("a write before adoption gave %v", err)
	}
	if info, err := g.Info(ctx); err != nil || info.Unwritable == "" {
		t.Fatalf("Info gave %+v, %v", info, err)
	}
	dropped, err := g.Adopt(ctx)
	must(t, err)
	left, err := g.MetadataTable(ctx)
	must(t, err)
	got := fmt.Sprint(announced, dropped, left)
	if got != "&{[files expr_index_v] 1 5} &{[files expr_index_v] 1 5} <nil>" {
		t.Errorf("announced, dropped and left: %s", got)
	}
	g.upsert(event("a", 1, "v"))
}

func TestInfoAndTimeline(t *testing.T) {
	c, ctx := newChronicle(t, 9), t.Context()
	for range 45 {
		c.commit()
	}
	_, err := c.Clean(ctx, &table.Retention{Commits: 5})
	must(t, err)
	archived, err := c.Archive(ctx)
	must(t, err)
	saved, err := c.Savepoint(ctx, "", "")
	must(t, err)
	info, err := c.Info(ctx)
	must(t, err)
	last, stored := c.versions[44], c.baseFiles()
	for _, p := range info.Partitions {
		rows := slices.DeleteFunc(last.writtenAfter(-1), func(r row) bool { return "v="+r[2].(string) != p.Path })
		if file := p.Files[0]; p.Rows != int64(len(rows)) || file.Bytes != int64(len(stored[p.Path+"/"+file.Name])) {
			t.Errorf("%+v should have %d rows, and the stored sizes", p, len(rows))
		}
	}
	newest := info.Commits[9]
	if info.Rows != int64(len(last.rows)) || !slices.Equal(info.Savepoints, []string{saved}) ||
		newest.Instant != last.instant || newest.Operation != "delete" || newest.Deleted != 1 ||
		!newest.Time.Before(last.after) {
		t.Errorf("Info is %+v", info)
	}

	all, err := c.Timeline(ctx, true)
	must(t, err)
	for _, v := range c.versions {
		if !slices.ContainsFunc(all, func(in table.Instant) bool { return in.Instant == v.instant }) {
			t.Errorf("the timeline lacks %s", v.instant)
		}
	}
	active := slices.IndexFunc(all, func(in table.Instant) bool { return !in.Archived })
	if active != archived || archived == 0 {
		t.Errorf("the timeline starts with %d archived instants, of %d", active, archived)
	}
}

func TestAWriterWithDefaultOptionsKeepsTheTablesRetention(t *testing.T) {
	keep := table.Retention{Commits: 100, Age: 36 * time.Hour}
	f := create(t, events, byID, table.Options{Retention: &keep})
	f.options.Retention = nil
	if got := f.rival(f.options.Store).Retention(); got != keep {
		t.Fatalf("got %+v", got)
	}
}
