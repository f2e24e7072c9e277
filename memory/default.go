package memory

import (
	"fmt"
	"math"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"
)

// unknownLimit stands in where the system tells nothing of its memory.
const unknownLimit = 2 << 30

// Default returns the budget that tables share unless they are given one: half
// of the smallest of the cgroup limit, GOMEMLIMIT and RAM. The other half is
// the host program's.
func Default() *Budget { return defaultBudget() }

var defaultBudget = sync.OnceValue(func() *Budget {
	return NewBudget(smallestLimit(memlimit.FromCgroup, memlimit.FromSystem, goMemoryLimit) / 2)
})

// goMemoryLimit reads GOMEMLIMIT: a negative argument changes nothing.
func goMemoryLimit() (uint64, error) { return uint64(debug.SetMemoryLimit(-1)), nil }

func smallestLimit(sources ...func() (uint64, error)) int64 {
	smallest := uint64(math.MaxInt64)
	for _, source := range sources {
		if limit, err := source(); err == nil && limit > 0 {
			smallest = min(smallest, limit)
		}
	}
	if smallest == math.MaxInt64 {
		return unknownLimit
	}
	return int64(smallest)
}

// ParseSize reads a size such as "256MiB" or "2GB".
func ParseSize(text string) (int64, error) {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes == 0 || bytes > math.MaxInt64 {
		return 0, fmt.Errorf("%q is not a size: write a positive number and a unit, such as 256MiB", text)
	}
	return int64(bytes), nil
}
