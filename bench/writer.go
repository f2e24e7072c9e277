package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

type role int

const (
	subject role = iota // Weir
	rival               // a copy-on-write peer: the bar
	shown               // does a different job, and is there for scale
)

// A writer is a program that takes jobs.
type writer struct {
	name     string // as in -writers; the modes of a peer share it
	mode     string
	role     role
	command  []string // of a peer
	tuning   tuning   // of Weir
	resident bool     // one process serves every job
	diskOnly bool
}

func (w writer) label() string {
	if w.mode == "" {
		return w.name
	}
	return w.name + ", " + w.mode
}

func weir(mode string, t tuning) writer { return writer{name: "weir", mode: mode, tuning: t} }

// weirOpen keeps its table open between commits, as a service does.
func weirOpen(mode string, t tuning) writer {
	return writer{name: "weir-open", mode: mode, tuning: t, resident: true}
}

const floorName = "floor"

func (b *bench) python(script string) []string {
	return []string{filepath.Join(b.cache, "venv", "bin", "python"), script}
}

func (b *bench) knownWriters() []writer {
	hudiRS := filepath.Join(b.cache, "cargo", "release", "hudirs-peer")
	return []writer{
		weir("", tuning{}),
		weirOpen("", tuning{}),
		{name: "weir-cli", tuning: tuning{CLI: filepath.Join(b.scratch, "weir")}},
		{name: "weir-iceberg", tuning: tuning{Iceberg: true}},
		{name: "weir-mor", tuning: tuning{MergeOnRead: true}},
		{name: floorName, role: shown, diskOnly: true},
		{name: "delta-rs", role: rival, command: b.python("bench/peers/run_delta.py")},
		{name: "hudi-rs", role: rival, command: []string{hudiRS}},
		{name: "hudi-rs", mode: "record index", role: rival, command: []string{hudiRS, "--metadata-table"}},
		{name: "spark", role: rival, command: b.python("bench/peers/run_spark.py"), resident: true, diskOnly: true},
		{
			name: "spark-mor", role: shown, resident: true, diskOnly: true,
			command: append(b.python("bench/peers/run_spark.py"), "--merge-on-read"),
		},
		{name: "duckdb", role: shown, command: b.python("bench/peers/run_duckdb.py"), diskOnly: true},
		{name: "lance", role: shown, command: b.python("bench/peers/run_lance.py"), diskOnly: true},
	}
}

// chosenWriters applies -writers, -without and -minio, and builds the command if it is among them.
func (b *bench) chosenWriters(ctx context.Context) ([]writer, error) {
	writers := b.knownWriters()
	known := []string{"all"}
	for _, w := range writers {
		known = append(known, w.name)
	}
	with, without := names(b.writers), names(b.without)
	for _, name := range slices.Concat(with, without) {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("no writer is named %q: choose from %v", name, slices.Compact(known))
		}
	}
	writers = slices.DeleteFunc(writers, func(w writer) bool {
		asked := slices.Contains(with, w.name) || slices.Contains(with, "all")
		return !asked || slices.Contains(without, w.name) || b.minio && w.diskOnly
	})
	for _, w := range writers {
		if err := w.prepare(ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return writers, nil
}

func (w writer) prepare(ctx context.Context) error {
	if w.tuning.CLI != "" {
		build := exec.CommandContext(ctx, "go", "build", "-o", w.tuning.CLI, "./cmd/weir")
		build.Stderr = os.Stderr
		return build.Run()
	}
	if w.command != nil {
		if _, err := os.Stat(w.command[0]); err != nil {
			return fmt.Errorf("%w: install it with `make bench`, or leave it out with -without", err)
		}
	}
	return nil
}

func (b *bench) start(ctx context.Context, w writer, name string) (*process, error) {
	if w.role != subject {
		return start(ctx, w.command, "PYTHONPATH=scripts")
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if b.profiles != "" {
		name = strings.NewReplacer(", ", "-", " ", "-", "%", "").Replace(name)
		w.tuning.Profile = filepath.Join(b.profiles, name)
	}
	w.tuning.LoadByUpsert = b.loadByUpsert
	settings, err := json.Marshal(w.tuning)
	if err != nil {
		return nil, err
	}
	var env []string
	if w.tuning.Cores > 0 {
		env = append(env, fmt.Sprint("GOMAXPROCS=", w.tuning.Cores))
	}
	return start(ctx, []string{self, childCommand, string(settings)}, env...)
}
