package files_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/table"
)

func ExampleLoad() {
	ctx := context.Background()
	cfg := table.Config{Key: []string{"id"}}
	options := &files.Options{Key: cfg.Key, Stdin: strings.NewReader("id,town\n1,Oslo\n2,Cork\n")}
	var result *table.Result
	err := files.Load(ctx, []string{"-"}, options, func(in *files.Input) (err error) {
		upsert := func(t *table.Table) (*table.Result, error) { return t.UpsertStreams(ctx, in.Streams(ctx), nil) }
		result, err = table.Write(ctx, "mem://towns", in.Schema(), cfg, nil, upsert)
		return in.Explain(err)
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Inserted + result.Updated)
	// Output: 2
}
