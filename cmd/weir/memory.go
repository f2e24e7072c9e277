package main

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/source/files"
)

const (
	// programBytes is what the code, the runtime and the pooled buffers keep resident.
	programBytes = 72 << 20
	leastMemory  = 120 << 20
)

// tuneCollector trades memory for fewer collections. The limit keeps that safe.
func tuneCollector() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	debug.SetMemoryLimit(memory.Default().Total())
}

// memoryFlag is the size of the whole process, or 0 for the default.
type memoryFlag struct {
	text  string
	bytes int64
}

func (m *memoryFlag) String() string { return m.text }
func (m *memoryFlag) Type() string   { return "size" }

func (m *memoryFlag) Set(text string) (err error) {
	m.text = text
	m.bytes, err = memory.ParseSize(text)
	return err
}

// usable is what is left for rows.
func (m *memoryFlag) usable() int64 { return max(m.bytes, leastMemory) - programBytes }

// budget returns the library's share, and holds the Go heap to its own. The
// rest is for reading input.
func (m *memoryFlag) budget() *memory.Budget {
	if m.bytes == 0 {
		return memory.Default()
	}
	debug.SetMemoryLimit(m.usable() * 5 / 8)
	return memory.NewBudget(m.usable() * 3 / 4)
}

// readers is the number of workers that may decode input.
func (m *memoryFlag) readers() int {
	if m.bytes == 0 {
		return runtime.GOMAXPROCS(0)
	}
	return max(1, min(runtime.GOMAXPROCS(0), int(m.usable()/4/files.WorkerBytes)))
}
