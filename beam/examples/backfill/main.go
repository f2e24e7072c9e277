// Command backfill upserts Parquet files into a Hudi table as one commit, on any
// Beam runner. It creates the table if it is missing.
//
//	go run ./examples/backfill --table /tmp/events --key id --order_by ts 'exports/*.parquet'
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	"github.com/weirlake/weir/beam/weirio"
	_ "github.com/weirlake/weir/store/gcs"
	_ "github.com/weirlake/weir/store/s3"
	"github.com/weirlake/weir/table"
)

var (
	url         = flag.String("table", "", "The table's path or URL.")
	key         = flag.String("key", "", "A new table's key fields, with commas between them.")
	orderBy     = flag.String("order_by", "", "A new table's ordering fields.")
	partitionBy = flag.String("partition_by", "", "A new table's partition fields.")
	buckets     = flag.Int("buckets", 0, "The number of tasks that resolve keys, and of those that write files.")
	budget      = flag.Int64("budget_mib", 0, "The memory budget of each worker process.")
)

func main() {
	flag.Parse()
	beam.Init()
	if *url == "" || flag.NArg() == 0 {
		log.Fatal("usage: backfill --table URL [flags] FILES...")
	}
	if err := backfill(); err != nil {
		// Beam takes over package log, which would show this as a line of INFO.
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func backfill() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	inputs, schema, err := weirio.Files(ctx, flag.Args()...)
	if err != nil {
		return err
	}
	config := table.Config{Key: list(*key), OrderBy: list(*orderBy), PartitionBy: list(*partitionBy)}
	tbl, err := table.OpenOrCreate(ctx, *url, schema, config, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tbl.Close() }()

	var run beam.PipelineResult
	result, err := tbl.Distribute(ctx, schema, &table.JobOptions{Buckets: *buckets},
		func(ctx context.Context, job string) (err error) {
			p, s := beam.NewPipelineWithRoot()
			weirio.Write(s, *url, job, weirio.Create(s, inputs), &weirio.Options{BudgetBytes: *budget << 20})
			run, err = beamx.RunWithMetrics(ctx, p)
			return err
		})
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{"result": result, "shuffled": shuffled(run)})
}

func shuffled(run beam.PipelineResult) map[string]int64 {
	bytes := map[string]int64{}
	if run == nil { // the runner has no metrics
		return bytes
	}
	for _, counter := range run.Metrics().AllMetrics().Counters() {
		if counter.Namespace() == "weir" {
			bytes[counter.Name()] += counter.Result()
		}
	}
	return bytes
}

func list(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}
