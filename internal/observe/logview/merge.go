package logview

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gale/gale/internal/server/web"
	"github.com/gale/gale/internal/thrift/gale"
)

// Query asks for lines of a topology's workers.
type Query struct {
	Files []string `json:"files"`
	// Worker is host:port, or empty for all.
	Worker string `json:"worker"`
	// Last is the number of lines to return from the end of each file that has no cursor.
	Last int `json:"last"`
	// Search, if set, selects the lines that contain it. Without a cursor, rotated files are searched too.
	Search string `json:"search"`
	// Cursors come from the previous result, and say where to continue.
	Cursors map[string]string `json:"cursors"`
}

// Line is one record of a worker's log. Its text may have line breaks.
type Line struct {
	Worker string    `json:"worker"`
	File   string    `json:"file"`
	Text   string    `json:"text"`
	Time   time.Time `json:"time,omitzero"`
}

// Result holds the lines for a [Query], sorted by time.
type Result struct {
	Topology gale.TopologyLogs `json:"topology"`
	Lines    []Line            `json:"lines"`
	Cursors  map[string]string `json:"cursors"`
	// More says that further lines are available at once.
	More bool `json:"more"`
	// Notes describe lines that were left out, and Failures describe hosts that did not answer.
	Notes    []string `json:"notes"`
	Failures []string `json:"failures"`
}

const (
	// noCursor takes the place of a cursor after a search on an older log viewer, which returns none.
	noCursor = "none"
	// donePrefix marks the cursor of a former worker's file that has been read to its end.
	donePrefix = "done:"
)

// A workerFile is one file of one worker, with the result of reading it.
type workerFile struct {
	worker gale.LogSource
	file   string
	Chunk
	err error
}

func (p *workerFile) key() string { return p.worker.Address() + "/" + p.file }

func (p *workerFile) isFinal() bool { return p.worker.Former && !p.worker.Recent }

// Read queries all workers' hosts in parallel, and merges their lines. If a host fails, the others' lines are still
// returned.
func (c *Client) Read(ctx context.Context, topology string, q Query) (Result, error) {
	t, err := c.Find(ctx, topology)
	if err != nil {
		return Result{}, err
	}
	workers := t.Workers
	if q.Worker != "" {
		w, err := Worker(t, q.Worker)
		if err != nil {
			return Result{}, err
		}
		workers = []gale.LogSource{w}
	}
	a := Result{Topology: t, Lines: []Line{}, Cursors: map[string]string{}, Notes: []string{}, Failures: []string{}}
	if len(workers) == 0 && q.Cursors == nil {
		a.Notes = append(a.Notes, "no host is known to have logs of "+t.ID)
	}
	// A host that the topology has left may be gone for good, which must not fail every read of the present workers.
	hasPresent := slices.ContainsFunc(workers, func(w gale.LogSource) bool { return !w.Former })
	var parts []*workerFile
	for _, w := range workers {
		for _, file := range q.Files {
			p := &workerFile{worker: w, file: file}
			stored, known := q.Cursors[p.key()]
			if q.Cursors != nil && !known {
				stored = fromStart // The worker is new.
			}
			cursor, done := strings.CutPrefix(stored, donePrefix)
			p.Cursor, a.Cursors[p.key()] = cursor, stored
			if cursor == noCursor && !p.isFinal() {
				a.Notes = append(a.Notes, fmt.Sprintf("the log viewer of %s is too old to follow a search in %s; upgrade it", w.Address(), file))
			} else if cursor != noCursor && (!done || !p.isFinal()) {
				parts = append(parts, p)
			}
		}
	}
	c.fetch(ctx, t.ID, parts, q)
	for _, p := range parts {
		a.add(p, q.Search != "", hasPresent)
	}
	slices.SortStableFunc(a.Lines, func(x, y Line) int { return x.Time.Compare(y.Time) })
	return a, nil
}

func (c *Client) fetch(ctx context.Context, topologyID string, parts []*workerFile, q Query) {
	var reading errgroup.Group
	reading.SetLimit(parallel)
	// A host that is down costs one time-out, however many files it has.
	var down sync.Map
	maxBytes := max(maxTails/max(len(parts), 1), maxChunk)
	for _, p := range parts {
		query := url.Values{"file": {dirOf(topologyID, p.worker) + "/" + p.file}, "last": {strconv.Itoa(q.Last)}, "search": {q.Search}, "cursor": {p.Cursor}}
		query.Set("bytes", strconv.Itoa(maxBytes))
		reading.Go(func() error {
			if err, isDown := down.Load(p.worker.Host); isDown {
				p.err = err.(error)
				return nil
			}
			p.err = c.getJSON(ctx, p.worker.Host, linesRoute, query, &p.Chunk)
			if failure, ok := errors.AsType[*web.Error](p.err); ok && failure.Status == http.StatusBadGateway {
				down.Store(p.worker.Host, p.err)
			}
			return nil
		})
	}
	_ = reading.Wait() // Each file keeps its own error.
}

func (a *Result) add(p *workerFile, searched, hasPresent bool) {
	once := func(list *[]string, text string) {
		if !slices.Contains(*list, text) {
			*list = append(*list, text)
		}
	}
	address := p.worker.Address()
	switch {
	case p.err != nil && p.worker.Former && hasPresent:
		once(&a.Notes, fmt.Sprintf("the lines of the former worker %s are missing: %v", address, p.err))
	case p.err != nil:
		once(&a.Failures, p.err.Error())
	case p.Cursor == "":
		p.Cursor = noCursor
	}
	if p.Gap && searched {
		once(&a.Notes, fmt.Sprintf("%s of %s has older matches than the %d that are shown", p.file, address, len(p.Lines)))
	} else if p.Gap {
		once(&a.Notes, fmt.Sprintf("%s of %s was rotated; its last lines may be only in the newest .gz", p.file, address))
	}
	if p.Short != "" {
		once(&a.Notes, fmt.Sprintf("%s of %s has earlier lines: %s", p.file, address, p.Short))
	}
	if p.isFinal() && !p.More && (p.err == nil || hasPresent) {
		p.Cursor = donePrefix + p.Cursor
	}
	a.Cursors[p.key()], a.More = p.Cursor, a.More || p.More
	a.Lines = append(a.Lines, timedLines(address, p.file, p.Chunk)...)
}

// timedLines gives each line of a chunk its time. A line without a time, or with an earlier one, gets that of the line
// before, so that sorting keeps a file's order and its stack traces whole.
func timedLines(worker, file string, c Chunk) (lines []Line) {
	var last time.Time
	for i, text := range c.Lines {
		var at time.Time
		if i < len(c.Times) {
			at = c.Times[i]
		} else if !isPrinted(file) {
			at = timeOf(text) // The log viewer is of an earlier release.
		}
		if at.After(last) {
			last = at
		}
		lines = append(lines, Line{worker, file, text, last})
	}
	return lines
}
