package engine

import "sync"

// runner runs one job at a time in the background. Jobs that come meanwhile
// collapse into one.
type runner struct {
	mu      sync.Mutex
	running bool
	next    func()
	group   sync.WaitGroup
}

func (r *runner) start(job func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.next = job
	if r.running {
		return
	}
	r.running = true
	r.group.Go(func() {
		for job := r.take(); job != nil; job = r.take() {
			job()
		}
	})
}

func (r *runner) take() func() {
	r.mu.Lock()
	defer r.mu.Unlock()
	job := r.next
	r.next = nil
	r.running = job != nil
	return job
}

func (r *runner) wait() { r.group.Wait() }
