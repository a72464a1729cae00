package kerberos

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	gssapi "github.com/twmb/franz-go/pkg/sasl/kerberos"
)

// Name makes a login a mechanism of Kafka's client, together with Authenticate.
func (*Login) Name() string { return "GSSAPI" }

// Authenticate begins a login at the broker with this host and port.
func (l *Login) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	server := l.principalAt(host)
	t, err := l.cacheOf(server).Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	// Older keys sign the last messages in another form, which gokrb5 lacks.
	if !slices.Contains(aesTypes, t.keyType) {
		return nil, nil, fmt.Errorf("the Kerberos ticket for %s has a key of type %d, but Kafka's client needs AES; give that principal keys of AES, and allow them in krb5.conf", server, t.keyType)
	}
	service, instance, _ := strings.Cut(server, "/")
	return gssapi.Auth{Client: t.client, Service: service}.AsMechanism().Authenticate(ctx, instance)
}
