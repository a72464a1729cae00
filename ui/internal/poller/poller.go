// Package poller polls Nimbus, and keeps what the charts, the alerts and Prometheus need.
package poller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/metrics"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/ui/internal/historystore"
)

const (
	pollInterval  = 2 * time.Second
	retryInterval = time.Second
	// restFactor keeps the polls of a large cluster to a fifth of the time, unless that takes more than maxRest.
	restFactor = 4
	maxRest    = 30 * time.Second
	// stallAfter is how long an answer may be overdue before the figures count as old.
	stallAfter = 3 * time.Second
	// refreshWait is how long an action waits for the poll that shows it.
	refreshWait = time.Second

	ownFolder = "gale-ui"
	stateFile = "state.json"
)

// Monitor is safe for concurrent use. Polls, alerts and the charts' files each have a goroutine,
// so that neither a stalled Nimbus nor a slow disk holds up the others.
type Monitor struct {
	// Folder, Charts and Journal hold the history.
	Folder  *historystore.Folder
	Charts  *historystore.Charts
	Journal *historystore.Journal

	log      *slog.Logger
	interval time.Duration
	alerts   *alerter
	wake     chan struct{}
	// These belong to the goroutine that polls.
	nimbus   *timedCaller
	reader   metrics.Reader
	restrict bool
	tracks   map[string]*track

	mu    sync.Mutex
	state State
	// due is when the next answer of Nimbus is expected.
	due time.Time
	// polled is closed and replaced after each poll.
	polled chan struct{}
}

// New returns a monitor that has yet to run, and that must be closed. restrict says that not everyone may read every topology.
func New(nimbus thrift.Caller, cfg conf.Config, restrict bool, log *slog.Logger) *Monitor {
	folder := historystore.Open(filepath.Join(conf.StormLocalDir.Get(cfg), ownFolder), log)
	m := &Monitor{
		Folder: folder, Charts: historystore.NewCharts(folder, int64(conf.UIHistoryMB.Get(cfg))<<20), Journal: historystore.OpenJournal(folder, time.Now()),
		log: log, interval: min(pollInterval, conf.AlertIntervalSecs.Duration(cfg)), restrict: restrict,
		wake: make(chan struct{}, 1), polled: make(chan struct{}), state: historystore.Load[State](folder, stateFile),
	}
	m.state.Err = errors.New("waiting for the first answer of Nimbus")
	m.nimbus = &timedCaller{nimbus: nimbus, expect: m.expect}
	m.reader, m.alerts = metrics.Reader{Nimbus: m.nimbus}, newAlerter(cfg, folder, m.Journal, log)
	return m
}

// Close frees the history for the next UI.
func (m *Monitor) Close() { m.Folder.Close() }

// Run polls until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { m.alerts.run(ctx, m.State) })
	others.Go(func() { m.keepHistory(ctx) })
	var tookBefore time.Duration
	for stalledBefore := false; ctx.Err() == nil; {
		begun := time.Now()
		m.nimbus.stalled = false
		next, err := m.read(ctx)
		took, rest := time.Since(begun), retryInterval
		switch {
		case err != nil:
			took = 0
		case m.nimbus.stalled && !stalledBefore:
			// What was read before the stall is old. If the next poll is as slow, it has to do.
			err, took, rest = fmt.Errorf("the last poll of Nimbus took %v", took.Round(time.Second)), 0, 0
		default:
			// One slow poll says nothing of the cluster's size.
			rest = min(max(m.interval, restFactor*min(took, tookBefore)), maxRest)
		}
		tookBefore, stalledBefore = took, m.nimbus.stalled
		if ctx.Err() == nil {
			m.publish(next, err, begun, rest)
		}
		select {
		case <-time.After(rest):
		case <-m.wake:
		case <-ctx.Done():
		}
	}
}

func (m *Monitor) read(ctx context.Context) (s State, err error) {
	s.Cluster, s.snapshots, err = m.reader.Read(ctx)
	if err != nil {
		return s, err
	}
	tracks := map[string]*track{}
	for _, snapshot := range s.snapshots {
		t := m.tracks[snapshot.ID]
		if t == nil {
			t = &track{}
		}
		tracks[snapshot.ID] = t
		if m.restrict {
			t.findReaders(ctx, m.nimbus, snapshot)
		}
	}
	m.tracks = tracks
	return s, nil
}

func (m *Monitor) publish(next State, err error, begun time.Time, rest time.Duration) {
	m.mu.Lock()
	last := m.state
	m.mu.Unlock()
	if err == nil {
		now := time.Now()
		next.Time = begun
		for _, s := range next.snapshots {
			next.Topologies = append(next.Topologies, m.tracks[s.ID].measure(s, now))
		}
		m.Charts.Add(pointsOf(next.Topologies), last.Err != nil, now)
	} else {
		if last.Err == nil {
			m.log.Warn("cannot read the cluster", "error", err)
		}
		next, next.Err = last, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state, m.due = next, time.Now().Add(rest)
	close(m.polled)
	m.polled = make(chan struct{})
}

func (m *Monitor) expect(at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.due = at
}

// State returns the latest. It does not wait for a poll to fail before it says that Nimbus is stalled.
func (m *Monitor) State() State {
	m.mu.Lock()
	s, due := m.state, m.due
	m.mu.Unlock()
	if s.Err == nil && time.Since(due) > stallAfter {
		s.Err = errors.New("a call of Nimbus is still unanswered")
	}
	if s.Err != nil {
		s.Topologies = unknown(s.Topologies)
	}
	return s
}

// refresh has Nimbus polled at once, and waits a moment for the result.
func (m *Monitor) refresh(ctx context.Context) {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, refreshWait)
	defer cancel()
	select {
	case m.wake <- struct{}{}:
	default:
	}
	for ctx.Err() == nil {
		m.mu.Lock()
		done, polled := m.state.Time.After(asked), m.polled
		m.mu.Unlock()
		if done {
			return
		}
		select {
		case <-polled:
		case <-ctx.Done():
		}
	}
}

// keepHistory writes once more when ctx has ended.
func (m *Monitor) keepHistory(ctx context.Context) {
	var saved time.Time
	for running := true; running; {
		running = backoff.Sleep(ctx, historystore.FlushInterval)
		m.Charts.Flush(time.Now())
		if s := m.State(); !s.Time.Equal(saved) && !s.Time.IsZero() {
			m.Folder.Save(stateFile, s.toKeep())
			saved = s.Time
		}
	}
}
