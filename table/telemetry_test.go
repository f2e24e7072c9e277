package table_test

import (
	"bytes"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/weirlake/weir/table"
)

func TestAWriteReportsProgressLogsSpansAndMetrics(t *testing.T) {
	var log bytes.Buffer
	spans, metrics := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	f := create(t, events, byID, table.Options{
		Logger:         slog.New(slog.NewTextHandler(&log, nil)),
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics)),
	})
	f.upsert(serialEvents(0, 10, 1)...)
	spans.Reset()
	last := map[string][2]int64{}
	result, err := f.Upsert(t.Context(), f.reader(events, serialEvents(8, 13, 2)...), &table.WriteOptions{
		Progress: func(p table.Progress) { last[p.Stage] = [2]int64{p.Done, p.Total} },
	})
	must(t, err)

	want := map[string][2]int64{"read": {5, 0}, "locate": {1, 1}, "merge": {13, 13}}
	if !reflect.DeepEqual(last, want) {
		t.Errorf("progress ended at %v", last)
	}
	if !strings.Contains(log.String(), "instant="+result.Instant+" inserted=3 updated=2") {
		t.Errorf("the log is %s", &log)
	}
	var names []string
	for _, span := range spans.Ended() {
		names = append(names, span.Name())
	}
	if strings.Join(names, " ") != "weir.prepare weir.locate weir.plan weir.merge weir.commit weir.write" {
		t.Errorf("the spans are %v", names)
	}
	var collected metricdata.ResourceMetrics
	must(t, metrics.Collect(t.Context(), &collected))
	var rows int64
	for _, m := range collected.ScopeMetrics[0].Metrics {
		if m.Name == "weir.write.rows" {
			for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
				rows += point.Value
			}
		}
	}
	if rows != 15 {
		t.Errorf("%d rows were counted", rows)
	}
}
