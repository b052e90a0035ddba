package connector

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/microflow/microflow/microflow/internal/log/kafka"
	"github.com/microflow/microflow/microflow/internal/operator"
	"github.com/microflow/microflow/microflow/internal/settings"
)

var kafkaAccessSettings = []operator.Setting{
	{Name: "brokers", Default: "those of `--brokers`, with its TLS and SASL", Doc: "`HOST:PORT`, or several separated by commas.", Local: true},
	{Name: "tls", Default: "`false`", Doc: "Whether to use TLS with `brokers`.", Local: true},
	{Name: "tls_ca", Default: "the system's", Doc: "A PEM file with the authority to trust.", Local: true},
	{Name: "tls_cert", Default: "none", Doc: "A PEM file with a client certificate and its key.", Local: true},
	{Name: "sasl", Default: "none", Doc: "`plain`, `scram-sha-256` or `scram-sha-512`.", Local: true},
	{Name: "user", Default: "none", Doc: "The name to log in under.", Local: true},
	{Name: "password", Default: "none", Doc: "A variable, such as `${KAFKA_PASSWORD}`.", Local: true},
}

// kafkaAccess is a user's topic, and the way to its brokers as the flow spells it.
type kafkaAccess struct {
	topic string
	// owner names the vertex among the cluster's groups and transactions.
	owner string
	setup *operator.Setup
	local map[string]string
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

func checkKafkaAccess(s *operator.Setup) kafkaAccess {
	n := s.Settings
	a := kafkaAccess{owner: "microflow." + s.Flow + "." + s.Vertex, setup: s, local: map[string]string{}}
	var ok bool
	if a.topic, ok = n.Require("topic", "readings").Value(); ok && !topicName.MatchString(a.topic) {
		n.Get("topic").Failf("%q cannot name a Kafka topic; use up to 249 ASCII letters, digits, ., _ and -", a.topic)
	}
	for _, setting := range kafkaAccessSettings {
		switch node := n.Get(setting.Name); {
		case setting.Name == "brokers" && node.Exists():
			a.local["brokers"] = strings.Join(node.Strings(), ",")
		case node.Exists() && !n.Get("brokers").Exists():
			node.Failf("%s applies to the vertex's own brokers; add brokers, or use the flags of run", setting.Name)
		default:
			a.local[setting.Name] = node.String("")
		}
	}
	if password := n.Get("password"); password.Kind == settings.Scalar && !password.IsVariable() {
		password.FailWith("password: ${KAFKA_PASSWORD}", "a password here would be copied into generated files and the log; take it from a variable, with no default")
	}
	if n.Get("sasl").Exists() || n.Get("user").Exists() || n.Get("password").Exists() {
		n.Require("sasl", "scram-sha-512")
		n.Require("user", "plant")
		n.Require("password", "${KAFKA_PASSWORD}")
	}
	return a
}

func (a *kafkaAccess) connect(ctx context.Context, env *operator.Environment, options ...kgo.Opt) (*kgo.Client, error) {
	values := map[string]string{}
	for _, setting := range kafkaAccessSettings {
		var err error
		if values[setting.Name], err = settings.Resolve(a.local[setting.Name]); err != nil {
			return nil, fmt.Errorf("%s: %w", setting.Name, err)
		}
	}
	config := env.Kafka
	if a.local["brokers"] != "" {
		secure, err := a.tlsConfig(values)
		if err != nil {
			return nil, err
		}
		config = kafka.Config{
			Brokers: strings.Fields(strings.ReplaceAll(values["brokers"], ",", " ")), TLS: secure, Notify: config.Notify,
			Mechanism: values["sasl"], User: values["user"], Password: values["password"],
		}
	}
	if len(config.Brokers) == 0 {
		return nil, errors.New("it has no brokers; give it brokers: HOST:PORT, or run with --brokers")
	}
	return config.Connect(ctx, options...)
}

func (a *kafkaAccess) tlsConfig(values map[string]string) (*tls.Config, error) {
	wanted, err := strconv.ParseBool(cmp.Or(values["tls"], "false"))
	if err != nil {
		return nil, fmt.Errorf("tls must be true or false, not %q", values["tls"])
	} else if !wanted && values["tls_ca"]+values["tls_cert"] == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if path := values["tls_ca"]; path != "" {
		pem, err := os.ReadFile(a.setup.Path(path))
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls_ca: %w", cmp.Or(err, errors.New("the file has no certificate; export one as PEM")))
		}
	}
	if path := values["tls_cert"]; path != "" {
		pair, err := tls.LoadX509KeyPair(a.setup.Path(path), a.setup.Path(path))
		if err != nil {
			return nil, fmt.Errorf("tls_cert: %w; put the certificate and its unencrypted key in one PEM file", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// partitions returns how many the topic has now, which kadm's cache would not.
func (a *kafkaAccess) partitions(ctx context.Context, client *kgo.Client) (int, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &a.topic}}
	response, err := request.RequestWith(ctx, client)
	if err != nil || len(response.Topics) == 0 {
		return 0, cmp.Or(err, error(kerr.UnknownTopicOrPartition))
	}
	return len(response.Topics[0].Partitions), kerr.ErrorForCode(response.Topics[0].ErrorCode)
}
