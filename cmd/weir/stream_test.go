package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/weirlake/weir/internal/storetest"
)

const brokerPassword = "open-sesame"

// secureBroker needs TLS and a login. It returns the flags that reach its topic.
func secureBroker(t *testing.T, messages ...string) []string {
	certified := httptest.NewTLSServer(nil) // for its certificate of 127.0.0.1
	certified.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})
	storetest.Must(t, os.WriteFile(authority, certificate, 0o600))
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"),
		kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "weir", brokerPassword),
		kfake.Superuser("SCRAM-SHA-256", "weir", brokerPassword),
		kfake.Superuser("SCRAM-SHA-512", "weir", brokerPassword))
	storetest.Must(t, err)
	t.Cleanup(cluster.Close)

	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("orders"),
		kgo.DialTLSConfig(&tls.Config{RootCAs: roots}),
		kgo.SASL(plain.Auth{User: "weir", Pass: brokerPassword}.AsMechanism()))
	storetest.Must(t, err)
	defer producer.Close()
	for _, message := range messages {
		storetest.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(message)).FirstErr())
	}
	broker := cluster.ListenAddrs()[0]
	return []string{"--brokers", broker, "--topic", "orders", "--tls-ca", authority, "--sasl-user", "weir"}
}

func TestStream(t *testing.T) {
	source := secureBroker(t, `{"id":1}`, `{"id":2}`, `{"id":`, `{"id":3}`)
	dir := t.TempDir()
	passwordFile, letters := filepath.Join(dir, "password"), filepath.Join(dir, "bad.jsonl")
	storetest.Must(t, os.WriteFile(passwordFile, []byte(brokerPassword+"\n"), 0o600))
	for _, c := range []struct {
		password string
		flags    []string
		code     int
		want     string
	}{
		{"", []string{"--sasl", "plain"}, exitUsage, kafkaPasswordVariable},
		{"", []string{"--sasl", "plain", "--sasl-password-file", brokerPassword}, exitFailed, "no such file"},
		{brokerPassword + "-not", []string{"--sasl", "plain"}, exitFailed, "reading topic orders"},
		{brokerPassword, []string{"--sasl", "plain", "--on-truncate", "skip"}, exitUsage, "--format debezium"},
		{brokerPassword, []string{"--sasl", "plain", "--topic", "other"}, exitFailed, "UNKNOWN_TOPIC"},
		{brokerPassword, []string{"--sasl", "scram-sha-256"}, exitFailed, "partition 0, offset 2"},
		{brokerPassword, []string{"--sasl", "plain", "--format", "avro"}, exitUsage, "--schema-registry"},
		{"", []string{"--sasl", "scram-sha-512", "--sasl-password-file", passwordFile, "--dead-letters", letters},
			exitOK, "2 messages, 1 dead letter, "},
		{brokerPassword, []string{"--sasl", "plain", "--dead-letters", letters, "--checkpoint", "b", "--json"},
			exitOK, `"messages":4,"dead_letters":1,"offsets":[4]`},
		{brokerPassword, []string{"--sasl", "plain", "--dead-letters", letters, "--checkpoint=c", "--format=debezium"},
			exitFailed, "all bad: 4 in a row"},
	} {
		t.Setenv(kafkaPasswordVariable, c.password)
		var output sharedBuffer
		command := []string{"stream", filepath.Join(dir, "orders"), "--key", "id", "--stop-at-end", "-v"}
		code := run(t.Context(), slices.Concat(command, source, c.flags), nil, &output, &output)
		text := output.String()
		if code != c.code || !strings.Contains(text, c.want) || strings.Contains(text, brokerPassword) {
			t.Errorf("%v: exit code %d, output:\n%s", c.flags, code, &output)
		}
	}
}

// sharedBuffer takes the output of a stream's goroutines.
type sharedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
