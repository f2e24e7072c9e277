package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/internal/textual"
	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/source/kafka"
	"github.com/weirlake/weir/table"
)

// churn sends upserts and deletes, and applies them to a model.
func (r *rig) churn(random *rand.Rand, model map[int]string, partitions, count int) {
	var records []*kgo.Record
	for range count {
		id := random.IntN(count)
		value := fmt.Sprintf(`{"id":%d,"note":"n%x"}`, id, random.Uint64())
		model[id] = value
		if random.IntN(10) == 0 {
			value = fmt.Sprintf(`{"id":%d,"_hoodie_is_deleted":true}`, id)
			delete(model, id)
		}
		records = append(records, &kgo.Record{Partition: int32(id % partitions), Value: []byte(value)})
	}
	r.produce(records...)
}

func TestEachMessageCountsOnce(t *testing.T) {
	r, random, model := newRig(t, 6), rand.New(rand.NewPCG(1, 1)), map[int]string{}
	for round, flushBytes := range []int64{0, 1, 20_000} {
		r.options.FlushBytes, r.options.Consumers = flushBytes, round+1
		r.churn(random, model, 6, 2000)
		commits := r.mustDrain()
		if messages(commits) != 2000 || flushBytes == 1 && len(commits) < 3 {
			t.Fatalf("%d commits of %d messages", len(commits), messages(commits))
		}
		r.expectModel(model)
	}
	if commits := r.mustDrain(); len(commits) > 0 {
		t.Fatalf("%d commits of nothing", len(commits))
	}
}

func TestRowsWaitOnDisk(t *testing.T) {
	r, model := newRig(t, 2), map[int]string{}
	r.options.Table.Budget = memory.NewBudget(8 << 20)
	r.churn(rand.New(rand.NewPCG(2, 2)), model, 2, 30_000)
	r.mustDrain()
	r.expectModel(model)
}

func TestReplicasShareTheWork(t *testing.T) {
	r, model := newRig(t, 8), map[int]string{}
	r.churn(rand.New(rand.NewPCG(3, 3)), model, 8, 2000)
	var consumed atomic.Int64
	var replicas sync.WaitGroup
	for i := range 3 {
		options := r.options
		options.StopAtEnd, options.FlushBytes = true, int64(1+i*10_000)
		options.OnCommit = func(c kafka.Commit) {
			if !c.Replayed {
				consumed.Add(c.Messages)
			}
		}
		replicas.Go(func() {
			if err := r.stream(t.Context(), options); err != nil {
				t.Error(err)
			}
		})
	}
	replicas.Wait()
	if consumed.Load() != 2000 {
		t.Errorf("%d messages were committed", consumed.Load())
	}
	r.expectModel(model)
}

func TestCancelCommitsWhatWasRead(t *testing.T) {
	r := newRig(t, 1)
	r.send(0, `{"id":1}`)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.mustDrain()
	r.send(0, `{"id":2}`)
	options, tableOptions := r.options, *r.options.Table
	tableOptions.Rand = cancelling(cancel) // which a commit in flight reads
	options.Table, options.FlushBytes = &tableOptions, 1
	r.must(r.stream(ctx, options))
	r.expect(`{"id":1}`, `{"id":2}`)
}

type cancelling context.CancelFunc

func (cancel cancelling) Read(p []byte) (int, error) {
	cancel()
	for i := range p {
		p[i] = byte(rand.Int())
	}
	return len(p), nil
}

func TestTransactions(t *testing.T) {
	r := newRig(t, 1)
	r.producer = r.client(kgo.TransactionalID("writer"))
	for id, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort} {
		r.must(r.producer.BeginTransaction())
		r.send(0, fmt.Sprintf(`{"id":%d}`, id))
		r.must(r.producer.EndTransaction(t.Context(), end))
	}
	r.must(r.producer.BeginTransaction())
	r.send(0, `{"id":2}`)
	if commits := r.mustDrain(); messages(commits) != 1 || commits[len(commits)-1].Offsets[0] != 4 {
		t.Fatalf("commits: %+v", commits)
	}
	r.expect(`{"id":0}`)
	r.must(r.producer.EndTransaction(t.Context(), kgo.TryCommit))
	r.mustDrain()
	r.expect(`{"id":0}`, `{"id":2}`)
}

