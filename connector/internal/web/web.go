// Package web is the HTTP client of the connectors whose servers speak HTTP.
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

// maxReply bounds the body of an answer.
const maxReply = 128 << 20

// Client calls some HTTP servers that stand for each other. It turns to the next after a failure.
type Client struct {
	task        *topology.Task
	urls        []string
	serverIndex atomic.Uint32
	user        string
	password    connector.Secret
	tickets     Negotiator
	client      *http.Client
}

// Negotiator logs in by Kerberos. It is an interface so that only the connectors which have that link it.
type Negotiator interface {
	Negotiate(*http.Request) error
	// Refused records that a host may not have taken its ticket.
	Refused(host string)
}

// CheckURLs does not repeat a URL, which may hold a password.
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

// NewClient logs in by basic authentication, if there is a user.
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

// UseKerberos makes the client show a ticket with each request. Call it before the first.
func (c *Client) UseKerberos(tickets Negotiator) { c.tickets = tickets }

// Reply is a server's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	from   *url.URL
}

// Err describes an answer that was not expected.
func (r Reply) Err() error {
	return fmt.Errorf("the server answers %d: %.300s", r.Status, strings.Join(strings.Fields(string(r.Body[:min(len(r.Body), 1000)])), " "))
}

// Call sends body, and asks for JSON. The caller escapes path.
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

// Follow sends body to where a reply points. A password or a ticket goes only to the servers of the settings.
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
		// It is not wrapped, or a keytab or a password that is missing would pass for a missing file on the server.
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
