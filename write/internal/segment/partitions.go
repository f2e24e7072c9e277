package segment

import "sync"

// NoPartition is the id of a partition that no row names.
const NoPartition = -1

// Partitions numbers the partitions that a write's rows name.
type Partitions struct {
	mu    sync.Mutex
	paths []string
	ids   map[string]int32
}

// Add returns the ids of partitions, giving one to each that is new. It is safe
// for concurrent use, but not beside the other methods.
func (p *Partitions) Add(paths ...string) []int32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ids == nil {
		p.ids = map[string]int32{}
	}
	ids := make([]int32, len(paths))
	for i, path := range paths {
		id, ok := p.ids[path]
		if !ok {
			id = int32(len(p.paths))
			p.paths = append(p.paths, path)
			p.ids[path] = id
		}
		ids[i] = id
	}
	return ids
}

// ID returns a partition's id, or NoPartition.
func (p *Partitions) ID(path string) int32 {
	if id, ok := p.ids[path]; ok {
		return id
	}
	return NoPartition
}

// Paths returns the partitions by id.
func (p *Partitions) Paths() []string { return p.paths }
