package kerberos

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	gssapi "github.com/twmb/franz-go/pkg/sasl/kerberos"

	"github.com/gale/gale/internal/auth/krb5"
)

// Name implements franz-go's sasl.Mechanism.
func (*Login) Name() string { return "GSSAPI" }

// Authenticate implements franz-go's sasl.Mechanism. It begins a login at the broker whose address is host:port.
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
	if !krb5.IsAES(t.key) {
		return nil, nil, fmt.Errorf("the Kerberos ticket for %s has a key of type %d, but Kafka's client needs AES; give that principal keys of AES, and allow them in krb5.conf", server, t.key.KeyType)
	}
	service, instance, _ := strings.Cut(server, "/")
	return gssapi.Auth{Client: t.client, Service: service}.AsMechanism().Authenticate(ctx, instance)
}
