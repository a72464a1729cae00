// Package kafka reads and writes Apache Kafka.
package kafka

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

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
	// Mechanism is PLAIN, which is the default, SCRAM-SHA-256 or SCRAM-SHA-512.
	Mechanism string `yaml:"mechanism"`
}

func (c Cluster) validate() error {
	if c.mechanism(nil) == nil {
		return fmt.Errorf("mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, not %q", c.Mechanism)
	}
	return connector.Required("brokers", len(c.Brokers) > 0)
}

func (c Cluster) mechanism(task *topology.Task) sasl.Mechanism {
	scrambled := func(context.Context) (scram.Auth, error) {
		password, err := c.Password.Reveal(task)
		return scram.Auth{User: c.User, Pass: password}, err
	}
	switch strings.ToUpper(c.Mechanism) {
	case "", "PLAIN":
		return plain.Plain(func(ctx context.Context) (plain.Auth, error) {
			auth, err := scrambled(ctx)
			return plain.Auth{User: auth.User, Pass: auth.Pass}, err
		})
	case "SCRAM-SHA-256":
		return scram.Sha256(scrambled)
	case "SCRAM-SHA-512":
		return scram.Sha512(scrambled)
	}
	return nil
}

// client connects when it is first used.
func (c Cluster) client(task *topology.Task, options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.SeedBrokers(c.Brokers...), kgo.ClientID("gale"), kgo.MetadataMinAge(time.Second), kgo.DisableClientMetrics())
	if c.User != "" {
		options = append(options, kgo.SASL(c.mechanism(task)))
	}
	secure, err := c.TLS.Config(task)
	if err != nil {
		return nil, err
	}
	if secure != nil {
		options = append(options, kgo.DialTLSConfig(secure))
	}
	return kgo.NewClient(options...)
}
