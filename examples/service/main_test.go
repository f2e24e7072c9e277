package main

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/weirlake/weir/internal/storetest"
	"github.com/weirlake/weir/structs"
	"github.com/weirlake/weir/table"
)

func TestAnsweredEventsAreStored(t *testing.T) {
	url, id := t.TempDir(), uuid.New()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	storetest.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error)
	go func() { served <- serve(ctx, listener, url) }()

	for body, want := range map[string]int{
		`{"id": "` + id.String() + `", "kind": "click", "details": {"x": 1}}`: http.StatusNoContent,
		`{"kind": "click"}`: http.StatusBadRequest,
	} {
		address := "http://" + listener.Addr().String() + "/events"
		reply, err := http.Post(address, "application/json", strings.NewReader(body))
		storetest.Must(t, err)
		storetest.Must(t, reply.Body.Close())
		if reply.StatusCode != want {
			t.Errorf("%s gave %s", body, reply.Status)
		}
	}
	stop()
	storetest.Must(t, <-served)

	events, err := table.Open(t.Context(), url, nil)
	storetest.Must(t, err)
	defer func() { storetest.Must(t, events.Close()) }()
	var stored []Event
	for event, err := range structs.Scan[Event](t.Context(), events, nil) {
		storetest.Must(t, err)
		stored = append(stored, event)
	}
	if len(stored) != 1 || stored[0].ID != id || string(stored[0].Details) != `{"x": 1}` {
		t.Errorf("the table has %+v", stored)
	}
}
