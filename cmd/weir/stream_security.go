package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weirlake/weir/source/kafka"
)

const (
	kafkaUserVariable        = "WEIR_KAFKA_USER"
	kafkaPasswordVariable    = "WEIR_KAFKA_PASSWORD"
	registryUserVariable     = "WEIR_REGISTRY_USER"
	registryPasswordVariable = "WEIR_REGISTRY_PASSWORD"
)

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
	flags.StringVar(&b.passwordFile, "sasl-password-file", "",
		"`file` that holds the password (default $"+kafkaPasswordVariable+")")
}

func (b *brokerFlags) tlsConfig() (*tls.Config, error) {
	if !b.useTLS && b.caFile == "" && b.certFile == "" {
		return nil, nil
	}
	config, err := trusting(b.caFile)
	if err != nil {
		return nil, err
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
	user := cmp.Or(b.user, os.Getenv(kafkaUserVariable))
	password := os.Getenv(kafkaPasswordVariable)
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
		return nil, usagef("--sasl needs --sasl-user or $%s, and --sasl-password-file or $%s",
			kafkaUserVariable, kafkaPasswordVariable)
	case b.mechanism == "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case b.mechanism == "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	}
	return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
}

// trusting returns settings that trust a file's authorities, or the system's if there is no file.
func trusting(caFile string) (*tls.Config, error) {
	config := new(tls.Config)
	if caFile == "" {
		return config, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return config, nil
}

// registryFlags reach a schema registry. Its login comes from the environment.
type registryFlags struct{ url, caFile string }

func (r *registryFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.url, "schema-registry", "", "`URL` of the registry that has the schemas of Avro messages")
	flags.StringVar(&r.caFile, "schema-registry-ca", "", "PEM `file` of the authorities to trust for the registry")
}

// registry returns nil if there is none.
func (r *registryFlags) registry() (*kafka.Registry, error) {
	if r.url == "" {
		return nil, nil
	}
	config, err := trusting(r.caFile)
	if err != nil {
		return nil, err
	}
	return &kafka.Registry{
		URL:      r.url,
		User:     os.Getenv(registryUserVariable),
		Password: os.Getenv(registryPasswordVariable),
		TLS:      config,
	}, nil
}
