package httpauth

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/auth/kerberos"
	"github.com/gale/gale/internal/auth/keystore"
	"github.com/gale/gale/internal/auth/thriftauth"
	"github.com/gale/gale/internal/conf"
)

// NewRoundTripper makes plain authenticate as the clients of Nimbus do: with their key stores, and with the JAAS
// section StormClient when a server asks for a login. Requests must have no body, since they may be sent twice.
func NewRoundTripper(cfg conf.Config, plain *http.Transport) http.RoundTripper {
	if cfg[thriftauth.ClientKeyStorePrefix+".truststore.path"] != nil {
		stores := keystore.Of(cfg, thriftauth.ClientKeyStorePrefix)
		plain.DialTLSContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			host, _, _ := net.SplitHostPort(address)
			settings, err := stores.Client(host, conf.TLSVerifyHost.Get(cfg))
			if err != nil {
				return nil, err
			}
			conn, err := plain.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return tls.Client(conn, settings), nil
		}
	}
	return loginRoundTripper{plain, cfg}
}

type loginRoundTripper struct {
	*http.Transport
	cfg conf.Config
}

func (c loginRoundTripper) RoundTrip(r *http.Request) (*http.Response, error) {
	confidential := r.URL.Scheme == "https"
	response, err := c.Transport.RoundTrip(r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) {
			confidential = confidential || auth.HostOf(info.Conn.RemoteAddr().String()).IsLoopback()
		},
	})))
	if err != nil || response.StatusCode != http.StatusUnauthorized || response.Header.Get("WWW-Authenticate") == "" {
		return response, err
	}
	_ = response.Body.Close()
	section, err := jaas.Require(c.cfg, jaas.Client)
	if err != nil {
		return nil, err
	}
	r = r.Clone(r.Context())
	switch scheme, _, _ := strings.Cut(response.Header.Get("WWW-Authenticate"), " "); {
	case scheme == "Negotiate":
		token, err := kerberos.Token(r.Context(), section, "HTTP/"+strings.ToLower(r.URL.Hostname()))
		if err != nil {
			return nil, err
		}
		r.Header.Set("Authorization", "Negotiate "+base64.StdEncoding.EncodeToString(token))
	case confidential:
		r.SetBasicAuth(section["username"], section["password"])
	default:
		return nil, errors.New("it asks for a password, which is sent only over HTTPS or loopback")
	}
	return c.Transport.RoundTrip(r)
}
