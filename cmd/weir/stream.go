package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/source/kafka"
)

const (
	kafkaUserVariable     = "WEIR_KAFKA_USER"
	kafkaPasswordVariable = "WEIR_KAFKA_PASSWORD"
)

var truncateChoices = map[string]kafka.Truncate{"stop": kafka.TruncateStop, "apply": kafka.TruncateApply, "skip": kafka.TruncateSkip}

type streamCommand struct {
	tableFlags
	brokerFlags
	source                  kafka.Source
	stream                  kafka.Options
	flushBytes              memoryFlag
	format, schema          string
	onTruncate, placeholder string
	out                     *printer
}

func newStreamCommand() *cobra.Command {
	s := &streamCommand{format: "json", onTruncate: "stop"}
	cmd := &cobra.Command{
		Use:   "stream TABLE",
		Short: "Upsert a Kafka topic's messages, exactly once",
		Long: `Stream upserts JSON rows, or Debezium's change events, and prints a line for each
commit. The offsets are stored in the commits, so it can be killed at any moment
and run again. On SIGTERM it commits what it has read and exits with 0.

For SASL, the password comes from ` + kafkaPasswordVariable + ` or --sasl-password-file.`,
		Example: `  weir stream ./orders --brokers localhost:9092 --topic orders --key id --order-by updated_at
  weir stream s3://lake/customers --brokers kafka:9093 --topic shop.public.customers \
    --format debezium --tls --sasl scram-sha-512 --sasl-user weir --dead-letters bad.jsonl`,
		Args: arguments,
		RunE: s.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&s.source.Brokers, "brokers", nil, "`addresses` of one or more brokers, as HOST:PORT")
	flags.StringVar(&s.source.Topic, "topic", "", "`name` of the topic to read")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("brokers"), cmd.MarkFlagRequired("topic")))
	addChoice(cmd, &s.format, "format", "what the messages are", "json", "debezium")
	flags.DurationVar(&s.stream.FlushInterval, "flush-interval", 10*time.Second, "time between commits")
	flags.Var(&s.flushBytes, "flush-bytes", "commit early once this much waits (default 256MiB)")
	flags.IntVar(&s.stream.Consumers, "consumers", 0, "consumers wanted, fitted to the partitions (default: one for each core)")
	flags.StringVar(&s.stream.Checkpoint, "checkpoint", "", "`name` of the offsets in the table (default kafka:TOPIC)")
	flags.StringVar(&s.stream.DeadLetters, "dead-letters", "", "append bad messages to this `file` and go on")
	flags.BoolVar(&s.stream.StopAtEnd, "stop-at-end", false, "exit once the table has what the topic holds now")
	addChoice(cmd, &s.onTruncate, "on-truncate", "what to do when Debezium reports a truncate", "stop", "apply", "skip")
	flags.StringVar(&s.placeholder, "placeholder", "", "Debezium's unavailable.value.placeholder, if it is not the default `text`")
	flags.StringVar(&s.schema, "schema", "", "`types` of new columns, such as id:string,price:decimal(10,2)")
	s.addSecurity(cmd)
	addConfigFlags(cmd, &s.stream.Config)
	s.addWrite(cmd)
	s.out = newPrinter(cmd)
	return cmd
}

func (s *streamCommand) run(cmd *cobra.Command, args []string) (err error) {
	if s.format == "debezium" {
		s.stream.Debezium = &kafka.Debezium{OnTruncate: truncateChoices[s.onTruncate], Placeholder: s.placeholder}
	} else if cmd.Flags().Changed("on-truncate") || s.placeholder != "" {
		return usagef("--on-truncate and --placeholder need --format debezium")
	}
	if s.schema != "" {
		if s.stream.Schema, err = files.ParseSchema(s.schema); err != nil {
			return usagef("--schema: %w", err)
		}
	}
	if s.source.TLS, err = s.tlsConfig(); err != nil {
		return err
	}
	if s.source.SASL, err = s.login(); err != nil {
		return err
	}
	s.stream.Table, s.stream.FlushBytes = s.options(cmd), s.flushBytes.bytes
	s.fitMemory()
	s.stream.OnCommit = func(c kafka.Commit) {
		// The table matters more than the report, so the stream outlives its reader.
		_ = s.out.print(c, count(c.Messages, "message")+", "+summary(c.Result, c.Took))
	}
	err = kafka.Stream(cmd.Context(), args[0], s.source, &s.stream)
	switch {
	case errors.Is(err, kafka.ErrTruncated):
		return fmt.Errorf("%w\nChoose with --on-truncate apply or --on-truncate skip", err)
	case errors.As(err, new(*kafka.MessageError)):
		return fmt.Errorf("%w\nTo set such messages aside and go on, use --dead-letters FILE", err)
	}
	return err
}

// fitMemory allows for consumers, which make garbage while a commit has the whole budget.
func (s *streamCommand) fitMemory() {
	if s.memory.bytes == 0 {
		return
	}
	s.stream.Table.Budget = memory.NewBudget(s.memory.usable() * 5 / 8)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(60)
	}
}

// brokerFlags secure the connections. None of them takes a secret.
type brokerFlags struct {
	useTLS                        bool
	caFile, certFile, keyFile     string
	mechanism, user, passwordFile string
}

func (b *brokerFlags) addSecurity(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&b.useTLS, "tls", false, "connect with TLS; the other --tls flags imply it")
	flags.StringVar(&b.caFile, "tls-ca", "", "PEM `file` of the authorities to trust (default: the system's)")
	flags.StringVar(&b.certFile, "tls-cert", "", "PEM `file` of the client's certificate")
	flags.StringVar(&b.keyFile, "tls-key", "", "PEM `file` of the client's private key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	addChoice(cmd, &b.mechanism, "sasl", "log in with this mechanism", "plain", "scram-sha-256", "scram-sha-512")
	flags.StringVar(&b.user, "sasl-user", "", "`name` to log in with (default $"+kafkaUserVariable+")")
	flags.StringVar(&b.passwordFile, "sasl-password-file", "", "`file` that holds the password (default $"+kafkaPasswordVariable+")")
}

func (b *brokerFlags) tlsConfig() (*tls.Config, error) {
	if !b.useTLS && b.caFile == "" && b.certFile == "" {
		return nil, nil
	}
	config := new(tls.Config)
	if b.caFile != "" {
		pem, err := os.ReadFile(b.caFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", b.caFile)
		}
	}
	if b.certFile != "" {
		pair, err := tls.LoadX509KeyPair(b.certFile, b.keyFile)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (b *brokerFlags) login() (sasl.Mechanism, error) {
	if b.mechanism == "" {
		if b.user != "" || b.passwordFile != "" {
			return nil, usagef("name the mechanism with --sasl")
		}
		return nil, nil
	}
	user, password := cmp.Or(b.user, os.Getenv(kafkaUserVariable)), os.Getenv(kafkaPasswordVariable)
	if b.passwordFile != "" {
		text, err := os.ReadFile(b.passwordFile)
		if err != nil {
			// The path is left out, in case it is the password itself.
			return nil, fmt.Errorf("--sasl-password-file: %w", errors.Unwrap(err))
		}
		password = strings.TrimRight(string(text), "\r\n")
	}
	switch {
	case user == "" || password == "":
		return nil, usagef("--sasl needs --sasl-user or $%s, and --sasl-password-file or $%s", kafkaUserVariable, kafkaPasswordVariable)
	case b.mechanism == "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case b.mechanism == "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	}
	return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
}
