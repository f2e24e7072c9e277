package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	feedTopic      = "rides"
	feedPartitions = 4
	sendsPerSecond = 20
)

// A feed is messages that were encoded ahead, and a broker in this process.
// Both are cheap, since they share the cores with Weir.
type feed struct {
	path     string
	rate     int
	messages int64
	broker   *kfake.Cluster
	took     time.Duration // to send them
}

// newFeed encodes one upsert of the model for each second.
func newFeed(path string, format streamFormat, m *model, rate, seconds int) (_ *feed, err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	f := &feed{path: path, rate: rate}
	out := bufio.NewWriterSize(file, mib)
	save := func(key, value []byte) {
		for _, part := range [][]byte{key, value} {
			sized := binary.AppendUvarint(out.AvailableBuffer(), uint64(len(part)))
			_, _ = out.Write(append(sized, part...)) // Flush reports a failure
		}
	}
	for range seconds {
		rows := m.next(opUpsert)
		for err == nil && rows.Next() {
			f.messages += rows.RecordBatch().NumRows()
			err = format.encode(rows.RecordBatch(), save)
		}
		rows.Release()
	}
	if err = errors.Join(err, out.Flush()); err != nil {
		return nil, err
	}
	f.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(feedPartitions, feedTopic))
	return f, err
}

// send produces the messages at the feed's rate.
func (f *feed) send(ctx context.Context, began time.Time) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // only read
	client, err := kgo.NewClient(
		kgo.SeedBrokers(f.broker.ListenAddrs()...), kgo.DefaultProduceTopic(feedTopic), kgo.DisableClientMetrics(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	defer client.Close()
	saved := bufio.NewReaderSize(file, mib)
	records := make([]*kgo.Record, max(1, f.rate/sendsPerSecond))
	for i := range records {
		records[i] = new(kgo.Record)
	}
	for sent := int64(0); sent < f.messages; {
		next := records[:min(int64(len(records)), f.messages-sent)]
		for i, r := range next {
			key, keyErr := readSized(saved, r.Key)
			value, valueErr := readSized(saved, r.Value)
			if err := errors.Join(keyErr, valueErr); err != nil {
				return err
			}
			*r = kgo.Record{Key: key, Value: value, Partition: int32(i * feedPartitions / len(next))}
		}
		sent += int64(len(next))
		time.Sleep(time.Until(began.Add(time.Duration(sent) * time.Second / time.Duration(f.rate))))
		if err := client.ProduceSync(ctx, next...).FirstErr(); err != nil {
			return err
		}
	}
	f.took = time.Since(began)
	return nil
}

// trim frees the broker of messages that are in the table.
func (f *feed) trim(offsets []int64) (err error) {
	for partition, offset := range offsets {
		err = errors.Join(err, f.broker.DeleteRecords(feedTopic, int32(partition), offset))
	}
	return err
}

// readSized reads a length and that many bytes, into a buffer that it may reuse.
func readSized(in *bufio.Reader, buffer []byte) ([]byte, error) {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, err
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err = io.ReadFull(in, buffer)
	return buffer, err
}
