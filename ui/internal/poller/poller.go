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
	// pauseFactor keeps the polls of a large cluster to a fifth of the time, unless that takes more than maxRest.
	pauseFactor = 4
	maxPause    = 30 * time.Second
	// stallAfter is how long an answer may be overdue before the figures count as old.
	stallAfter = 3 * time.Second
	// refreshWait is how long an action waits for the poll that shows it.
	refreshWait = time.Second

	uiDir     = "gale-ui"
	stateFile = "state.json"
)

// Poller is safe for concurrent use. Polls, alerts and the charts' files each have a goroutine,
// so that neither a stalled Nimbus nor a slow disk holds up the others.
type Poller struct {
	// Dir, Charts and Journal hold the history.
	Dir     *historystore.Dir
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
	trackers map[string]*topologyTracker

	mu    sync.Mutex
	state State
	// answerDue is when the next answer of Nimbus is expected.
	answerDue time.Time
	// polled is closed and replaced after each poll.
	polled chan struct{}
}

// New returns a monitor that has yet to run, and that must be closed. restrict says that not everyone may read every topology.
func New(nimbus thrift.Caller, cfg conf.Config, restrict bool, log *slog.Logger) *Poller {
	dir := historystore.Open(filepath.Join(conf.StormLocalDir.Get(cfg), uiDir), log)
	m := &Poller{
		Dir: dir, Charts: historystore.NewCharts(dir, int64(conf.UIHistoryMB.Get(cfg))<<20), Journal: historystore.OpenJournal(dir, time.Now()),
		log: log, interval: min(pollInterval, conf.AlertIntervalSecs.Duration(cfg)), restrict: restrict,
		wake: make(chan struct{}, 1), polled: make(chan struct{}), state: historystore.Load[State](dir, stateFile),
	}
	m.state.Err = errors.New("waiting for the first answer of Nimbus")
	m.nimbus = &timedCaller{nimbus: nimbus, setAnswerDue: m.setAnswerDue}
	m.reader, m.alerts = metrics.Reader{Nimbus: m.nimbus}, newAlerter(cfg, dir, m.Journal, log)
	return m
}

// Close frees the history for the next UI.
func (m *Poller) Close() { m.Dir.Close() }

// Run polls until ctx ends.
func (m *Poller) Run(ctx context.Context) {
	var others sync.WaitGroup
	defer others.Wait()
	others.Go(func() { m.alerts.run(ctx, m.State) })
	others.Go(func() { m.saveHistory(ctx) })
	var tookBefore time.Duration
	for stalledBefore := false; ctx.Err() == nil; {
		begun := time.Now()
		m.nimbus.stalled = false
		next, err := m.read(ctx)
		took, pause := time.Since(begun), retryInterval
		switch {
		case err != nil:
			took = 0
		case m.nimbus.stalled && !stalledBefore:
			// What was read before the stall is old. If the next poll is as slow, it has to do.
			err, took, pause = fmt.Errorf("the last poll of Nimbus took %v", took.Round(time.Second)), 0, 0
		default:
			// One slow poll says nothing of the cluster's size.
			pause = min(max(m.interval, pauseFactor*min(took, tookBefore)), maxPause)
		}
		tookBefore, stalledBefore = took, m.nimbus.stalled
		if ctx.Err() == nil {
			m.publish(next, err, begun, pause)
		}
		select {
		case <-time.After(pause):
		case <-m.wake:
		case <-ctx.Done():
		}
	}
}

func (m *Poller) read(ctx context.Context) (s State, err error) {
	s.Cluster, s.snapshots, err = m.reader.Read(ctx)
	if err != nil {
		return s, err
	}
	trackers := map[string]*topologyTracker{}
	for _, snapshot := range s.snapshots {
		t := m.trackers[snapshot.ID]
		if t == nil {
			t = &topologyTracker{}
		}
		trackers[snapshot.ID] = t
		if m.restrict {
			t.refreshReaders(ctx, m.nimbus, snapshot)
		}
	}
	m.trackers = trackers
	return s, nil
}

func (m *Poller) publish(next State, err error, begun time.Time, pause time.Duration) {
	m.mu.Lock()
	last := m.state
	m.mu.Unlock()
	if err == nil {
		now := time.Now()
		next.Time = begun
		for _, s := range next.snapshots {
			next.Topologies = append(next.Topologies, m.trackers[s.ID].measure(s, now))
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
	m.state, m.answerDue = next, time.Now().Add(pause)
	close(m.polled)
	m.polled = make(chan struct{})
}

func (m *Poller) setAnswerDue(at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answerDue = at
}

// State returns the latest. It does not wait for a poll to fail before it says that Nimbus is stalled.
func (m *Poller) State() State {
	m.mu.Lock()
	s, due := m.state, m.answerDue
	m.mu.Unlock()
	if s.Err == nil && time.Since(due) > stallAfter {
		s.Err = errors.New("a call of Nimbus is still unanswered")
	}
	if s.Err != nil {
		s.Topologies = withUnknownConditions(s.Topologies)
	}
	return s
}

// refresh has Nimbus polled at once, and waits a moment for the result.
func (m *Poller) refresh(ctx context.Context) {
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

// saveHistory writes once more when ctx has ended.
func (m *Poller) saveHistory(ctx context.Context) {
	var saved time.Time
	for running := true; running; {
		running = backoff.Sleep(ctx, historystore.FlushInterval)
		m.Charts.Flush(time.Now())
		if s := m.State(); !s.Time.Equal(saved) && !s.Time.IsZero() {
			m.Dir.Save(stateFile, s.forStorage())
			saved = s.Time
		}
	}
}
