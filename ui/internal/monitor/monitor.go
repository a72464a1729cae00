// Package monitor polls Nimbus, and keeps what the charts, the alerts and Prometheus need.
package monitor

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/internal/meter"
	"github.com/gale/gale/thrift"
	"github.com/gale/gale/thrift/storm"
	"github.com/gale/gale/ui/internal/alert"
)

const (
	pollInterval = 2 * time.Second
	pollTimeout  = time.Minute
	// restFactor keeps the polls of a large cluster to a fifth of the time.
	restFactor  = 4
	shortPoints = 300
	longPoints  = 720
)

// State is the cluster at the last poll. Nothing in it is ever changed.
type State struct {
	// Err says why the last poll failed. The rest is then from the one before.
	Err       error
	Cluster   storm.ClusterSummary
	Snapshots []meter.Snapshot
	// Readings has one for each snapshot.
	Readings []meter.Reading
	Alerts   []alert.Alert
}

// Monitor is safe for concurrent use.
type Monitor struct {
	log      *slog.Logger
	interval time.Duration
	webhook  *alert.Webhook
	// These belong to Run.
	reader meter.Reader
	judge  alert.Judge
	judged time.Time

	mu     sync.Mutex
	state  State
	tracks map[string]*track
}

// A track follows one topology at two paces: that of the polls, and that of the alerts.
type track struct{ short, long history }

// New returns a monitor that has yet to run.
func New(nimbus thrift.Caller, cfg conf.Config, log *slog.Logger) *Monitor {
	return &Monitor{
		log: log, interval: time.Duration(conf.AlertIntervalSecs.Get(cfg)) * time.Second,
		webhook: alert.NewWebhook(conf.AlertWebhook.Get(cfg), log),
		reader:  meter.Reader{Nimbus: nimbus}, judge: alert.Judge{Rules: conf.AlertRules.Get(cfg)},
		state: State{Err: errors.New("waiting for the first answer of Nimbus")},
	}
}

// Run polls until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var posting sync.WaitGroup
	defer posting.Wait()
	posting.Go(func() { m.webhook.Run(ctx) })
	for answered := false; ctx.Err() == nil; {
		begun := time.Now()
		err := m.poll(ctx)
		if err != nil && answered && ctx.Err() == nil {
			m.log.Warn("cannot read the cluster", "error", err)
		}
		rest := min(pollInterval, m.interval)
		if answered = err == nil; answered {
			rest = max(rest, restFactor*time.Since(begun))
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
	}
}

func (m *Monitor) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	cluster, snapshots, err := m.reader.Read(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.state.Err = err; err != nil {
		return err
	}
	now := time.Now()
	due := now.Sub(m.judged) >= m.interval
	var readings, slow []meter.Reading
	tracks := map[string]*track{}
	for _, s := range snapshots {
		t := m.tracks[s.ID]
		if t == nil {
			t = &track{history{limit: shortPoints}, history{limit: longPoints}}
		}
		tracks[s.ID], readings = t, append(readings, t.short.measure(s, now))
		if due {
			slow = append(slow, t.long.measure(s, now))
		}
	}
	if due {
		m.judged = now
		for _, change := range m.judge.Weigh(slow, now) {
			m.webhook.Send(change)
		}
	}
	m.tracks, m.state = tracks, State{nil, cluster, snapshots, readings, m.judge.Firing()}
	return nil
}

// State returns the latest.
func (m *Monitor) State() State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

// History returns the points of a component, or with no id those of the whole topology.
func (m *Monitor) History(topologyID, component string, long bool) []Point {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tracks[topologyID]
	switch {
	case t == nil:
		return []Point{}
	case long:
		return append([]Point{}, t.long.points[component]...)
	}
	return append([]Point{}, t.short.points[component]...)
}
