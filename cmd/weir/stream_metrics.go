package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/weirlake/weir/source/kafka"
)

// metricsServer shows a stream to Prometheus and to a supervisor.
type metricsServer struct {
	http     http.Server
	inOutage atomic.Bool
}

// serveMetrics starts a server, and makes a stream's options report to it.
func serveMetrics(ctx context.Context, address string, stream *kafka.Options) (*metricsServer, error) {
	registry := prometheus.NewRegistry()
	exporter, err := otelprometheus.New(
		otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	routes := http.NewServeMux()
	s := &metricsServer{http: http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}}
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", s.health)
	go func() { _ = s.http.Serve(listener) }() // which returns once the server is closed

	stream.Table.MeterProvider = metric.NewMeterProvider(metric.WithReader(exporter))
	stream.OnOutage = func(cause error) { s.inOutage.Store(cause != nil) }
	stream.Table.Logger.Info("serving metrics", "address", listener.Addr().String())
	return s, nil
}

// health leaves the cause to the log, since anyone may be asking.
func (s *metricsServer) health(w http.ResponseWriter, _ *http.Request) {
	if s.inOutage.Load() {
		http.Error(w, "waiting for an outage to end", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok") // the client may have gone
}

func (s *metricsServer) close() {
	_ = s.http.Close() // the process is about to end
}
