package kafka

import (
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
)

// The services that a stream needs.
const (
	storeService    = "store"
	brokerService   = "brokers"
	registryService = "schema registry"
)

// health tells the log and a listener which services the stream waits for.
type health struct {
	log      *slog.Logger
	listener func(error) // may be nil

	mu      sync.Mutex
	outages map[string]error // by service
}

func (h *health) fail(service string, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outages == nil {
		h.outages = map[string]error{}
	}
	h.outages[service] = cause
	h.log.Warn("waiting for the "+service+"; the stream goes on when the outage ends", "error", cause)
	h.notify()
}

func (h *health) recover(service string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.outages[service] == nil {
		return
	}
	delete(h.outages, service)
	h.log.Warn("the outage of the " + service + " has ended") // so that it shows wherever its start did
	h.notify()
}

func (h *health) notify() {
	if h.listener != nil {
		h.listener(errors.Join(slices.Collect(maps.Values(h.outages))...))
	}
}
