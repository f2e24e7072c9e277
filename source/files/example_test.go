package files_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/table"
)

func ExampleOpen() {
	ctx, cfg := context.Background(), table.Config{Key: []string{"id"}}
	in, err := files.Open(ctx, []string{"-"}, &files.Options{Key: cfg.Key, Stdin: strings.NewReader("id,zip\n1,007\n2,90210\n")})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = in.Close() }()
	t, err := table.OpenOrCreate(ctx, "mem://addresses", in.Schema(), cfg, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = t.Close() }()
	result, err := t.UpsertStreams(ctx, in.Streams(ctx), nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Inserted+result.Updated, t.Schema().Field(1).Type)
	// Output: 2 utf8
}

func ExampleParseSchema() {
	schema, err := files.ParseSchema("zip:string,price:decimal(10,2)")
	if err != nil {
		log.Fatal(err)
	}
	options := &files.Options{Schema: schema, Stdin: strings.NewReader("id,zip,price\n1,90210,9.5\n")}
	in, err := files.Open(context.Background(), []string{"-"}, options)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = in.Close() }()
	for _, f := range in.Schema().Fields() {
		fmt.Println(f.Name, f.Type)
	}
	// Output:
	// id int64
	// zip utf8
	// price decimal(10, 2)
}
