package table

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

const instrumentation = "github.com/weirlake/weir/table"

// telemetry reports writes as logs, spans and metrics.
type telemetry struct {
	logger      *slog.Logger
	tracer      trace.Tracer
	duration    metric.Float64Histogram
	rows, bytes metric.Int64Counter
}

func newTelemetry(o Options) (*telemetry, error) {
	t := &telemetry{
		logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		tracer: cmp.Or(o.TracerProvider, otel.GetTracerProvider()).Tracer(instrumentation),
	}
	meter := cmp.Or(o.MeterProvider, otel.GetMeterProvider()).Meter(instrumentation)
	var durationErr, rowsErr, bytesErr error
	t.duration, durationErr = meter.Float64Histogram("weir.write.duration",
		metric.WithUnit("s"), metric.WithDescription("Time of a write"),
		metric.WithExplicitBucketBoundaries(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300))
	t.rows, rowsErr = meter.Int64Counter("weir.write.rows",
		metric.WithUnit("{row}"), metric.WithDescription("Rows, by what became of them"))
	t.bytes, bytesErr = meter.Int64Counter("weir.write.bytes",
		metric.WithUnit("By"), metric.WithDescription("Bytes copied, encoded and spilled"))
	return t, errors.Join(durationErr, rowsErr, bytesErr)
}

// startWrite returns the context of a write's span, and the function that ends it.
func (t *telemetry) startWrite(ctx context.Context, url, operation string) (context.Context, func(*Result, error)) {
	start := time.Now()
	labels := []attribute.KeyValue{attribute.String("weir.table", url), attribute.String("weir.operation", operation)}
	ctx, span := t.tracer.Start(ctx, "weir.write", trace.WithAttributes(labels...))
	return ctx, func(r *Result, err error) {
		defer span.End()
		took, labelled := time.Since(start), metric.WithAttributes(labels...)
		t.duration.Record(ctx, took.Seconds(), labelled, metric.WithAttributes(attribute.Bool("error", err != nil)))
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
			return
		}
		// There is no result if the caller's own code has panicked.
		if r == nil || r.Instant == "" {
			return
		}
		span.SetAttributes(attribute.String("weir.instant", r.Instant), attribute.Int("weir.attempts", r.Attempts))
		t.count(ctx, r, labelled)
		t.logger.InfoContext(ctx, "committed", "table", url, "operation", operation, "instant", r.Instant,
			"inserted", r.Inserted, "updated", r.Updated, "deleted", r.Deleted, "late", r.Late, "took", took)
	}
}

// count adds a commit's rows and bytes to the counters.
func (t *telemetry) count(ctx context.Context, r *Result, labels metric.AddOption) {
	add := func(counter metric.Int64Counter, kind string, n int64) {
		counter.Add(ctx, n, labels, metric.WithAttributes(attribute.String("weir.kind", kind)))
	}
	add(t.rows, "inserted", r.Inserted)
	add(t.rows, "updated", r.Updated)
	add(t.rows, "deleted", r.Deleted)
	add(t.rows, "late", r.Late)
	add(t.bytes, "copied", r.BytesCopied)
	add(t.bytes, "encoded", r.BytesEncoded)
	add(t.bytes, "spilled", r.BytesSpilled)
}
