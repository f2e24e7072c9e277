package sqlsource_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	sqlsource "github.com/weirlake/weir/source/sql"
	"github.com/weirlake/weir/table"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func shop() *sql.DB {
	db, err := sql.Open("sqlite", ":memory:")
	check(err)
	_, err = db.Exec(`CREATE TABLE orders (id INTEGER PRIMARY KEY, city TEXT, version INTEGER);
		INSERT INTO orders VALUES (1, 'Oslo', 1), (2, 'Lima', 2), (3, NULL, 3)`)
	check(err)
	return db
}

func ExampleOpen() {
	ctx, db := context.Background(), shop()
	source, err := sqlsource.Open(ctx, db, nil, sqlsource.Options{Table: "orders"})
	check(err)
	defer source.Close()

	t, err := table.Create(ctx, "mem://sql-orders", source.Schema(), table.Config{Key: source.Key()}, nil)
	check(err)
	result, err := t.UpsertStreams(ctx, source.Streams(ctx), nil)
	check(err)
	check(t.Close())
	fmt.Println(result.Inserted, "of", source.Rows(), "rows, by", source.Key())
	// Output: 3 of 3 rows, by [id]
}

func ExampleOpen_conditions() {
	options := sqlsource.Options{Table: "orders", Conditions: []string{"city < 'M'", "city >= 'M'"}}
	_, err := sqlsource.Open(context.Background(), shop(), nil, options)
	fmt.Println(err)
	// Output: the ranges do not cover every row exactly once: 1 of the rows meet no condition and make one NULL (add a range with IS NULL), such as id = "3"
}

func ExampleSource_Checkpoint() {
	ctx, db := context.Background(), shop()
	var t *table.Table
	catchUp := func() {
		source, err := sqlsource.Open(ctx, db, t, sqlsource.Options{Table: "orders", Watermark: "version"})
		check(err)
		defer source.Close()
		if t == nil {
			t, err = table.Create(ctx, "mem://sql-changes", source.Schema(), table.Config{Key: source.Key()}, nil)
			check(err)
		}
		result, err := t.UpsertStreams(ctx, source.Streams(ctx), &table.WriteOptions{Checkpoint: source.Checkpoint()})
		check(err)
		fmt.Println(result.Inserted, "inserted,", result.Updated, "updated")
	}

	catchUp()
	_, err := db.Exec("UPDATE orders SET city = 'Rome', version = 4 WHERE id = 1")
	check(err)
	catchUp()
	check(t.Close())
	// Output:
	// 3 inserted, 0 updated
	// 0 inserted, 1 updated
}
