package kafka_test

import (
	"context"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirlake/weir/source/kafka"
	"github.com/weirlake/weir/table"
)

func ExampleStream() {
	cluster := clusterWith("orders", `{"id":1,"status":"new"}`, `{"id":2,"status":"new"}`, `{"id":1,"status":"paid"}`)
	defer cluster.Close()

	source := kafka.Source{Brokers: cluster.ListenAddrs(), Topic: "orders"}
	err := kafka.Stream(context.Background(), "mem://orders", source, &kafka.Options{
		Config:    table.Config{Key: []string{"id"}},
		StopAtEnd: true, // a service leaves this out, and cancels the context to stop
		OnCommit: func(c kafka.Commit) {
			fmt.Println(c.Messages, "messages,", c.Inserted, "rows, offsets", c.Offsets)
		},
	})
	if err != nil {
		log.Print(err)
	}
	// Output: 3 messages, 2 rows, offsets [3]
}

func ExampleStream_debezium() {
	cluster := clusterWith("shop.public.customers",
		`{"op":"c","after":{"id":1,"name":"Ada"},"source":{"connector":"postgresql","lsn":100}}`,
		`{"op":"c","after":{"id":2,"name":"Max"},"source":{"connector":"postgresql","lsn":200}}`,
		`{"op":"d","before":{"id":2},"source":{"connector":"postgresql","lsn":300}}`)
	defer cluster.Close()

	source := kafka.Source{Brokers: cluster.ListenAddrs(), Topic: "shop.public.customers"}
	err := kafka.Stream(context.Background(), "mem://customers", source, &kafka.Options{
		Debezium:  &kafka.Debezium{OnTruncate: kafka.TruncateApply},
		Config:    table.Config{Key: []string{"id"}},
		StopAtEnd: true,
		OnCommit:  func(c kafka.Commit) { fmt.Println(c.Messages, "events,", c.Inserted, "row") },
	})
	if err != nil {
		log.Print(err)
	}
	// Output: 3 events, 1 row
}

// clusterWith stands in for a real cluster.
func clusterWith(topic string, messages ...string) *kfake.Cluster {
	cluster := kfake.MustCluster(kfake.SeedTopics(1, topic))
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic(topic))
	if err != nil {
		log.Fatal(err)
	}
	defer producer.Close()
	for _, message := range messages {
		if err := producer.ProduceSync(context.Background(), kgo.StringRecord(message)).FirstErr(); err != nil {
			log.Panic(err)
		}
	}
	return cluster
}
