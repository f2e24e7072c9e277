package main

import (
	"context"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/weirlake/weir/internal/storetest"
)

// awaitText waits until some text has a pattern, and returns the pattern's last group.
func awaitText(t *testing.T, text func() string, pattern string) string {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if found := regexp.MustCompile(pattern).FindStringSubmatch(text()); found != nil {
			return found[len(found)-1]
		}
	}
	t.Fatalf("no %s in:\n%s", pattern, text())
	return ""
}

// page returns a function that gets a URL's status and body.
func page(t *testing.T, url string) func() string {
	return func() string {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		storetest.Must(t, err)
		response, err := http.DefaultClient.Do(request)
		storetest.Must(t, err)
		body, err := io.ReadAll(response.Body)
		storetest.Must(t, err)
		storetest.Must(t, response.Body.Close())
		return response.Status + "\n" + string(body)
	}
}

// An Avro stream waits for its registry, and then catches up.
func TestStreamMetrics(t *testing.T) {
	const password = "registry-secret"
	registry := srfake.New()
	defer registry.Close()
	schema := `{"type":"record","name":"R","fields":[{"name":"id","type":"int"}]}`
	registry.SeedSchema("orders", 1, 1, sr.Schema{Schema: schema})
	var isUp atomic.Bool
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		_, sent, _ := r.BasicAuth()
		if isUp.Load() && sent == password {
			return false
		}
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "orders"))
	defer cluster.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	storetest.Must(t, err)
	defer producer.Close()
	for _, value := range []string{"\x00\x00\x00\x00\x01\x02", "\x00\x00\x00\x00\x01\x04", "bad"} {
		record := &kgo.Record{Topic: "orders", Partition: 1, Value: []byte(value)}
		storetest.Must(t, producer.ProduceSync(t.Context(), record).FirstErr())
	}

	t.Setenv(registryUserVariable, "weir")
	t.Setenv(registryPasswordVariable, password)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var output sharedBuffer
	exited, dir := make(chan int, 1), t.TempDir()
	go func() {
		exited <- run(ctx, []string{
			"stream", filepath.Join(dir, "orders"), "--key", "id", "-v", "--flush-interval", "10ms",
			"--brokers", cluster.ListenAddrs()[0], "--topic", "orders", "--dead-letters", filepath.Join(dir, "bad"),
			"--format", "avro", "--schema-registry", registry.URL(), "--metrics", "127.0.0.1:0",
		}, nil, &output, &output)
	}()
	server := "http://" + awaitText(t, output.String, `address=(\S+)`)
	health, metrics := page(t, server+"/healthz"), page(t, server+"/metrics")

	awaitText(t, health, "^503")
	awaitText(t, output.String, "waiting for the schema registry")
	awaitText(t, metrics, `weir_stream_lag\{weir_partition="1",weir_topic="orders"\} 3\n`)
	isUp.Store(true)
	awaitText(t, metrics, `weir_stream_lag\{weir_partition="1".*\} 0\n`)
	awaitText(t, metrics, `weir_stream_dead_letters_total\{.*\} 1\n`)
	awaitText(t, metrics, `weir_write_rows_total\{weir_kind="inserted".*\} 2\n`)
	awaitText(t, health, "^200")

	stop()
	if code := <-exited; code != exitOK || strings.Contains(output.String(), password) {
		t.Fatalf("exit code %d, output:\n%s", code, &output)
	}
}
