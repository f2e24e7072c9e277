package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirlake/weir/memory"
	"github.com/weirlake/weir/source/files"
	"github.com/weirlake/weir/source/kafka"
)

var truncateChoices = map[string]kafka.Truncate{
	"stop":  kafka.TruncateStop,
	"apply": kafka.TruncateApply,
	"skip":  kafka.TruncateSkip,
}

// debeziumFlags mean nothing for another format.
var debeziumFlags = []string{"on-truncate", "placeholder", "trust-defaults", "trust-null-arrays"}

type streamCommand struct {
	tableFlags
	brokers  brokerFlags
	registry registryFlags

	source         kafka.Source
	stream         kafka.Options
	debezium       kafka.Debezium
	flushBytes     memoryFlag
	format         string
	schema         string
	onTruncate     string
	metricsAddress string
	out            *printer
}

func newStreamCommand() *cobra.Command {
	s := &streamCommand{format: "json", onTruncate: "stop"}
	cmd := &cobra.Command{
		Use:   "stream TABLE",
		Short: "Upsert a Kafka topic's messages, exactly once",
		Long: `Stream upserts rows, or Debezium's change events, in JSON or Avro, and prints a
line for each commit. The offsets are stored in the commits, so it can be killed
at any moment and run again. On SIGTERM it commits what it has read and exits with 0.

For SASL, the password comes from ` + kafkaPasswordVariable + ` or --sasl-password-file.
A schema registry's login comes from ` + registryUserVariable + ` and ` + registryPasswordVariable + `.`,
		Example: `  weir stream ./orders --brokers localhost:9092 --topic orders --key id --order-by updated_at
  weir stream ./rides --brokers localhost:9092 --topic rides --key id \
    --format avro --schema-registry http://localhost:8081 --metrics localhost:9464
  weir stream s3://lake/customers --brokers kafka:9093 --topic shop.public.customers \
    --format debezium --tls --sasl scram-sha-512 --sasl-user weir --dead-letters bad.jsonl`,
		Args: arguments,
		RunE: s.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&s.source.Brokers, "brokers", nil, "`addresses` of one or more brokers, as HOST:PORT")
	flags.StringVar(&s.source.Topic, "topic", "", "`name` of the topic to read")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("brokers"), cmd.MarkFlagRequired("topic")))
	addChoice(cmd, &s.format, "format", "what the messages are", "json", "avro", "debezium")
	flags.DurationVar(&s.stream.FlushInterval, "flush-interval", 10*time.Second, "time between commits")
	flags.Var(&s.flushBytes, "flush-bytes", "commit early once this much waits (default 256MiB)")
	flags.IntVar(&s.stream.Consumers, "consumers", 0,
		"consumers wanted, fitted to the partitions (default: one for each core)")
	flags.StringVar(&s.stream.Checkpoint, "checkpoint", "", "`name` of the offsets in the table (default kafka:TOPIC)")
	flags.StringVar(&s.stream.DeadLetters, "dead-letters", "", "append bad messages to this `file` and go on")
	flags.BoolVar(&s.stream.StopAtEnd, "stop-at-end", false, "exit once the table has what the topic holds now")
	flags.StringVar(&s.schema, "schema", "", "`types` of new columns, such as id:string,price:decimal(10,2)")
	flags.StringVar(&s.metricsAddress, "metrics", "",
		"serve /metrics for Prometheus, and /healthz, at this `HOST:PORT`")
	s.addDebezium(cmd)
	s.brokers.addSecurity(cmd)
	s.registry.add(cmd)
	addConfigFlags(cmd, &s.stream.Config)
	s.addWrite(cmd)
	s.out = newPrinter(cmd)
	return cmd
}

