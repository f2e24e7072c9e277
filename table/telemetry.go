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
	var errs [3]error
	t.duration, errs[0] = meter.Float64Histogram("weir.write.duration", metric.WithUnit("s"), metric.WithDescription("Time of a write"),
		metric.WithExplicitBucketBoundaries(0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300))
	t.rows, errs[1] = meter.Int64Counter("weir.write.rows", metric.WithUnit("{row}"), metric.WithDescription("Rows, by what became of them"))
	t.bytes, errs[2] = meter.Int64Counter("weir.write.bytes", metric.WithUnit("By"), metric.WithDescription("Bytes copied, encoded and spilled"))
	return t, errors.Join(errs[:]...)
}

// startWrite returns the context of a write's span, and the function that ends it.
func (t *telemetry) startWrite(ctx context.Context, url, operation string) (context.Context, func(*Result, error)) {
	start := time.Now()
	labels := []attribute.KeyValue{attribute.String("weir.table", url), attribute.String("weir.operation", operation)}
	ctx, span := t.tracer.Start(ctx, "weir.write", trace.WithAttributes(labels...))
	return ctx, func(r *Result, err error) {
		defer span.End()
		labelled := metric.WithAttributes(labels...)
		t.duration.Record(ctx, time.Since(start).Seconds(), labelled, metric.WithAttributes(attribute.Bool("error", err != nil)))
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
			return
		}
		if r == nil || r.Instant == "" { // nil after a panic in the caller's code
			return
		}
		span.SetAttributes(attribute.String("weir.instant", r.Instant), attribute.Int("weir.attempts", r.Attempts))
		count := func(counter metric.Int64Counter, byKind map[string]int64) {
			for kind, n := range byKind {
				counter.Add(ctx, n, labelled, metric.WithAttributes(attribute.String("weir.kind", kind)))
			}
		}
		count(t.rows, map[string]int64{"inserted": r.Inserted, "updated": r.Updated, "deleted": r.Deleted, "late": r.Late})
		count(t.bytes, map[string]int64{"copied": r.BytesCopied, "encoded": r.BytesEncoded, "spilled": r.BytesSpilled})
		t.logger.InfoContext(ctx, "committed", "table", url, "operation", operation, "instant", r.Instant,
			"inserted", r.Inserted, "updated", r.Updated, "deleted", r.Deleted, "late", r.Late, "took", time.Since(start))
	}
}