func (r *rig) recreateTopic(configs map[string]string) {
	r.must(r.cluster.DeleteTopic(topic))
	r.must(r.cluster.CreateTopic(topic, 1, configs))
	r.producer = r.client()
}

func TestCompactedGaps(t *testing.T) {
	r := newRig(t, 1)
	r.recreateTopic(map[string]string{"cleanup.policy": "compact"})
	for i, id := range []int{1, 2, 2, 2, 3} {
		r.produce(kgo.KeyStringRecord(fmt.Sprint(id), fmt.Sprintf(`{"id":%d,"v":%d}`, id, i)))
	}
	r.cluster.Compact()
	if commits := r.mustDrain(); messages(commits) != 3 || commits[0].Offsets[0] != 5 {
		t.Fatalf("commits: %+v", commits)
	}
	r.expect(`{"id":1,"v":0}`, `{"id":2,"v":3}`, `{"id":3,"v":4}`)
}

func TestLostOffsetsAreAnError(t *testing.T) {
	for name, lose := range map[string]func(*rig){
		"retention": func(r *rig) {
			r.send(0, `{"id":2}`, `{"id":3}`)
			r.must(r.cluster.DeleteRecords(topic, 0, 2))
		},
		"a new topic": func(r *rig) {
			r.recreateTopic(nil)
			r.send(0, `{"id":3}`, `{"id":3}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.send(0, `{"id":1}`)
			r.mustDrain()
			lose(r)
			if _, err := r.drain(); !errors.Is(err, kafka.ErrOffsetsLost) {
				t.Fatalf("got %v", err)
			}
			r.options.Checkpoint = "afresh"
			r.mustDrain()
			r.expect(`{"id":1}`, `{"id":3}`)
		})
	}
}

// onLog calls a function with each line of a log.
type onLog func(line string)

func (f onLog) Write(line []byte) (int, error) {
	f(string(line))
	return len(line), nil
}

func TestRetentionOvertakesAConsumer(t *testing.T) {
	r := newRig(t, 1)
	r.send(0, `{"id":1}`, `{"id":2}`)
	r.options.Table.Logger = slog.New(slog.NewTextHandler(onLog(func(line string) {
		if strings.Contains(line, "consuming") { // the offsets have passed their first check
			r.must(r.cluster.DeleteRecords(topic, 0, 1))
		}
	}), &slog.HandlerOptions{Level: slog.LevelDebug}))
	if _, err := r.drain(); !errors.Is(err, kafka.ErrOffsetsLost) {
		t.Fatalf("got %v", err)
	}
}

func TestFollowsPartitionsAndColumns(t *testing.T) {
	r := newRig(t, 1)
	await := r.follow()
	r.send(0, `{"id":1,"at":{"x":1},"later":null}`)
	r.must(await(1))
	_, err := kadm.NewClient(r.producer).UpdatePartitions(t.Context(), 2, topic)
	r.must(err)
	r.producer = r.client()
	r.send(1, `{"id":2,"at":{"y":"a"},"later":1.5}`)
	r.must(await(1, 1))

	other := r.open()
	theirs := arrow.Field{Name: "theirs", Type: arrow.PrimitiveTypes.Float64, Nullable: true}
	_, err = other.Upsert(t.Context(), r.rows(append(other.Schema().Fields(), theirs), `{"id":3,"theirs":0.5}`), nil)
	r.must(err)
	r.send(0, `{"id":4}`, `{"id":5,"theirs":"2"}`)
	r.must(await(3, 1))
	r.expect(
		`{"id":1,"at":{"x":1,"y":null},"later":null,"theirs":null}`,
		`{"id":2,"at":{"x":null,"y":"a"},"later":1.5,"theirs":null}`,
		`{"id":3,"at":null,"later":null,"theirs":0.5}`,
		`{"id":4,"at":null,"later":null,"theirs":null}`,
		`{"id":5,"at":null,"later":null,"theirs":2.0}`,
	)
}

// rows makes input for another writer from JSON objects.
func (r *rig) rows(fields []arrow.Field, objects string) array.RecordReader {
	schema := arrow.NewSchema(fields, nil)
	batch, _, err := array.RecordFromJSON(arrowmemory.DefaultAllocator, schema, strings.NewReader("["+objects+"]"))
	r.must(err)
	rows, err := array.NewRecordReader(schema, []arrow.RecordBatch{batch})
	r.must(err)
	return rows
}

func TestNamesTextAndNulls(t *testing.T) {
	forEachCut(t, func(t *testing.T, feed func(*rig, ...*kgo.Record)) {
		r := newRig(t, 1)
		r.options.Config.Key = []string{"Order ID"}
		feed(r,
			kgo.StringRecord(`{"Order ID":"007","Ship to":{"Post code":" 0150 ","floor":null},"tags":[],"n":null}`),
			kgo.StringRecord(`{"order_id":"7","Ship to":{"Post code":"'-1","floor":3},"tags":[1.5],"n":true}`),
		)
		r.expect(
			`{"Order_ID":"007","Ship_to":{"Post_code":" 0150 ","floor":null},"tags":[],"n":null}`,
			`{"Order_ID":"7","Ship_to":{"Post_code":"'-1","floor":3},"tags":[1.5],"n":true}`,
		)
	})
}

func TestOrderingIsNeverTextByAccident(t *testing.T) {
	t.Run("Go's times", func(t *testing.T) {
		r := newRig(t, 1)
		r.options.Config.OrderBy = []string{"at"}
		r.send(0, `{"id":1,"at":"2024-01-02T03:04:04.500000001Z"}`, `{"id":1,"at":"2024-01-02T03:04:04Z"}`)
		r.mustDrain()
		r.expect(`{"id":1,"at":"2024-01-02T03:04:04.5Z"}`)
	})
	t.Run("other text", func(t *testing.T) {
		r := newRig(t, 1)
		r.options.Config.OrderBy = []string{"v"}
		r.send(0, `{"id":1,"v":"v9"}`, `{"id":1,"v":"v10"}`)
		r.expectFailure(textual.ErrTextOrdering)
		r.expectNoTable()
		r.options.Schema = arrow.NewSchema([]arrow.Field{{Name: "v", Type: arrow.BinaryTypes.String}}, nil)
		r.mustDrain()
		r.expect(`{"v":"v9","id":1}`)
	})
}

func TestTableWithoutAKey(t *testing.T) {
	r := newRig(t, 1)
	r.options.Config = table.Config{Name: "t"}
	schema := arrow.NewSchema([]arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64}}, nil)
	created, err := table.Create(t.Context(), "", schema, table.Config{Name: "t", Keyless: true}, r.options.Table)
	r.must(err)
	r.must(created.Close())
	r.expectFailure(nil, "needs a key")
}

func TestRefusedSettings(t *testing.T) {
	brokers := newRig(t, 1).cluster.ListenAddrs()
	registry := &kafka.Registry{URL: "http://user:secret@" + brokers[0]}
	for want, source := range map[string]kafka.Source{
		"needs a broker":   {Topic: topic},
		"without a scheme": {Topic: topic, Brokers: []string{"user:secret@" + brokers[0]}},
		"no credentials":   {Topic: topic, Brokers: brokers, Registry: registry},
		"name the key":     {Topic: topic, Brokers: brokers},
	} {
		err := kafka.Stream(t.Context(), t.TempDir(), source, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
