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
	storetest.Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw}), 0o600))
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"),
		kfake.TLS(&tls.Config{Certificates: certified.TLS.Certificates}), kfake.EnableSASL(), kfake.Superuser("PLAIN", "weir", brokerPassword),
		kfake.Superuser("SCRAM-SHA-256", "weir", brokerPassword), kfake.Superuser("SCRAM-SHA-512", "weir", brokerPassword))
	storetest.Must(t, err)
	t.Cleanup(cluster.Close)

	roots := x509.NewCertPool()
	roots.AddCert(certified.Certificate())
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("orders"),
		kgo.DialTLSConfig(&tls.Config{RootCAs: roots}), kgo.SASL(plain.Auth{User: "weir", Pass: brokerPassword}.AsMechanism()))
	storetest.Must(t, err)
	defer producer.Close()
	for _, message := range messages {
		storetest.Must(t, producer.ProduceSync(t.Context(), kgo.StringRecord(message)).FirstErr())
	}
	return []string{"--brokers", cluster.ListenAddrs()[0], "--topic", "orders", "--tls-ca", authority, "--sasl-user", "weir"}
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
		{"", []string{"--sasl", "scram-sha-512", "--sasl-password-file", passwordFile, "--dead-letters", letters, "--json"},
			exitOK, `"messages":2,"dead_letters":1,"offsets":[4]`},
	} {
		t.Setenv(kafkaPasswordVariable, c.password)
		var output bytes.Buffer
		args := slices.Concat([]string{"stream", filepath.Join(dir, "orders"), "--key", "id", "--stop-at-end", "-v"}, source, c.flags)
		code := run(t.Context(), args, nil, &output, &output)
		if code != c.code || !strings.Contains(output.String(), c.want) || strings.Contains(output.String(), brokerPassword) {
			t.Errorf("%v: exit code %d, output:\n%s", c.flags, code, &output)
		}
	}
}
