package sqlsource

import (
	"errors"
	"slices"
	"testing"

	"github.com/weirlake/weir/internal/textual"
)

func TestOrderingIsNeverTextByAccident(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, version numeric(50)); INSERT INTO t VALUES (1, 9)")
		refused := func(options Options) {
			f.Helper()
			if _, err := f.try(options); !errors.Is(err, textual.ErrTextOrdering) {
				f.Fatalf("got %v", err)
			}
		}
		refused(Options{Table: "t", OrderBy: []string{"version"}})

		asText := Options{Query: "SELECT id, CAST(version AS text) AS version FROM t", Key: []string{"id"}}
		asText.OrderBy = []string{"version"}
		f.imports(asText, 1, 0)
		refused(Options{Table: "t"})
	})
}

func TestOptionsFindTheirColumnsByTheNamingRule(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec("CREATE TABLE t (order_id int, changed_at int); INSERT INTO t VALUES (1, 1), (2, 2)")
		options := Options{Table: "t", Key: []string{"Order ID"}, SplitBy: "ORDER_ID", Watermark: "changedAt"}
		f.imports(options, 2, 0)
		f.imports(options, 0, 0)
		if key := f.target.Config().Key; !slices.Equal(key, []string{"order_id"}) {
			f.Errorf("the key is %v", key)
		}
	})
}

func TestOddAndRepeatedNamesLoad(t *testing.T) {
	onEachEngine(t, func(f *fixture) {
		f.exec(`CREATE TABLE a ("Order ID" int, "größe" int); INSERT INTO a VALUES (1, 2);
			CREATE TABLE b ("Order ID" int, "größe" int); INSERT INTO b VALUES (1, 3)`)
		options := Options{Query: `SELECT * FROM a JOIN b ON a."Order ID" = b."Order ID"`, Key: []string{"Order ID"}}
		f.imports(options, 1, 0)
		f.exec(`UPDATE b SET "größe" = 4`)
		options.Key = nil // the table's own key finds its column
		f.imports(options, 0, 1)
		f.holds("1|2|1|4")
	})
}
