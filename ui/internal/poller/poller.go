// Package poller polls Nimbus for the metrics of all topologies, and feeds the charts, the alerts and the Prometheus
// endpoint with them. Start at [Poller].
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
	// The pause after a poll is pauseFactor times as long as the poll, up to maxPause. So polling a large cluster keeps
	// Nimbus busy for only a fifth of the time.
	pauseFactor = 4
	maxPause    = 30 * time.Second
	// stallAfter is how long an answer of Nimbus may be overdue before the metrics count as stale.
	stallAfter = 3 * time.Second
	// refreshWait is how long an action, such as a kill, waits for the poll that shows its effect.
	refreshWait = time.Second

	uiDir     = "gale-ui"
	stateFile = "state.json"
)

// Poller holds the latest [State] of the cluster. It is safe for concurrent use.
//
// Run keeps three loops going, each on its own goroutine: one polls Nimbus and publishes a new State, one evaluates
// the alerts, and one writes the charts and the state to disk. They share only published states, which never change,
// and the history store, which has its own locks. With a single loop, a Nimbus that hangs would also stop the alert
// that reports it, and a slow disk would delay the polls.
//
// A call that hangs gives no error for a long time. So the polling loop records in answerDue when each call began, or
// when the next poll will begin, and [Poller.State] marks the state as stale once that is more than stallAfter ago.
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

// New returns a poller, which the caller must run and close. restrict says that not every user may read every
// topology, so that their ACLs must be polled too.
func New(nimbus thrift.Caller, cfg conf.Config, restrict bool, log *slog.Logger) *Poller {
	dir := historystore.Open(filepath.Join(conf.StormLocalDir.Get(cfg), uiDir), log)
	m := &Poller{
		Dir: dir, Charts: historystore.NewCharts(dir, int64(conf.UIHistoryMB.Get(cfg))<<20), Journal: historystore.OpenJournal(dir, time.Now()),
		log: log, interval: min(pollInterval, conf.AlertIntervalSecs.Duration(cfg)), restrict: restrict,
		wake: make(chan struct{}, 1), polled: make(chan struct{}), state: historystore.Load[State](dir, stateFile),
	}
	m.state.Err = errors.New("waiting for the first answer of Nimbus")
	m.nimbus = &timedCaller{nimbus: nimbus, setAnswerDue: m.setAnswerDue}
	m.reader = metrics.Reader{Nimbus: m.nimbus}
	m.alerts = newAlerter(cfg, dir, m.Journal, log)
	return m
}

// Close unlocks the history for the next UI.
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
			// What was read before the stall is stale, so poll again at once. If that poll is just as slow, its result is
			// used.
			err = fmt.Errorf("the last poll of Nimbus took %v", took.Round(time.Second))
			took, pause = 0, 0
		default:
			// A single slow poll does not show that the cluster is large, so the shorter of the last two counts.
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

// publish makes the result of a poll the current state. After a failed poll it keeps the last state, with the error.
// pause is the time until the next poll.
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
		next = last
		next.Err = err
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

// State returns the latest state. Its Err is set as soon as an answer of Nimbus is overdue, without waiting for the
// poll to fail.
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

// refresh starts a poll at once, and waits up to refreshWait for its result.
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

// saveHistory writes the charts and the state to disk at intervals, and once more when ctx has ended.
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
