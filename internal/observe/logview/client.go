package logview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/gale/gale/internal/auth/httpauth"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/gale"
)

const (
	linesRoute = "/gale/v1/lines"
	filesRoute = "/gale/v1/files"

	// maxReply is large enough for maxMatches lines, and for the longest tail even if JSON escapes each of its bytes as
	// six.
	maxReply     = 8 * maxTail
	dialTimeout  = 3 * time.Second
	replyTimeout = 20 * time.Second
	parallel     = 16
)

// Client reads from the log viewers of a cluster.
type Client struct {
	// Permit, if set, is asked before a topology is listed or read.
	Permit Permit

	nimbus  thrift.Caller
	viewers conf.HTTPSettings
	http    http.Client

	mu           sync.Mutex
	hostSearches map[string]hostSearch
}

// BaseURL returns the URL of a host's log viewer.
func BaseURL(viewers conf.HTTPSettings, host string) *url.URL {
	base := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(viewers.Port))}
	if viewers.HTTPS {
		base.Scheme = "https"
	}
	return base
}

// NewClient returns a client that logs in as cfg says. It uses no proxy and follows no redirect.
func NewClient(nimbus thrift.Caller, cfg conf.Config, viewers conf.HTTPSettings) *Client {
	return &Client{nimbus: nimbus, viewers: viewers, hostSearches: map[string]hostSearch{}, http: http.Client{
		Transport: httpauth.NewRoundTripper(cfg, &http.Transport{
			DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: replyTimeout, ResponseHeaderTimeout: replyTimeout, IdleConnTimeout: 30 * time.Second,
		}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close closes the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

func dirOf(topologyID string, w gale.LogSource) string { return fmt.Sprint(topologyID, "/", w.Port) }

func (c *Client) get(ctx context.Context, host, route string, query url.Values) (io.ReadCloser, error) {
	base := BaseURL(c.viewers, host)
	address := base.Host
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base.String()+route+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, web.Errorf(http.StatusBadGateway, "no log viewer answers at %s (%v); run gale logviewer there", address, errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure struct{ ErrorMessage string }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxLine)).Decode(&failure) // Another kind of server has another form of error.
	return nil, web.Errorf(response.StatusCode, "%s: %s", address, cmp.Or(failure.ErrorMessage, response.Status+"; is it gale logviewer?"))
}

func (c *Client) getJSON(ctx context.Context, host, route string, query url.Values, into any) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	body, err := c.get(ctx, host, route, query)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(io.LimitReader(body, maxReply)).Decode(into)
}

// Files lists a worker's files, the oldest first.
func (c *Client) Files(ctx context.Context, topologyID string, w gale.LogSource) (files []File, _ error) {
	err := c.getJSON(ctx, w.Host, filesRoute, url.Values{"dir": {dirOf(topologyID, w)}}, &files)
	return files, err
}

// Open returns the content of a worker's file.
func (c *Client) Open(ctx context.Context, topologyID string, w gale.LogSource, name string) (io.ReadCloser, error) {
	return c.get(ctx, w.Host, "/api/v1/download", url.Values{"file": {dirOf(topologyID, w) + "/" + name}})
}
