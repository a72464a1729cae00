// Package kafka reads and writes Apache Kafka.
package kafka

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// Cluster says how to reach Kafka.
type Cluster struct {
	// Brokers are some of them, as host:port.
	Brokers []string       `yaml:"brokers"`
	TLS     *connector.TLS `yaml:"tls"`
	// User turns SASL on.
	User     string           `yaml:"user"`
	Password connector.Secret `yaml:"password"`
	// Mechanism is PLAIN, which is the default for a User, SCRAM-SHA-256 or SCRAM-SHA-512.
	Mechanism string `yaml:"mechanism"`
	// Kerberos, in place of a User, logs in by GSSAPI, and OAuth by OAUTHBEARER.
	Kerberos *connector.Kerberos `yaml:"kerberos"`
	OAuth    *OAuth              `yaml:"oauth"`

	// login is nil without SASL.
	login *login
}

func (c Cluster) validate() error {
	return cmp.Or(c.validateLogin(), connector.Required("brokers", len(c.Brokers) > 0))
}

// newClient follows forTask. It connects when it is first used.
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