func (s *streamCommand) addDebezium(cmd *cobra.Command) {
	flags := cmd.Flags()
	addChoice(cmd, &s.onTruncate, "on-truncate", "what to do when Debezium reports a truncate", "stop", "apply", "skip")
	flags.StringVar(&s.debezium.Placeholder, "placeholder", "",
		"Debezium's unavailable.value.placeholder, if it is not the default `text`")
	flags.BoolVar(&s.debezium.TrustDefaults, "trust-defaults", false,
		"Debezium's converter does not put a column's default in the place of null")
	flags.BoolVar(&s.debezium.TrustNullArrays, "trust-null-arrays", false,
		"a null array or shape in an update from PostgreSQL is null, since none is large")
}

func (s *streamCommand) run(cmd *cobra.Command, args []string) error {
	if err := s.applyFormat(cmd); err != nil {
		return err
	}
	if err := s.applySecurity(); err != nil {
		return err
	}
	s.stream.Table = s.options(cmd)
	s.stream.FlushBytes = s.flushBytes.bytes
	s.stream.OnCommit = s.printCommit
	s.fitMemory()
	if s.metricsAddress != "" {
		server, err := serveMetrics(cmd.Context(), s.metricsAddress, &s.stream)
		if err != nil {
			return fmt.Errorf("--metrics: %w", err)
		}
		defer server.close()
	}
	return withStreamAdvice(kafka.Stream(cmd.Context(), args[0], s.source, &s.stream))
}

func (s *streamCommand) applyFormat(cmd *cobra.Command) (err error) {
	switch {
	case s.format == "debezium":
		s.debezium.OnTruncate = truncateChoices[s.onTruncate]
		s.stream.Debezium = &s.debezium
	case slices.ContainsFunc(debeziumFlags, cmd.Flags().Changed):
		return usagef("--on-truncate, --placeholder and the --trust flags need --format debezium")
	case s.format == "avro" && s.registry.url == "":
		return usagef("--format avro needs --schema-registry URL")
	}
	if s.schema == "" {
		return nil
	}
	s.stream.Schema, err = files.ParseSchema(s.schema)
	if err != nil {
		return usagef("--schema: %w", err)
	}
	return nil
}

func (s *streamCommand) applySecurity() (err error) {
	s.source.TLS, err = s.brokers.tlsConfig()
	if err != nil {
		return err
	}
	s.source.SASL, err = s.brokers.login()
	if err != nil {
		return err
	}
	s.source.Registry, err = s.registry.registry()
	return err
}

func (s *streamCommand) printCommit(c kafka.Commit) {
	read := count(c.Messages, "message")
	if s.stream.DeadLetters != "" {
		read += ", " + count(c.DeadLetters, "dead letter")
	}
	// The table matters more than the report, so the stream outlives its reader.
	_ = s.out.print(c, read+", "+summary(c.Result, c.Took))
}

// withStreamAdvice adds the flag that gets a stream past an error.
func withStreamAdvice(err error) error {
	_, atMessage := errors.AsType[*kafka.MessageError](err)
	switch {
	case errors.Is(err, kafka.ErrTruncated):
		return fmt.Errorf("%w\nChoose with --on-truncate apply or --on-truncate skip", err)
	case errors.Is(err, kafka.ErrMaybeDefault):
		return fmt.Errorf("%w\nIf the connector had that setting when it sent this, use --trust-defaults", err)
	case errors.Is(err, kafka.ErrMaybeUnchanged):
		return fmt.Errorf("%w\nIf the table's rows are all under 2 KB, or it has that identity, "+
			"use --trust-null-arrays", err)
	case atMessage && !errors.Is(err, kafka.ErrUnsafeEvents):
		return fmt.Errorf("%w\nTo set such messages aside and go on, use --dead-letters FILE", err)
	}
	return err
}

// fitMemory allows for consumers, which make garbage while a commit has the whole budget.
func (s *streamCommand) fitMemory() {
	if s.memory.bytes == 0 {
		return
	}
	half := s.memory.usable() / 2 // most of the budget's bytes are outside the Go heap
	s.stream.Table.Budget = memory.NewBudget(half)
	debug.SetMemoryLimit(half)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(60)
	}
}
