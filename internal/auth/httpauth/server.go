// Package httpauth provides HTTPS and logins for the UI, the log viewer and DRPC over HTTP. [Server] is the daemon's
// side, and [NewRoundTripper] is the client's.
package httpauth

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/auth/jaas"
	"github.com/gale/gale/internal/auth/kerberos"
	"github.com/gale/gale/internal/auth/keystore"
	"github.com/gale/gale/internal/auth/sasl"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/server/web"
)

// Server holds the security settings of one daemon's HTTP server.
type Server struct {
	conf.HTTPSettings
	// TLS is nil for plain HTTP.
	TLS *tls.Config

	host      string
	passwords sasl.Passwords
	kerberos  *kerberos.Service
}

// New reads the settings of a daemon, which is ui, logviewer or drpc.
func New(cfg conf.Config, daemon string) (_ *Server, err error) {
	s := &Server{HTTPSettings: conf.HTTPSettingsOf(cfg, daemon)}
	s.host, _ = conf.HostName(cfg) // Without a host name, the server accepts one Host header fewer.
	clients := tls.NoClientCert
	if s.NeedsCertificate {
		clients = tls.RequireAndVerifyClientCert
	} else if s.WantsCertificate {
		clients = tls.VerifyClientCertIfGiven
	}
	if s.HTTPS {
		s.TLS, err = keystore.Of(cfg, daemon+".https").Server(clients)
	} else if s.NeedsCertificate {
		err = fmt.Errorf("%s.https.need.client.auth is set, so %[1]s.https.port must be", daemon)
	}
	for _, key := range []string{daemon + ".users", daemon + ".groups"} {
		if list := fmt.Sprint(cfg[key]); cfg[key] != nil && list != "[]" {
			err = fmt.Errorf("%s asks for protection that gale lacks; use %s and %s", key, conf.NimbusAuthorizer.Name, conf.NimbusUsers.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	return s, s.readFilter(cfg)
}

func (s *Server) readFilter(cfg conf.Config) error {
	param := func(name string) string { text, _ := s.FilterParams[name].(string); return text }
	switch {
	case s.Filter == "":
		return nil
	case s.Filter == "basic":
		section, err := jaas.Require(cfg, jaas.Server)
		users := section.Users()
		if err == nil && len(users) == 0 {
			err = fmt.Errorf("%s is basic, but the JAAS section %s lists nobody; add user_NAME=\"PASSWORD\"", s.FilterKey, jaas.Server)
		}
		s.passwords = func(name string) (string, bool) { password, known := users[name]; return password, known }
		return err
	case s.Filter == "AuthenticationFilter" && param("type") == "kerberos":
		var err error
		s.kerberos, err = kerberos.NewService(strings.Replace(param("kerberos.principal"), "_HOST", strings.ToLower(s.host), 1), param("kerberos.keytab"))
		if err != nil {
			err = fmt.Errorf("%s.params: %w", s.FilterKey, err)
		}
		return err
	}
	return fmt.Errorf("%s asks for protection that gale lacks: it has basic, and Hadoop's AuthenticationFilter of the type kerberos", s.FilterKey)
}

// RequiresLogin reports whether requests must be authenticated, by a filter or a client certificate.
func (s *Server) RequiresLogin() bool {
	return s.Filter != "" || s.HTTPS && (s.NeedsCertificate || s.WantsCertificate)
}

// Wrap puts authentication in front of a listener's handler. risk says what a stranger can do if no login is required,
// for the warning.
func (s *Server) Wrap(listener net.Listener, handler http.Handler, log *slog.Logger, risk string) (http.Handler, error) {
	loopback := auth.HostOf(listener.Addr().String()).IsLoopback()
	if err := s.checkPasswords(loopback); err != nil {
		return nil, err
	}
	if s.RequiresLogin() {
		handler = s.withLogin(handler, log)
	} else {
		auth.WarnIfExposed(log, listener, risk, s.FilterKey)
	}
	if loopback && !s.HTTPS {
		handler = s.checkHostHeader(handler)
	}
	return handler, nil
}

// CheckBindHost returns the error that [Server.Wrap] would for a listener on host. An empty host means all addresses.
func (s *Server) CheckBindHost(host string) error {
	if s.checkPasswords(false) == nil {
		return nil
	}
	address, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return err
	}
	return s.checkPasswords(address.IP.IsLoopback())
}

func (s *Server) checkPasswords(loopback bool) error {
	if s.passwords != nil && !s.HTTPS && !loopback {
		return fmt.Errorf("%s is basic, and passwords would cross the network in the clear: serve HTTPS, or listen on loopback", s.FilterKey)
	}
	return nil
}

// checkHostHeader prevents DNS rebinding, in which a web site points its own name at loopback and so passes for the
// same origin.
func (s *Server) checkHostHeader(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if _, notAddress := netip.ParseAddr(host); notAddress != nil && host != "localhost" && !strings.EqualFold(host, s.host) {
			web.WriteError(w, web.Errorf(http.StatusForbidden, "on loopback gale answers only as localhost, by its host's name or by address, not as %.100q; have a proxy send that Host", host))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// IsProbe reports whether a request is a liveness or readiness probe, which needs no login.
func IsProbe(r *http.Request) bool { return r.URL.Path == "/healthz" || r.URL.Path == "/readyz" }

var errAnonymous = errors.New("log in first")

func (s *Server) withLogin(next http.Handler, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if IsProbe(r) {
			next.ServeHTTP(w, r)
			return
		}
		caller, err := s.identify(r)
		if err != nil {
			if !errors.Is(err, errAnonymous) {
				log.Warn("refused a login", "peer", r.RemoteAddr, "error", err)
			}
			if s.kerberos != nil {
				w.Header().Set("WWW-Authenticate", "Negotiate")
			} else if s.passwords != nil {
				w.Header().Set("WWW-Authenticate", `Basic realm="gale", charset="UTF-8"`)
			}
			web.WriteError(w, web.Errorf(http.StatusUnauthorized, "%v", err))
			return
		}
		if as := cmp.Or(r.Header.Get("doAsUser"), r.URL.Query().Get("doAsUser")); as != "" && as != caller.Principal {
			caller = auth.Caller{Principal: as, RealPrincipal: caller.Principal}
		}
		caller.From = auth.HostOf(r.RemoteAddr)
		next.ServeHTTP(w, r.WithContext(auth.WithCaller(r.Context(), caller)))
	})
}

// identify authenticates a request. A filter takes precedence over a client certificate, which may be that of a proxy.
func (s *Server) identify(r *http.Request) (caller auth.Caller, err error) {
	name, password, basic := r.BasicAuth()
	encoded, negotiates := strings.CutPrefix(r.Header.Get("Authorization"), "Negotiate ")
	switch {
	case s.passwords != nil && basic:
		return auth.Caller{Principal: name}, s.passwords.Check(name, password)
	case s.kerberos != nil && negotiates:
		token, _ := base64.StdEncoding.DecodeString(encoded) // A token that does not decode fails in Verify.
		caller.Principal, err = s.kerberos.Verify(token, auth.HostOf(r.RemoteAddr))
		return caller, err
	case s.Filter == "" && r.TLS != nil:
		caller = auth.CertificateCaller(*r.TLS)
	}
	if caller.Principal == "" {
		err = errAnonymous
	}
	return caller, err
}
