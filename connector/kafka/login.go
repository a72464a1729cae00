package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/gale/gale/connector/internal/kerberos"
	"github.com/gale/gale/connector/internal/renewal"
	"github.com/gale/gale/topology"
)

// These are the names of the SASL mechanisms.
const (
	plainName    = "PLAIN"
	scram256Name = "SCRAM-SHA-256"
	scram512Name = "SCRAM-SHA-512"
	gssapiName   = "GSSAPI"
	oauthName    = "OAUTHBEARER"
)

// mechanismName returns the configured mechanism, or else the one that the other settings imply.
func (c Cluster) mechanismName() string {
	switch {
	case c.Mechanism != "":
		return strings.ToUpper(c.Mechanism)
	case c.Kerberos != nil:
		return gssapiName
	case c.OAuth != nil:
		return oauthName
	}
	return plainName
}

func (c Cluster) validateLogin() error {
	hasPassword := c.User != "" || c.Password != ""
	switch name := c.mechanismName(); {
	case !slices.Contains([]string{plainName, scram256Name, scram512Name, gssapiName, oauthName}, name):
		return fmt.Errorf("mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, GSSAPI or OAUTHBEARER, not %q", c.Mechanism)
	case c.Kerberos != nil && (c.OAuth != nil || hasPassword), c.OAuth != nil && hasPassword:
		return errors.New("set only one of kerberos, oauth, and user with password")
	case (name == gssapiName) != (c.Kerberos != nil):
		return errors.New("the mechanism GSSAPI needs the setting kerberos, which goes with no other")
	case (name == oauthName) != (c.OAuth != nil):
		return errors.New("the mechanism OAUTHBEARER needs the setting oauth, which goes with no other")
	}
	return cmp.Or(kerberos.Validate(c.Kerberos), c.OAuth.validate())
}

// login is a task's SASL mechanism. It reports failures itself, because the client retries without reporting them.
type login struct {
	sasl.Mechanism
	task *topology.Task
	// advice says what to check if a broker refuses the login. onRefused is then called to replace the ticket or token.
	advice    string
	onRefused func(host string)

	mu         sync.Mutex
	reportedAt time.Time
}

// forTask returns a copy of c whose clients share one login, and therefore its tickets or its token.
func (c Cluster) forTask(task *topology.Task) Cluster {
	if c.User != "" || c.Kerberos != nil || c.OAuth != nil {
		c.login = c.newLogin(task)
	}
	return c
}

func (c Cluster) newLogin(task *topology.Task) *login {
	l := &login{task: task, advice: "user and password", onRefused: func(string) {}}
	switch c.mechanismName() {
	case plainName:
		l.Mechanism = plain.Plain(func(context.Context) (plain.Auth, error) {
			password, err := c.Password.Reveal(task)
			return plain.Auth{User: c.User, Pass: password}, err
		})
	case scram256Name:
		l.Mechanism = scram.Sha256(c.scramAuth(task))
	case scram512Name:
		l.Mechanism = scram.Sha512(c.scramAuth(task))
	case gssapiName:
		tickets := kerberos.NewLogin(task, *c.Kerberos, "kafka")
		l.Mechanism = tickets
		l.onRefused = tickets.Refused
		l.advice = "kerberos.service, the clocks, and that the broker's keytab is up to date"
	case oauthName:
		l.useOAuth(c.OAuth)
	}
	return l
}

func (c Cluster) scramAuth(task *topology.Task) func(context.Context) (scram.Auth, error) {
	return func(context.Context) (scram.Auth, error) {
		password, err := c.Password.Reveal(task)
		return scram.Auth{User: c.User, Pass: password}, err
	}
}

func (l *login) useOAuth(o *OAuth) {
	get := func(context.Context) (string, error) { return o.readToken(l.task) }
	if o.TokenURL != "" {
		tokens := renewal.New(func(ctx context.Context) (string, time.Time, error) { return o.fetchToken(ctx, l.task) }, l.task.ReportError)
		get, l.onRefused = tokens.Get, func(string) { tokens.Refused() }
	}
	l.advice = "the token's expiry, issuer, audience and scope, and oauth.extensions"
	l.Mechanism = oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := get(ctx)
		return oauth.Auth{Token: token, Extensions: o.Extensions}, err
	})
}

// credentialError means that no ticket, token or password could be obtained. It is temporary, so the client retries as
// it does for a broker that is down. It has no Unwrap, because the client would take a failed connection to the KDC for
// a failed connection to the broker.
type credentialError struct{ error }

func (credentialError) Temporary() bool { return true }

func (l *login) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	session, first, err := l.Mechanism.Authenticate(ctx, address)
	if err != nil && ctx.Err() == nil {
		l.report(err)
		err = credentialError{err}
	}
	return session, first, err
}

// OnBrokerConnect implements kgo.HookBrokerConnect. It reports the logins that a broker has refused.
func (l *login) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		l.onRefused(broker.Host)
		l.report(fmt.Errorf("the broker %s refuses the login by %s; check %s (%w)", broker.Host, l.Name(), l.advice, err))
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		l.report(fmt.Errorf("the broker %s takes no login by %s at port %d; check the port and the mechanism (%w)", broker.Host, l.Name(), broker.Port, err))
	}
}

// reportInterval is the minimum time between two reports, because all connections fail with the same error.
const reportInterval = 5 * time.Second

func (l *login) report(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.reportedAt) >= reportInterval {
		l.reportedAt = time.Now()
		l.task.ReportError(err)
	}
}
