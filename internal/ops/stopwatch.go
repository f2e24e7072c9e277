package ops

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// stopwatch gives the time between its laps to stages, and traces each as a span.
type stopwatch struct {
	tracer trace.Tracer
	last   time.Time
}

func (s *stopwatch) lap(ctx context.Context, name string, stage *time.Duration) {
	_, span := s.tracer.Start(ctx, "weir."+name, trace.WithTimestamp(s.last))
	span.End()
	now := time.Now()
	*stage += now.Sub(s.last)
	s.last = now
}

func (t *Table) newStopwatch() stopwatch { return stopwatch{tracer: t.Tracer, last: time.Now()} }
