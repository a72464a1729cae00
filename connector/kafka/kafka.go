// Package kafka has a spout and a sink for Apache Kafka. Start with [AddSpout] and [AddSink].
//
// The spout replaces storm-kafka-client, and can continue from its offsets or from those of the older storm-kafka. The
// sink writes in Kafka transactions if the topology is exactly-once. docs/connectors/kafka.md is the guide.
package kafka

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// Cluster says how to reach Kafka and how to authenticate. Set at most one of User, Kerberos and OAuth.
type Cluster struct {
	// Brokers lists the bootstrap servers, as host:port.
	Brokers []string `yaml:"brokers"`
	// TLS, if it is set, encrypts the connections to the brokers.
	TLS *connector.TLS `yaml:"tls"`
	// User and Password are for SASL authentication with a password.
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	// Mechanism is the SASL mechanism for a User: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512. The default is PLAIN.
	Mechanism string `yaml:"mechanism"`
	// Kerberos authenticates with the mechanism GSSAPI, and OAuth with OAUTHBEARER.
	Kerberos *connector.Kerberos `yaml:"kerberos"`
	OAuth    *OAuth              `yaml:"oauth"`

	// login is set by forTask. It is nil without SASL.
	login *login
}

func (c Cluster) validate() error {
	return cmp.Or(c.validateLogin(), connector.Required("brokers", len(c.Brokers) > 0))
}

// newClient returns a client that connects on first use. c must come from forTask.
func (c Cluster) newClient(task *topology.Task, options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.SeedBrokers(c.Brokers...), kgo.ClientID("gale"), kgo.MetadataMinAge(time.Second), kgo.DisableClientMetrics())
	if c.login != nil {
		options = append(options, kgo.SASL(c.login), kgo.WithHooks(c.login))
	}
	tlsConfig, err := c.TLS.Config(task)
	if err != nil {
		return nil, err
	}
	if tlsConfig != nil {
		options = append(options, kgo.DialTLSConfig(tlsConfig))
	}
	return kgo.NewClient(options...)
}
