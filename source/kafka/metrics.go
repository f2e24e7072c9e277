package kafka

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

const (
	instrumentation = "github.com/weirlake/weir/source/kafka"
	// lagTimeout keeps a collection short when the brokers are away.
	lagTimeout = 3 * time.Second
)

// metrics reports a stream through OpenTelemetry. The table reports the commits themselves.
type metrics struct {
	topic string
	admin *kadm.Client

	messages, deadLetters metric.Int64Counter
	lag                   metric.Int64ObservableGauge
	registration          metric.Registration

	next atomic.Pointer[[]int64] // the table's offsets, by partition
}

func newMetrics(provider metric.MeterProvider, topic string, admin *kadm.Client) (*metrics, error) {
	meter := cmp.Or(provider, otel.GetMeterProvider()).Meter(instrumentation)
	unit := metric.WithUnit("{message}")
	m := &metrics{topic: topic, admin: admin}
	var errs [4]error
	m.messages, errs[0] = meter.Int64Counter("weir.stream.messages", unit,
		metric.WithDescription("Messages that commits have passed"))
	m.deadLetters, errs[1] = meter.Int64Counter("weir.stream.dead_letters", unit,
		metric.WithDescription("Messages that were bad, and set aside"))
	m.lag, errs[2] = meter.Int64ObservableGauge("weir.stream.lag", unit,
		metric.WithDescription("Offsets between the table and the end of a partition"))
	m.registration, errs[3] = meter.RegisterCallback(m.observeLag, m.lag)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *metrics) close() error { return m.registration.Unregister() }

func (m *metrics) topicLabel() attribute.KeyValue { return attribute.String("weir.topic", m.topic) }

// committed notes the table's offsets, and the messages that led there.
func (m *metrics) committed(to offsets, t tally) {
	next := to.next()
	m.next.Store(&next)
	labels := metric.WithAttributes(m.topicLabel())
	m.messages.Add(context.Background(), t.messages, labels)
	m.deadLetters.Add(context.Background(), t.deadLetters, labels)
}

// observeLag asks the brokers at each collection, so that the lag grows even while the stream is stuck.
func (m *metrics) observeLag(ctx context.Context, observer metric.Observer) error {
	next := m.next.Load()
	if next == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lagTimeout)
	defer cancel()
	// Brokers that do not answer leave a gap. An error would cost the other metrics too.
	ends, _ := listByPartition(ctx, m.admin.ListCommittedOffsets, m.topic, len(*next))
	for partition, end := range ends {
		labels := metric.WithAttributes(m.topicLabel(), attribute.Int("weir.partition", partition))
		observer.ObserveInt64(m.lag, max(0, end-(*next)[partition]), labels)
	}
	return nil
}
