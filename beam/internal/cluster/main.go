// Command cluster runs the sink on Prism with a worker process for each stage,
// for the conformance suite. Prism starts one worker for an environment, so each
// stage gets an environment of its own.
//
//	cluster [--kill_at N] TABLE FILES...
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	pipepb "github.com/apache/beam/sdks/v2/go/pkg/beam/model/pipeline_v1"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/universal/runnerlib"

	"github.com/weirlake/weir/beam/weirio"
	_ "github.com/weirlake/weir/store/s3"
	"github.com/weirlake/weir/table"
)

var killAt = flag.Int64("kill_at", 0, "Kill a worker as soon as it has stored this many base files.")

func main() {
	flag.Parse()
	registerMortalStore()
	withholdMetrics()
	beam.Init()
	if err := run(context.Background(), flag.Arg(0), flag.Args()[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, url string, files []string) error {
	inputs, schema, err := weirio.Files(ctx, files...)
	if err != nil {
		return err
	}
	tbl, err := table.Open(ctx, url, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tbl.Close() }()
	workers, err := startPool()
	if err != nil {
		return err
	}
	defer workers.stop()

	result, err := tbl.Distribute(ctx, schema, &table.JobOptions{Buckets: 8},
		func(ctx context.Context, job string) error {
			p, s := beam.NewPipelineWithRoot()
			weirio.Write(s, mortalURL(url), job, weirio.Create(s, inputs), nil)
			return execute(ctx, p, workers.address)
		})
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{"result": result, "workers": workers.started()})
}

func execute(ctx context.Context, p *beam.Pipeline, pool string) error {
	edges, _, err := p.Build()
	if err != nil {
		return err
	}
	environment, err := graphx.CreateEnvironment(ctx, "beam:env:external:v1",
		func(context.Context) string { return pool })
	if err != nil {
		return err
	}
	pipeline, err := graphx.Marshal(edges, &graphx.Options{Environment: environment})
	if err != nil {
		return err
	}
	separateStages(pipeline.GetComponents(), environment)

	probe, err := net.Listen("tcp", loopback)
	if err != nil {
		return err
	}
	port := probe.Addr().(*net.TCPAddr).Port
	if err := probe.Close(); err != nil {
		return err
	}
	if _, err := prism.CreateJobServer(ctx, prism.Options{Port: port}); err != nil {
		return err
	}
	// The pool has the program, so an empty file is staged in its place.
	_, err = runnerlib.Execute(ctx, pipeline, fmt.Sprint("localhost:", port), &runnerlib.JobOptions{
		Name: "cluster", Worker: os.DevNull,
	}, false)
	return err
}

func separateStages(c *pipepb.Components, like *pipepb.Environment) {
	for _, transform := range c.GetTransforms() {
		for _, stage := range []string{"splitFn", "searchFn", "resolveFn", "writeFn"} {
			if strings.HasSuffix(transform.GetUniqueName(), stage) {
				transform.EnvironmentId = stage
				c.Environments[stage] = &pipepb.Environment{
					Urn: like.GetUrn(), Payload: like.GetPayload(), Capabilities: like.GetCapabilities(),
				}
			}
		}
	}
}
