package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/microflow/microflow/microflow"
)

// passwordVariable holds the SASL password, which a flag would show to every user of the machine.
const passwordVariable = "MICROFLOW_SASL_PASSWORD"

// kafkaFlags say how to reach Kafka.
type kafkaFlags struct {
	brokers                       []string
	tls                           bool
	authority, certificate, key   string
	mechanism, user, passwordFile string
}

func (k *kafkaFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&k.brokers, "brokers", nil, "keep the topics in the Kafka at `HOST:PORT,…`")
	flags.BoolVar(&k.tls, "tls", false, "connect to the brokers with TLS")
	flags.StringVar(&k.authority, "tls-ca", "", "trust the authority in this PEM `file` in place of the system's (implies --tls)")
	flags.StringVar(&k.certificate, "tls-cert", "", "present the client certificate in this PEM `file` (implies --tls)")
	flags.StringVar(&k.key, "tls-key", "", "the PEM `file` with the key of --tls-cert")
	flags.StringVar(&k.mechanism, "sasl", "", "log in with this `mechanism`: plain, scram-sha-256 or scram-sha-512")
	flags.StringVar(&k.user, "sasl-user", "", "log in under this `name`")
	flags.StringVar(&k.passwordFile, "sasl-password-file", "", "read the password from this `file` (default: $"+passwordVariable+")")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	cmd.MarkFlagsRequiredTogether("sasl", "sasl-user")
}

func (k *kafkaFlags) apply(options *microflow.Options) (err error) {
	for _, broker := range k.brokers {
		broker = strings.TrimSpace(broker)
		if _, _, err := net.SplitHostPort(broker); err != nil || strings.Contains(broker, "/") {
			return fmt.Errorf("--brokers takes HOST:PORT, such as 127.0.0.1:9092, not %q", broker)
		}
		options.Brokers = append(options.Brokers, broker)
	}
	secure := k.tls || k.authority != "" || k.certificate != ""
	switch {
	case k.brokers != nil && len(k.brokers) == 0:
		return errors.New("--brokers is empty; give HOST:PORT")
	case k.brokers == nil && (secure || k.mechanism != ""):
		return errors.New("the TLS and SASL flags are for Kafka; add --brokers")
	case secure:
		options.TLS, err = k.tlsConfig()
	}
	if err == nil && k.mechanism != "" {
		options.SASL, err = k.login()
	}
	return err
}

func (k *kafkaFlags) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if k.authority != "" {
		pem, err := os.ReadFile(k.authority)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s has no certificate; export one as PEM", k.authority)
		}
	}
	if k.certificate != "" {
		pair, err := tls.LoadX509KeyPair(k.certificate, k.key)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w; both must be PEM, and the key unencrypted", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (k *kafkaFlags) login() (microflow.SASL, error) {
	login := microflow.SASL{Mechanism: strings.ToLower(k.mechanism), User: k.user, Password: os.Getenv(passwordVariable)}
	if !slices.Contains([]string{"plain", "scram-sha-256", "scram-sha-512"}, login.Mechanism) {
		return login, fmt.Errorf("--sasl cannot be %q; choose from plain, scram-sha-256, scram-sha-512", k.mechanism)
	}
	if k.passwordFile != "" {
		text, err := os.ReadFile(k.passwordFile)
		if err != nil {
			return login, fmt.Errorf("--sasl-password-file: %w", err)
		}
		login.Password = strings.TrimRight(string(text), "\r\n")
	}
	if login.Password == "" {
		return login, errors.New("--sasl needs a password; set " + passwordVariable + ", or give --sasl-password-file")
	}
	return login, nil
}
