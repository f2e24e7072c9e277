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
