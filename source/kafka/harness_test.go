package kafka_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/source/kafka"
	"github.com/weirlake/weir/store"
	"github.com/weirlake/weir/table"
)

const (
	topic    = "events"
	patience = time.Minute
)

// rig is a fake cluster with one topic, and a place for a table.
type rig struct {
	*testing.T
	cluster  *kfake.Cluster
	producer *kgo.Client
	store    store.Store
	registry *kafka.Registry
	options  kafka.Options
}

func newRig(t *testing.T, partitions int32) *rig {
	t.Parallel()
	r := &rig{T: t, store: store.NewMemory(time.Now)}
	r.startCluster(partitions)
	budget := memory.NewBudget(128 << 20)
	t.Cleanup(func() {
		if held := budget.Usage().Input; held != 0 {
			t.Errorf("%d bytes of input are still charged", held)
		}
	})
	r.options = kafka.Options{
		Config: table.Config{Name: "t", Key: []string{"id"}},
		Table:  &table.Options{Store: r.store, Budget: budget, TempDir: t.TempDir()},
	}
	return r
}

func (r *rig) startCluster(partitions int32) {
	var err error
	r.cluster, err = kfake.NewCluster(kfake.NumBrokers(2), kfake.SeedTopics(partitions, topic))
	r.must(err)
	r.Cleanup(r.cluster.Close)
	r.producer = r.client()
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) client(more ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(more,
		kgo.SeedBrokers(r.cluster.ListenAddrs()...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))...)
	r.must(err)
	r.Cleanup(client.Close)
	return client
}

func (r *rig) produce(records ...*kgo.Record) {
	r.Helper()
	r.must(r.producer.ProduceSync(r.Context(), records...).FirstErr())
}

func (r *rig) send(partition int32, values ...string) {
	r.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	r.produce(records...)
}

func (r *rig) stream(ctx context.Context, options kafka.Options) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	source := kafka.Source{Brokers: r.cluster.ListenAddrs(), Topic: topic, Registry: r.registry}
	if err := kafka.Stream(ctx, "", source, &options); err != nil {
		return err
	}
	if ctx.Err() == context.DeadlineExceeded {
		return os.ErrDeadlineExceeded
	}
	return nil
}

// drain streams to the end of the topic, and returns the commits.
func (r *rig) drain() (commits []kafka.Commit, err error) {
	options := r.options
	options.StopAtEnd, options.OnCommit = true, func(c kafka.Commit) { commits = append(commits, c) }
	err = r.stream(r.Context(), options)
	return commits, err
}

func (r *rig) mustDrain() []kafka.Commit {
	r.Helper()
	commits, err := r.drain()
	r.must(err)
	return commits
}

// follow streams in the background. Its result waits for a commit of the given offsets.
func (r *rig) follow() (await func(offsets ...int64) error) {
	commits, done := make(chan kafka.Commit, 1000), make(chan error, 1)
	options := r.options
	options.FlushInterval, options.OnCommit = 10*time.Millisecond, func(c kafka.Commit) { commits <- c }
	go func() {
		defer close(commits)
		done <- r.stream(r.Context(), options)
	}()
	r.Cleanup(func() {
		for range commits {
		}
	})
	return func(offsets ...int64) error {
		for c := range commits {
			if slices.Equal(c.Offsets, offsets) {
				return nil
			}
		}
		return <-done
	}
}

func (r *rig) open() *table.Table {
	r.Helper()
	t, err := table.Open(r.Context(), "", &table.Options{Store: r.store})
	r.must(err)
	r.Cleanup(func() { r.must(t.Close()) })
	return t
}

// expect compares the table's rows, as JSON and without their log positions.
func (r *rig) expect(want ...string) {
	r.Helper()
	t := r.open()
	r.must(t.Verify(r.Context()))
	var columns []string
	for _, f := range t.Schema().Fields() {
		if f.Name != kafka.PositionColumn {
			columns = append(columns, f.Name)
		}
	}
	rows, err := t.Scan(r.Context(), &table.ScanOptions{Columns: columns})
	r.must(err)
	defer rows.Release()
	var text bytes.Buffer
	lines := textual.NewJSONWriter(&text)
	for rows.Next() {
		r.must(lines.Write(rows.RecordBatch()))
	}
	r.must(rows.Err())
	r.must(lines.Close())
	got := slices.Sorted(slices.Values(strings.FieldsFunc(text.String(), func(c rune) bool { return c == '\n' })))
	slices.Sort(want)
	if !slices.Equal(got, want) {
		r.Fatalf("got %d rows\n%.3000s\nwant %d\n%.3000s",
			len(got), strings.Join(got, "\n"), len(want), strings.Join(want, "\n"))
	}
}

func (r *rig) expectModel(rows map[int]string) {
	r.Helper()
	r.expect(slices.Collect(maps.Values(rows))...)
}

func messages(commits []kafka.Commit) (n int64) {
	for _, c := range commits {
		n += c.Messages
	}
	return n
}

func (r *rig) keepDeadLetters() { r.options.DeadLetters = filepath.Join(r.TempDir(), "bad.jsonl") }

// expectFailure drains the topic, and wants an error of a kind, which may be nil, that has some words.
func (r *rig) expectFailure(kind error, words ...string) {
	r.Helper()
	_, err := r.drain()
	lacks := func(word string) bool { return !strings.Contains(err.Error(), word) }
	if err == nil || kind != nil && !errors.Is(err, kind) || slices.ContainsFunc(words, lacks) {
		r.Fatalf("got %v, want %v with %q", err, kind, words)
	}
}

func (r *rig) expectNoTable() {
	r.Helper()
	if _, err := table.Open(r.Context(), "", &table.Options{Store: r.store}); !errors.Is(err, table.ErrNotFound) {
		r.Fatalf("opening the table gave %v", err)
	}
}

// forEachCut runs a test with all of its messages in one commit, and with a commit for each.
func forEachCut(t *testing.T, test func(t *testing.T, feed func(*rig, ...*kgo.Record))) {
	t.Run("together", func(t *testing.T) {
		test(t, func(r *rig, records ...*kgo.Record) {
			r.produce(records...)
			r.mustDrain()
		})
	})
	t.Run("apart", func(t *testing.T) {
		test(t, func(r *rig, records ...*kgo.Record) {
			for _, record := range records {
				r.produce(record)
				r.mustDrain()
			}
		})
	})
}
