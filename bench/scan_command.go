package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// commandScans times `weir scan` of a table, from the start of its process, against peers
// that are already running. Those read the same rows, from Parquet and from a Delta table.
func (t *trial) commandScans(ctx context.Context) (rows [][]string, err error) {
	cli := writer{tuning: tuning{CLI: filepath.Join(t.scratch, "weir")}}
	if err := cli.prepare(ctx); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(t.scratch, "exports")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	exported, output := filepath.Join(dir, "rows.parquet"), filepath.Join(dir, "output")
	scan := func(to string, flags ...string) (float64, error) {
		return timeCommand(ctx, to, append([]string{cli.tuning.CLI, "scan", t.url}, flags...))
	}
	key, err := t.middleKey(output, scan)
	if err != nil {
		return nil, err
	}
	if _, err := scan(exported, "--format", "parquet"); err != nil {
		return nil, err
	}
	peer, err := start(ctx, t.python("bench/peers/scan_exports.py"))
	if err != nil {
		return nil, fmt.Errorf("%w: run scripts/install python", err)
	}
	defer func() { err = errors.Join(err, peer.stop()) }()

	for _, task := range []struct {
		name         string
		flags, peers []string
	}{
		{"key", []string{"--key", key}, []string{"DuckDB", "delta-rs"}},
		{"arrow", []string{"--format", "arrow"}, []string{"DuckDB", "delta-rs"}},
		{"parquet", []string{"--format", "parquet"}, []string{"DuckDB"}},
	} {
		if task.name == "key" && len(t.Key) > 1 {
			continue
		}
		times := make([]float64, scanRepeats)
		for i := range times {
			times[i], err = scan(output, task.flags...)
			if err != nil {
				return nil, err
			}
		}
		ours := median(times, func(seconds float64) float64 { return seconds })
		for _, name := range task.peers {
			wanted := layout{Key: []string{t.Key[0], key}}
			r, err := peer.ask(job{op: op(name + " " + task.name), table: exported, file: output, layout: wanted})
			if err != nil {
				return nil, err
			}
			rows = append(rows, comparison(t.name, "weir scan: "+task.name, name, ours, r.Seconds))
		}
	}
	return rows, nil
}

// middleKey returns the first key field of a row halfway through the table.
func (t *trial) middleKey(output string, scan func(string, ...string) (float64, error)) (string, error) {
	_, scanErr := scan(output, "--columns", t.Key[0])
	text, err := os.ReadFile(output)
	if err := cmp.Or(scanErr, err); err != nil {
		return "", err
	}
	keys := strings.Fields(string(text))
	return keys[len(keys)/2], nil
}

func timeCommand(ctx context.Context, output string, command []string) (seconds float64, err error) {
	if err := os.RemoveAll(output); err != nil {
		return 0, err
	}
	file, err := os.Create(output)
	if err != nil {
		return 0, err
	}
	process := exec.CommandContext(ctx, command[0], command[1:]...)
	process.Stdout, process.Stderr = file, os.Stderr
	began := time.Now()
	err = process.Run()
	return time.Since(began).Seconds(), errors.Join(err, file.Close())
}
