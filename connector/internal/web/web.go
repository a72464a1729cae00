// Package web is the HTTP client that the Elasticsearch and HDFS connectors share. Its [Client] fails over between
// servers, and authenticates by password or by Kerberos.
package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gale/gale/connector"
	"github.com/gale/gale/topology"
)

// maxReply limits the size of a response body.
const maxReply = 128 << 20

// Client calls one of several equivalent HTTP servers. After a failure, it switches to the next.
type Client struct {
	task        *topology.Task
	urls        []string
	serverIndex atomic.Uint32
	user        string
	password    connector.Secret
	tickets     Negotiator
	client      *http.Client
}

// Negotiator authenticates requests by Kerberos. It is an interface so that only the connectors with Kerberos link its
// libraries.
type Negotiator interface {
	Negotiate(*http.Request) error
	// Refused records that a host may have refused its ticket.
	Refused(host string)
}

// CheckURLs validates the setting urls. Its errors do not quote a URL, because that may contain a password.
func CheckURLs(urls []string) error {
	for i, text := range urls {
		switch u, err := url.Parse(text); {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
			return fmt.Errorf("URL %d must be http://HOST:PORT or https://HOST:PORT", i+1)
		case u.User != nil:
			return errors.New("a password in a URL would show in errors; set user and password")
		}
	}
	return connector.Required("urls", len(urls) > 0)
}

// NewClient returns a client of the servers. If user is set, it uses basic authentication.
func NewClient(task *topology.Task, urls []string, user string, password connector.Secret, tlsSettings *connector.TLS) (*Client, error) {
	config, err := tlsSettings.Config(task)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: time.Minute}
	c := &Client{task: task, urls: urls, user: user, password: password, client: &http.Client{
		Transport: transport, Timeout: 2 * time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.serverIndex.Store(uint32(task.Index()))
	return c, err
}

// UseKerberos makes the client send a ticket with each request. Call it before the first request.
func (c *Client) UseKerberos(tickets Negotiator) { c.tickets = tickets }

// Reply is a server's response, with its whole body.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	from   *url.URL
}

// Err returns an error that describes an unexpected response.
func (r Reply) Err() error {
	return fmt.Errorf("the server answers %d: %.300s", r.Status, strings.Join(strings.Fields(string(r.Body[:min(len(r.Body), 1000)])), " "))
}

// Call sends a request to the current server, and asks for JSON. The caller must escape path.
func (c *Client) Call(ctx context.Context, method, path, contentType string, body []byte) (Reply, error) {
	server := strings.TrimSuffix(c.urls[int(c.serverIndex.Load())%len(c.urls)], "/")
	reply, err := c.send(ctx, method, server+path, contentType, body, true)
	if err != nil || reply.Status >= http.StatusInternalServerError {
		c.NextServer()
	}
	return reply, err
}

// NextServer makes the next call go to another server.
func (c *Client) NextServer() { c.serverIndex.Add(1) }

// Follow sends body to the target of a redirect. It sends a password or a ticket only to the configured servers, and
// refuses a redirect from HTTPS to HTTP.
func (c *Client) Follow(ctx context.Context, redirect Reply, method, contentType string, body []byte) (Reply, error) {
	to, err := redirect.from.Parse(redirect.Header.Get("Location"))
	switch {
	case err != nil || redirect.Status != http.StatusTemporaryRedirect:
		return Reply{}, redirect.Err()
	case redirect.from.Scheme == "https" && to.Scheme != "https":
		return Reply{}, fmt.Errorf("the server points to %s without TLS, and nothing is sent there; give that one TLS too", to.Host)
	}
	known := slices.ContainsFunc(c.urls, func(server string) bool { return strings.HasPrefix(server+"/", to.Scheme+"://"+to.Host+"/") })
	return c.send(ctx, method, to.String(), contentType, body, known)
}

func (c *Client) logIn(request *http.Request) error {
	if c.tickets != nil {
		return c.tickets.Negotiate(request)
	} else if c.user == "" {
		return nil
	}
	password, err := c.password.Reveal(c.task)
	request.SetBasicAuth(c.user, password)
	return err
}

func (c *Client) send(ctx context.Context, method, target, contentType string, body []byte, logIn bool) (reply Reply, err error) {
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("Accept", "application/json")
	if logIn {
		err = c.logIn(request)
	}
	if err != nil {
		// The error is not wrapped, because a missing keytab or password file would be taken for a missing file on the
		// server.
		return reply, errors.New(err.Error())
	}
	response, err := c.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.URL, _, _ = strings.Cut(failed.URL, "?") // The query can hold a token.
	}
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	// Hadoop answers 403 to a ticket that it cannot read.
	if c.tickets != nil && logIn && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		c.tickets.Refused(request.URL.Hostname())
	}
	reply = Reply{Status: response.StatusCode, Header: response.Header, from: request.URL}
	reply.Body, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	return reply, err
}

// Close ends the connections.
func (c *Client) Close() error {
	c.client.CloseIdleConnections()
	return nil
}
