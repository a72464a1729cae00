package keystore

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/gale/gale/internal/auth/tlsverify"
	"github.com/gale/gale/internal/conf"
)

// Stores are the key store and the trust store that the keys under one prefix name, such as PREFIX.keystore.path. A
// file is read when it is first needed, and again when it has changed.
type Stores struct {
	identity reloadable[*tls.Certificate]
	trusted  reloadable[[]*x509.Certificate]
}

// Of returns the stores under a prefix of keys. If PREFIX.key.path and PREFIX.cert.path are set, they replace the key
// store.
func Of(cfg conf.Config, prefix string) *Stores {
	text := func(suffix string) string {
		if v := cfg[prefix+suffix]; v != nil {
			return fmt.Sprint(v)
		}
		return ""
	}
	named := func(part string) file {
		return file{prefix + part + ".path", text(part + ".path"), text(part + ".password"), text(".key.password")}
	}
	s := new(Stores)
	s.identity.files = []file{named(".keystore")}
	if text(".key.path")+text(".cert.path") != "" {
		s.identity.files = []file{named(".key"), named(".cert")}
	}
	s.identity.withKey, s.identity.extract = true, (*contents).identity
	s.trusted.files = []file{named(".truststore")}
	s.trusted.extract = func(c *contents) ([]*x509.Certificate, error) {
		if len(c.certificates) == 0 {
			return nil, errors.New("it holds no certificate")
		}
		return c.certificates, nil
	}
	return s
}

type reloadable[T any] struct {
	files   []file
	withKey bool
	extract func(*contents) (T, error)

	mu      sync.Mutex
	version string
	loaded  bool
	value   T
}

// get returns the content, and reloads it if a file has changed. If the reload fails it keeps the old content, since
// the file may be half written.
func (w *reloadable[T]) get() (T, error) {
	var version string
	for _, f := range w.files {
		if info, err := os.Stat(f.path); err == nil {
			version += fmt.Sprint(info.ModTime().UnixNano(), info.Size(), " ")
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.loaded && version == w.version {
		return w.value, nil
	}
	w.version = version
	value, err := w.read()
	if err == nil {
		w.value, w.loaded = value, true
	} else if w.loaded {
		slog.Warn("keeping the earlier content of a key store", "error", err)
		err = nil
	}
	return w.value, err
}

func (w *reloadable[T]) read() (value T, err error) {
	var c contents
	for _, f := range w.files {
		if err := f.addTo(&c, w.withKey); err != nil {
			return value, err
		}
	}
	value, err = w.extract(&c)
	if err != nil {
		err = fmt.Errorf("%s: %s: %w", w.files[0].setting, w.files[0].path, err)
	}
	return value, err
}

// Identity returns the key and its certificates.
func (s *Stores) Identity() (*tls.Certificate, error) { return s.identity.get() }

// TrustedPEM returns the trust store's certificates as PEM, the only format that a native worker reads.
func (s *Stores) TrustedPEM() (text string, _ error) {
	certificates, err := s.trusted.get()
	for _, c := range certificates {
		text += string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}))
	}
	return text, err
}

func (s *Stores) pool() (*x509.CertPool, error) {
	certificates, err := s.trusted.get()
	pool := x509.NewCertPool()
	for _, c := range certificates {
		pool.AddCert(c)
	}
	return pool, err
}

// Server returns the TLS configuration of a server. It needs a trust store only if it asks for client certificates.
func (s *Stores) Server(clients tls.ClientAuthType) (*tls.Config, error) {
	current := func(*tls.ClientHelloInfo) (*tls.Config, error) {
		identity, err := s.Identity()
		if err != nil {
			return nil, err
		}
		// Session tickets are off, because a resumed session would outlast a change of the trust store.
		settings := &tls.Config{Certificates: []tls.Certificate{*identity}, ClientAuth: clients, SessionTicketsDisabled: true}
		if clients != tls.NoClientCert {
			settings.ClientCAs, err = s.pool()
		}
		return settings, err
	}
	_, err := current(nil)
	return &tls.Config{GetConfigForClient: current}, err
}

// Client returns the TLS configuration for one connection to a host. The client presents a certificate if it has a key
// store.
func (s *Stores) Client(host string, verifyHost bool) (*tls.Config, error) {
	roots, err := s.pool()
	settings := tlsverify.ClientConfig(roots, host, verifyHost)
	if err == nil && (len(s.identity.files) > 1 || s.identity.files[0].path != "") {
		var identity *tls.Certificate
		identity, err = s.Identity()
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return identity, nil }
	}
	return settings, err
}
