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
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/auth/site"
	"github.com/gale/gale/internal/meter"
	"github.com/gale/gale/internal/web"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/storm"
)

const (
	linesRoute = "/gale/v1/lines"
	filesRoute = "/gale/v1/files"

	// maxReply holds the most matches at their longest.
	maxReply     = 2 * maxMatches * maxLine
	dialTimeout  = 3 * time.Second
	replyTimeout = 20 * time.Second
	parallel     = 16
)

// Client reads from the log viewers of a cluster.
type Client struct {
	// Admit, if set, says whether the caller in a context may read a topology's logs.
	Admit func(ctx context.Context, topologyID string) error

	nimbus  thrift.Caller
	viewers conf.Site
	http    http.Client
}

// Home returns the address of a host's log viewer.
func Home(viewers conf.Site, host string) *url.URL {
	home := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, strconv.Itoa(viewers.Port))}
	if viewers.HTTPS {
		home.Scheme = "https"
	}
	return home
}

// NewClient returns a client that logs in as cfg says. It uses no proxy and follows no redirect.
func NewClient(nimbus thrift.Caller, cfg conf.Config, viewers conf.Site) *Client {
	return &Client{nimbus: nimbus, viewers: viewers, http: http.Client{
		Transport: site.LoggingIn(cfg, &http.Transport{
			DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, TLSHandshakeTimeout: replyTimeout, ResponseHeaderTimeout: replyTimeout, IdleConnTimeout: 30 * time.Second,
		}),
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close closes the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Workers returns those of a topology, or only the one at an address. No other host is ever called.
func (c *Client) Workers(ctx context.Context, topologyID, address string) ([]meter.Worker, error) {
	if c.Admit != nil {
		if err := c.Admit(ctx, topologyID); err != nil {
			return nil, err
		}
	}
	info, err := storm.GetTopologyInfoWithOpts.Call(ctx, c.nimbus, storm.InfoArgs{ID: topologyID, Options: storm.GetInfoOptions{NumErrChoice: storm.NoErrors}})
	if err != nil {
		return nil, err
	}
	workers := meter.Place(info.Executors)
	if address == "" {
		return workers, nil
	}
	var addresses []string
	for i, w := range workers {
		if addresses = append(addresses, w.Address()); w.Address() == address {
			return workers[i : i+1], nil
		}
	}
	return nil, web.Errorf(http.StatusNotFound, "%s has no worker %.300q; its workers are %v", info.Name, address, addresses)
}

func dirOf(topologyID string, w meter.Worker) string { return fmt.Sprint(topologyID, "/", w.Port) }

func (c *Client) get(ctx context.Context, host, route string, query url.Values) (io.ReadCloser, error) {
	home := Home(c.viewers, host)
	address := home.Host
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, home.String()+route+"?"+query.Encode(), nil)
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
	_ = json.NewDecoder(io.LimitReader(response.Body, maxLine)).Decode(&failure) // another server says it otherwise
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

// Files lists a worker's, the oldest first.
func (c *Client) Files(ctx context.Context, topologyID string, w meter.Worker) (files []File, _ error) {
	err := c.getJSON(ctx, w.Host, filesRoute, url.Values{"dir": {dirOf(topologyID, w)}}, &files)
	return files, err
}

// Open returns the content of a worker's file.
func (c *Client) Open(ctx context.Context, topologyID string, w meter.Worker, name string) (io.ReadCloser, error) {
	return c.get(ctx, w.Host, "/api/v1/download", url.Values{"file": {dirOf(topologyID, w) + "/" + name}})
}

// Query asks for lines of a topology's workers.
type Query struct {
	Files []string `json:"files"`
	// Worker is host:port, or empty for all.
	Worker string `json:"worker"`
	// Last is how many lines are wanted of each file that has no cursor.
	Last int `json:"last"`
	// Search, if set, picks the lines that hold it, in rotated files too. It gives no cursors.
	Search string `json:"search"`
	// Cursors are those of the answer before.
	Cursors map[string]string `json:"cursors"`
}

// Line is one of a worker's log.
type Line struct {
	Worker string `json:"worker"`
	File   string `json:"file"`
	Text   string `json:"text"`
	time   time.Time
}

// Answer holds lines in the order of their time stamps.
type Answer struct {
	Lines   []Line            `json:"lines"`
	Cursors map[string]string `json:"cursors"`
	// More says that the next query need not wait.
	More bool `json:"more"`
	// Notes tell of lines that were left out, and Failures of hosts that did not answer.
	Notes    []string `json:"notes"`
	Failures []string `json:"failures"`
}

// Read asks all workers' hosts at once. One that fails does not keep the others' lines away.
func (c *Client) Read(ctx context.Context, topologyID string, q Query) (Answer, error) {
	workers, err := c.Workers(ctx, topologyID, q.Worker)
	if err != nil {
		return Answer{}, err
	}
	type part struct {
		worker, file string
		Chunk
		err error
	}
	var parts []*part
	var reading errgroup.Group
	reading.SetLimit(parallel)
	for _, w := range workers {
		for _, file := range q.Files {
			p := &part{worker: w.Address(), file: file}
			p.Cursor, parts = q.Cursors[p.worker+"/"+file], append(parts, p)
			query := url.Values{"file": {dirOf(topologyID, w) + "/" + file}, "last": {strconv.Itoa(q.Last)}, "search": {q.Search}, "cursor": {p.Cursor}}
			reading.Go(func() error { p.err = c.getJSON(ctx, w.Host, linesRoute, query, &p.Chunk); return nil })
		}
	}
	_ = reading.Wait() // each part has its own error
	a := Answer{Lines: []Line{}, Cursors: map[string]string{}, Notes: []string{}, Failures: []string{}}
	for _, p := range parts {
		a.Cursors[p.worker+"/"+p.file], a.More = p.Cursor, a.More || p.More
		switch {
		case p.err != nil:
			a.Failures = append(a.Failures, p.err.Error())
		case p.Gap && q.Search != "":
			a.Notes = append(a.Notes, fmt.Sprintf("%s of %s has older matches", p.file, p.worker))
		case p.Gap:
			a.Notes = append(a.Notes, fmt.Sprintf("%s of %s was rotated; its last lines may be only in the newest .gz", p.file, p.worker))
		}
		a.Lines = append(a.Lines, stamp(p.worker, p.file, p.Lines)...)
	}
	a.Failures = slices.Compact(a.Failures)
	slices.SortStableFunc(a.Lines, func(x, y Line) int { return x.time.Compare(y.time) })
	return a, nil
}

// stamp gives a line that has no time, or an earlier one, that of the line before. So a
// file keeps its order, and a stack trace stays whole.
func stamp(worker, file string, texts []string) (lines []Line) {
	var last time.Time
	for _, text := range texts {
		if at := timeOf(text); at.After(last) {
			last = at
		}
		lines = append(lines, Line{worker, file, text, last})
	}
	return lines
}

// timeOf knows the starts of lines from slog, package log, Storm's Log4j and the event log.
func timeOf(line string) time.Time {
	line = strings.TrimPrefix(strings.TrimPrefix(line, "time="), `{"time":"`)
	if end := strings.IndexAny(line, ` "`); end > 0 {
		if at, err := time.Parse(time.RFC3339, line[:end]); err == nil {
			return at
		}
	}
	for _, layout := range []string{"2006-01-02 15:04:05.000", time.DateTime, "2006/01/02 15:04:05", "Mon Jan 02 15:04:05 MST 2006"} {
		if at, err := time.ParseInLocation(layout, line[:min(len(line), len(layout))], time.Local); err == nil {
			return at
		}
	}
	return time.Time{}
}
