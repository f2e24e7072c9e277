package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

// childCommand makes this program Weir's side of a benchmark.
const childCommand = "child"

// A tuning is how Weir is run. The zero value is the library's defaults.
type tuning struct {
	CLI                string     // run this command in place of the library
	Import             *splitting // read from PostgreSQL, whose URL is the job's file
	Profile            string     // prefix of CPU profiles
	Stream             bool       // read the input on the clock, so that it is never resident
	LoadByUpsert       bool       // in place of Insert
	Iceberg            bool       // keep the mirror
	MergeOnRead        bool       // create such a table
	ManualUpkeep       bool       // compact nothing
	TimesUpkeep        bool       // close the table on the clock, which waits for its upkeep
	Tables             int        // give each job to this many tables at once
	Cores              int
	Budget             int64
	MinTasks, MaxTasks int
	FileBytes          int
	Latency            time.Duration
	BytesPerSecond     int64
}

func (t tuning) urls(base string) []string {
	if t.Tables == 0 {
		return []string{base}
	}
	urls := make([]string, t.Tables)
	for i := range urls {
		urls[i] = fmt.Sprint(base, "/", i)
	}
	return urls
}

type child struct {
	tuning
	budget *memory.Budget
	tables []*table.Table // open since the last load, or the process's first job
}

func runChild(ctx context.Context, settings string) (err error) {
	var c child
	if err := json.Unmarshal([]byte(settings), &c.tuning); err != nil {
		return err
	}
	if c.Budget > 0 {
		c.budget = memory.NewBudget(c.Budget)
	}
	c.tables = make([]*table.Table, max(c.Tables, 1))
	defer func() { err = errors.Join(err, c.close()) }()
	run := c.library
	if c.CLI != "" {
		run = c.command
	}
	if c.Import != nil {
		run = c.importRows
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		j, err := parseJob(lines.Text())
		if err != nil {
			return err
		}
		r, err := run(ctx, j)
		if err != nil {
			return err
		}
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			return err
		}
	}
	return lines.Err()
}

func (c *child) close() (err error) {
	for i, t := range c.tables {
		if t != nil {
			err = errors.Join(err, t.Close())
		}
		c.tables[i] = nil
	}
	return err
}

func (c *child) library(ctx context.Context, j job) (r reply, err error) {
	if j.op == opUpdateWhere || j.op == opDeleteWhere {
		return c.where(ctx, j)
	}
	if j.op == opLoad {
		if err := c.close(); err != nil {
			return r, err
		}
	}
	var writes []func() error
	for i, url := range c.urls(j.table) {
		rows, file, err := streamArrow(j.file)
		if err != nil {
			return r, err
		}
		defer func() { _ = file.Close() }() // only read
		if !c.Stream {
			rows, err = resident(rows)
			if err != nil {
				return r, err
			}
		}
		defer rows.Release()
		writes = append(writes, func() error {
			result, err := c.write(ctx, i, url, j, rows)
			if err == nil && i == 0 && len(result.Rounds) > 0 {
				r.Tasks = result.Rounds[len(result.Rounds)-1].Tasks
			}
			if err != nil {
				return err
			}
			if i == 0 {
				r.Updated = result.Updated
			}
			if c.TimesUpkeep {
				return c.close()
			}
			return nil
		})
	}
	seconds, err := c.timed(j.op, writes)
	r.Seconds = seconds
	return r, err
}

func (c *child) timed(o op, writes []func() error) (seconds float64, err error) {
	if c.Profile != "" {
		f, err := os.Create(fmt.Sprint(c.Profile, "-", o, ".prof"))
		if err != nil {
			return 0, err
		}
		defer func() { _ = f.Close() }() // the profile is a by-product
		if err := pprof.StartCPUProfile(f); err != nil {
			return 0, err
		}
		defer pprof.StopCPUProfile()
	}
	var group errgroup.Group
	began := time.Now()
	for _, write := range writes {
		group.Go(write)
	}
	err = group.Wait()
	return time.Since(began).Seconds(), err
}

func (c *child) write(ctx context.Context, i int, url string, j job, rows array.RecordReader) (*table.Result, error) {
	if c.tables[i] == nil {
		options, err := c.options(ctx, url, j)
		if err != nil {
			return nil, err
		}
		if j.op == opLoad {
			config := j.config()
			config.Iceberg = c.Iceberg
			if c.MergeOnRead {
				config.Type = table.MergeOnRead
			}
			c.tables[i], err = table.Create(ctx, url, rows.Schema(), config, options)
		} else {
			c.tables[i], err = table.Open(ctx, url, options)
		}
		if err != nil {
			return nil, err
		}
	}
	switch t := c.tables[i]; {
	case j.op == opLoad && !c.LoadByUpsert:
		return t.Insert(ctx, []array.RecordReader{rows}, nil)
	case j.op == opDelete:
		return t.Delete(ctx, rows, nil)
	default:
		return t.Upsert(ctx, rows, nil)
	}
}

func (l layout) config() table.Config {
	return table.Config{Name: "bench", Key: l.Key, OrderBy: l.OrderBy, PartitionBy: l.PartitionBy}
}

func (c *child) options(ctx context.Context, url string, j job) (*table.Options, error) {
	options := &table.Options{
		Compression: j.codec,
		Budget:      c.budget,
		MinTasks:    c.MinTasks,
		MaxTasks:    c.MaxTasks,
		FileBytes:   c.FileBytes,
	}
	options.ManualUpkeep = c.ManualUpkeep
	if c.Latency > 0 || c.BytesPerSecond > 0 {
		disk, err := store.Open(ctx, url)
		if err != nil {
			return nil, err
		}
		options.Store = storetest.Wrap(
			disk,
			storetest.Options{Latency: c.Latency, BytesPerSecond: c.BytesPerSecond, Remote: true},
		)
	}
	return options, nil
}

// command times the whole of a run of cmd/weir. Its ru_maxrss starts from the
// peak of its parent, which is why this idle process starts it.
func (c *child) command(ctx context.Context, j job) (reply, error) {
	args := []string{"delete", j.table, j.file, "--compression", j.codec}
	if j.op != opDelete {
		args[0] = "upsert"
		args = append(args, "--json")
		fields := map[string][]string{"--key": j.Key, "--order-by": j.OrderBy, "--partition-by": j.PartitionBy}
		for flag, columns := range fields {
			if len(columns) > 0 {
				args = append(args, flag, strings.Join(columns, ","))
			}
		}
	}
	cmd := exec.CommandContext(ctx, c.CLI, args...)
	cmd.Stderr = os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		return reply{}, err
	}
	r := reply{Seconds: time.Since(began).Seconds()}
	if runtime.GOOS == "linux" { // elsewhere the unit differs, and no other writer has a figure
		usage := cmd.ProcessState.SysUsage().(*syscall.Rusage)
		r.PeakRSS = int64(usage.Maxrss) << 10 //nolint:unconvert // int32 on 32-bit systems
	}
	return r, nil
}

// scanDigest reads a table with Weir's own reader.
func scanDigest(ctx context.Context, url string, s scenario, options *table.Options) (d digest, err error) {
	t, err := table.Open(ctx, url, options)
	if err != nil {
		return d, err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	rows, err := t.Scan(ctx, nil)
	if err != nil {
		return d, err
	}
	return digestOf(rows, s)
}
