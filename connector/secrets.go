package connector

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gale/gale/topology"
)

// Reveal returns the password that the secret refers to, or "" if the secret is empty. A connector calls it for each
// new connection, so that a changed password takes effect without a restart.
func (s Secret) Reveal(task *topology.Task) (string, error) {
	switch kind, name, _ := strings.Cut(string(s), ":"); {
	case s == "":
		return "", nil
	case kind == "text":
		return name, nil
	case kind == "credential":
		if password, ok := task.Credentials()[name]; ok {
			return password, nil
		}
		return "", fmt.Errorf("the topology has no credential %q; add it with gale upload-credentials", name)
	case kind == "env":
		if password, ok := os.LookupEnv(name); ok {
			return password, nil
		}
		return "", fmt.Errorf("the worker's environment has no %s; set it for the supervisor, and list it in gale.worker.env.allowlist there if workers run as their owners", name)
	case kind == "file":
		text, err := os.ReadFile(ResourcePath(task, name))
		return strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n"), err
	}
	return "", errors.New("a password must begin with credential:, env:, file: or text:") //nolint:staticcheck // The colon is part of the prefix.
}

// ResourcePath returns the path of a file that a setting names. An absolute path is returned as it is. A relative path
// is resolved against the directory of the topology's resources.
func ResourcePath(task *topology.Task, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(task.ResourceDir(), path)
}

// Config reads the PEM files and returns a client configuration that requires TLS 1.2 or later. If c is nil, it returns
// nil, which means that the connection is not encrypted.
func (c *TLS) Config(task *topology.Task) (*tls.Config, error) {
	if c == nil {
		return nil, nil
	}
	config := &tls.Config{ServerName: c.ServerName, MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		text, err := os.ReadFile(ResourcePath(task, c.CA))
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate in PEM; export one from a key store with keytool -exportcert -rfc", c.CA)
		}
	}
	if c.Certificate != "" || c.Key != "" {
		own, err := tls.LoadX509KeyPair(ResourcePath(task, c.Certificate), ResourcePath(task, c.Key))
		if err != nil {
			return nil, fmt.Errorf("the client's certificate and key: %w", err)
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}
