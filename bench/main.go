// Command bench measures Weir and its peers, and checks every table that they
// leave. docs/benchmarks.md describes the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	_ "github.com/weirlake/weir/store/s3" // for -minio
)

const usage = `Usage: go run ./bench [SUITE] [flags], from the root of the checkout

Suites:
  scenarios  load, upsert and delete, by Weir and its peers (the default)
  budget     peak RSS and time inside a byte budget
  scaling    ten times the rows, and one core against two
  pool       the adaptive pool against fixed task counts
  commits    the cost of a commit in old, distant and much-partitioned tables
  spark-made upserts into a table that Spark loaded on its defaults, with a metadata table
  decay      a table after 200 commits against a fresh load of its rows
  logs       merge-on-read: a hundred commits, scans and a large table
  structs    Go structs against Arrow input
  service    single rows from many goroutines, through a writer
  where      update and delete by predicate, against delta-rs
  scan       a full scan against hudi-rs
  files      CSV, JSON Lines and Parquet to a new table, by Weir and its peers
  import     PostgreSQL to a new table, by Weir and its peers
  stream     a steady load of JSON from Kafka, through weir stream

Flags:
`

var suites = map[string]func(*bench, context.Context) error{
	"scenarios":  (*bench).scenarios,
	"budget":     (*bench).budget,
	"scaling":    (*bench).scaling,
	"pool":       (*bench).pool,
	"commits":    (*bench).commits,
	"spark-made": (*bench).sparkMade,
	"decay":      (*bench).decay,
	"logs":       (*bench).logs,
	"stream":     (*bench).stream,
	"structs":    (*bench).structs,
	"service":    (*bench).service,
	"where":      (*bench).where,
	"scan":       (*bench).scan,
	"files":      (*bench).fromFiles,
	"import":     (*bench).imports,
}

const defaultWriters = "weir,floor"

type settings struct {
	cases, writers, without string
	codec, json, profiles   string
	dir, cache              string
	scale                   float64
	version                 int
	tableType               string
	upserts                 int
	duration                time.Duration
	minio, link             bool
	loadByUpsert            bool
}

type bench struct {
	settings
	scratch  string              // removed at the end
	root     string              // the directory or bucket that holds tables
	tables   int                 // made so far
	running  map[string]*process // by writer
	samples  []sample
	failures int
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	name := "scenarios"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	if name == childCommand && len(args) == 1 {
		return runChild(ctx, args[0])
	}
	suite := suites[name]
	if suite == nil {
		return fmt.Errorf("no suite is named %q: see -help", name)
	}
	s, err := parseFlags(args)
	if err != nil {
		return err
	}
	b := &bench{settings: s, running: map[string]*process{}}
	if err = b.setUp(ctx); err == nil {
		err = suite(b, ctx)
	}
	return errors.Join(err, b.finish())
}

func parseFlags(args []string) (s settings, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Usage = func() { log.Print(usage); flags.PrintDefaults() }
	flags.StringVar(&s.cases, "only", "", "the scenarios, or the suite's cases, to run (default all)")
	flags.StringVar(&s.writers, "writers", defaultWriters,
		"all, or some of weir, weir-open, weir-cli, weir-iceberg, weir-mor, floor, "+
			"delta-rs, hudi-rs, spark, spark-mor, duckdb, lance")
	flags.StringVar(&s.without, "without", "", "writers to leave out")
	flags.StringVar(&s.codec, "codec", "zstd", "zstd, snappy, gzip or none")
	flags.Float64Var(&s.scale, "scale", 1, "multiplies the rows of every table")
	flags.IntVar(&s.upserts, "upserts", 3, "upserts between the load and the delete")
	flags.IntVar(&s.version, "table-version", 0, "the Hudi table version in the commits suite (default 9)")
	flags.StringVar(&s.tableType, "table-type", "copy-on-write", "the table's type in the stream suite")
	flags.DurationVar(&s.duration, "duration", 2*time.Minute, "how long the stream suite sends messages")
	flags.BoolVar(&s.minio, "minio", false, "keep tables on a MinIO started on loopback")
	flags.BoolVar(&s.link, "link", false, "as -minio, behind a link of 100 MiB/s each way and 30 ms a request")
	flags.BoolVar(&s.loadByUpsert, "load-by-upsert", false,
		"Weir loads with Upsert, which resolves repeated keys, in place of Insert")
	flags.StringVar(&s.dir, "dir", os.TempDir(), "where scratch tables go")
	flags.StringVar(&s.json, "json", "", "save every timed operation to this `file`")
	flags.StringVar(&s.profiles, "profiles", "", "save CPU profiles of Weir's writes in this `directory`")
	_ = flags.Parse(args) // exits on error
	switch {
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected %q: the suite comes before the flags", flags.Arg(0))
	case !(s.scale > 0) || s.upserts < 1 || s.duration <= 0:
		return s, errors.New("-scale, -upserts and -duration must be positive")
	case !slices.Contains([]string{"zstd", "snappy", "gzip", "none"}, s.codec):
		return s, fmt.Errorf("no codec is named %q: see -help", s.codec)
	}
	s.minio = s.minio || s.link
	s.dir, err = filepath.Abs(s.dir)
	if err != nil {
		return s, err
	}
	s.cache = os.Getenv("WEIR_CACHE")
	if s.cache == "" {
		s.cache, err = os.UserHomeDir()
		s.cache = filepath.Join(s.cache, ".cache", "weir")
	}
	return s, err
}

func (b *bench) inputs() string { return filepath.Join(b.cache, "inputs") }

func (b *bench) setUp(ctx context.Context) (err error) {
	b.scratch, err = os.MkdirTemp(b.dir, "weir-bench-")
	if err != nil {
		return err
	}
	b.root = b.scratch
	if b.profiles != "" {
		if err := os.MkdirAll(b.profiles, 0o755); err != nil {
			return err
		}
	}
	if b.minio {
		return b.startMinIO(ctx)
	}
	return nil
}

func (b *bench) finish() (err error) {
	for _, p := range b.running {
		err = errors.Join(err, p.stop())
	}
	if b.json != "" {
		err = errors.Join(err, writeJSON(b.json, b.samples))
	}
	if b.failures > 0 {
		err = errors.Join(err, fmt.Errorf("%d trials failed", b.failures))
	}
	return errors.Join(err, os.RemoveAll(b.scratch))
}
