// Command service takes events over HTTP and writes them to a table. It answers a
// request when its event is durable, and commits what is left before it exits.
//
//	go run ./examples/service /tmp/events
//	curl localhost:8080/events -d '{"id": "0193a5c2-7b1e-7c55-9d3a-4f6b8e2a1c07", "kind": "click"}'
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/weirlake/weir/ingest"
	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

// Event is both the body of a request and a row.
type Event struct {
	ID      uuid.UUID       `json:"id"      arrow:"id"`
	Kind    string          `json:"kind"    arrow:"kind"`
	Details json.RawMessage `json:"details" arrow:"details"`
	At      time.Time       `json:"-"       arrow:"at"`
}

const (
	maxBodyBytes = 1 << 20
	// A request waits about this long for its commit.
	flushInterval = time.Second
	shutdownTime  = 20 * time.Second
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: service [-listen ADDRESS] TABLE")
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = serve(ctx, listener, flag.Arg(0))
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// serve runs until ctx ends, or the server or the writer fails.
func serve(ctx context.Context, listener net.Listener, url string) (err error) {
	events, err := structs.Open[Event](ctx, url, table.Config{Key: []string{"id"}, OrderBy: []string{"at"}}, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, events.Close()) }()
	writer, err := structs.NewWriter[Event](ctx, events, &ingest.Options{FlushInterval: flushInterval})
	if err != nil {
		return err
	}

	routes := http.NewServeMux()
	routes.Handle("POST /events", accept(writer))
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case <-ctx.Done():
	case <-writer.Done():
	case err = <-failed:
	}

	// The server stops first, so that the requests under way get their commit.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTime)
	defer cancel()
	return errors.Join(err, server.Shutdown(closing), writer.Close(closing))
}

func accept(writer *structs.Writer[Event]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		event := Event{At: time.Now()}
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes)).Decode(&event)
		if err != nil || event.ID == uuid.Nil {
			http.Error(w, "send a JSON object whose id is a UUID", http.StatusBadRequest)
			return
		}
		receipt, err := writer.Upsert(r.Context(), event)
		if err == nil {
			err = receipt.Wait(r.Context())
		}
		switch {
		case err == nil:
			w.WriteHeader(http.StatusNoContent)
		case errors.Is(err, table.ErrBadInput):
			http.Error(w, err.Error(), http.StatusBadRequest)
		default:
			log.Print(err)
			http.Error(w, "the event may not be stored: send it again", http.StatusServiceUnavailable)
		}
	}
}
