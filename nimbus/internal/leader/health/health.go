// Package health feeds each topology's worker metrics and errors to a [topologyhealth.Tracker], which diagnoses it, and
// stores the events that result. Start at [Monitor].
package health

import (
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/topologyhealth"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/leader/workers"
)

const (
	// Errors are polled from the store, since stock workers write theirs there. These two bound that load.
	errorsInterval      = 2 * time.Second
	errorReadsPerSecond = 50
)

// A Monitor follows the health of all topologies. Call [Monitor.Load] first, and make it a [topologies.Observer].
//
// Lock order: topologyHealth.mu, then the lock of the workers' tracker. Monitor.mu is a leaf.
type Monitor struct {
	Term       *term.Term
	Topologies *topologies.Registry
	Loader     *topologies.Loader
	Workers    *workers.Tracker
	Events     *cluster.HistoryStore
	Errors     *cluster.ErrorStore

	mu   sync.Mutex
	byID map[string]*topologyHealth
}

// topologyHealth follows the condition of one topology.
type topologyHealth struct {
	mu      sync.Mutex
	tracker topologyhealth.Tracker
	// stored is the revision of the tracker's record that the store has.
	stored int64
	errors map[string]storm.ErrorInfo
	// graph and conf are decoded from the blobs that decoded names.
	decoded [2]gale.Blob
	graph   *model.Topology
	conf    conf.Config
}

// Load reads the events that earlier leaders have stored.
func (m *Monitor) Load() error {
	records, err := m.Events.Events(m.Term.Context())
	m.byID = map[string]*topologyHealth{}
	for id, record := range records {
		m.byID[id] = &topologyHealth{tracker: topologyhealth.Tracker{Record: record}}
	}
	return err
}

// Published implements [topologies.Observer].
func (m *Monitor) Published(top *topologies.Topology) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byID[top.ID] == nil {
		m.byID[top.ID] = new(topologyHealth)
	}
}

// Removed implements [topologies.Observer].
func (m *Monitor) Removed(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byID, id)
}

// withHealth calls f under the lock of a topology's health, unless the topology is gone.
func (m *Monitor) withHealth(id string, f func(*topologyHealth)) {
	m.mu.Lock()
	h := m.byID[id]
	m.mu.Unlock()
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		f(h)
	}
}

// RecordEvent adds an event of the whole topology to its history.
func (m *Monitor) RecordEvent(id string, kind gale.EventKind, text string) {
	m.withHealth(id, func(h *topologyHealth) { h.tracker.RecordEvent(kind, "", text, time.Now()) })
}

// RecordExit adds the unexpected end of a worker to its topology's history.
func (m *Monitor) RecordExit(id, address, reason string) {
	m.withHealth(id, func(h *topologyHealth) { h.tracker.WorkerExited(address, conf.MaskedText(reason), time.Now()) })
}

// observe shows the tracker the present state of a topology. It must be called with h.mu held.
func (m *Monitor) observe(h *topologyHealth, top *topologies.Topology) {
	if blobs := [2]gale.Blob{top.Record.Code, top.Record.Conf}; h.decoded != blobs {
		// A topology whose blobs are lost is still diagnosed from its workers' metrics.
		code, codeErr := m.Loader.Code(top.Record)
		graph, graphErr := stormwire.ToModel(&code)
		cfg, confErr := m.Loader.Conf(top.Record)
		if codeErr == nil && graphErr == nil && confErr == nil {
			h.decoded, h.graph, h.conf = blobs, graph, cfg
		}
	}
	o := topologyhealth.Observation{
		Name: top.Base.Name, Active: top.Base.Status == storm.Active, Stock: !cluster.IsNative(top.Record.Runtime),
		Graph: h.graph, Conf: h.conf, Shortfall: top.Shortfall, MissingCode: top.Broken, ReportInterval: m.Workers.ReportInterval(), Errors: h.errors,
	}
	for i, slot := range top.Assignment.Slots {
		metrics := m.Workers.Metrics(top.ID, slot)
		w := topologyhealth.Worker{Address: workers.Address(slot), Stats: metrics.Latest, StatsAt: metrics.StatsAt, AliveAt: metrics.AliveAt, ExpectedAt: metrics.ExitedAt}
		if o.Stock && metrics.HeardSecs > 0 {
			// A stock worker's supervisor reports for it, and kills it if it hangs.
			w.AliveAt = time.Unix(int64(metrics.HeardSecs), 0)
		}
		if w.ExpectedAt.IsZero() {
			w.ExpectedAt = time.Unix(top.Assignment.StartSecs[i], 0)
		}
		o.Workers = append(o.Workers, w)
	}
	h.tracker.Observe(o, time.Now())
}

// Of answers [gale.GetHealth].
func (m *Monitor) Of(ref topologies.Ref) (answer gale.Health, _ error) {
	top, err := m.Topologies.Find(ref)
	if err != nil {
		return answer, err
	}
	answer.Condition.Level = gale.Unknown
	m.withHealth(top.ID, func(h *topologyHealth) {
		m.observe(h, top)
		answer.Condition, answer.History = h.tracker.Evaluate(), h.tracker.Record.History
	})
	for i := range answer.Condition.Problems {
		p := &answer.Condition.Problems[i]
		p.Text, p.Detail = conf.MaskedText(p.Text), conf.MaskedText(p.Detail)
	}
	// Under the resource-aware scheduler the number is only a hint, and then there is no shortfall.
	answer.WantedWorkers = int32(len(top.Assignment.Slots))
	if top.Shortfall != "" {
		answer.WantedWorkers = max(answer.WantedWorkers, top.Base.NumWorkers)
	}
	return answer, nil
}

// Run observes the topologies, polls their errors and stores their events, until the term ends.
func (m *Monitor) Run() {
	var loops sync.WaitGroup
	loops.Go(m.observeTopologies)
	loops.Go(m.storeEvents)
	loops.Go(m.readErrors)
	loops.Wait()
}

func (m *Monitor) observeTopologies() {
	for backoff.Sleep(m.Term.Context(), min(m.Workers.ReportInterval(), 2*time.Second)) {
		for _, top := range m.Topologies.All() {
			m.withHealth(top.ID, func(h *topologyHealth) { m.observe(h, top) })
		}
	}
}

// storeEvents has a goroutine of its own, so that a slow store delays no observation.
func (m *Monitor) storeEvents() {
	for backoff.Sleep(m.Term.Context(), time.Second) {
		for _, top := range m.Topologies.All() {
			var record cluster.EventRecord
			var revision, stored int64
			m.withHealth(top.ID, func(h *topologyHealth) { record, revision, stored = h.tracker.Record, h.tracker.Revision(), h.stored })
			if revision == stored {
				continue
			}
			err := m.Events.PutEvents(m.Term.Context(), top.ID, record)
			m.Term.Warn("cannot store a topology's events", err, "topology", top.ID)
			if err == nil {
				m.withHealth(top.ID, func(h *topologyHealth) { h.stored = revision })
			}
		}
	}
}

func (m *Monitor) readErrors() {
	for !m.Term.Ended() {
		reads := 0
		for _, top := range m.Topologies.All() {
			reads += len(top.Record.Tasks)
			if last, err := m.lastErrors(top); err == nil {
				m.withHealth(top.ID, func(h *topologyHealth) { h.errors = last })
			}
		}
		backoff.Sleep(m.Term.Context(), max(errorsInterval, time.Duration(reads)*time.Second/errorReadsPerSecond))
	}
}

func (m *Monitor) lastErrors(top *topologies.Topology) (map[string]storm.ErrorInfo, error) {
	all, err := m.Errors.ByComponent(m.Term.Context(), top.Topology, true)
	last := map[string]storm.ErrorInfo{}
	for component, errs := range all {
		for _, e := range errs {
			last[component] = e
		}
	}
	return last, err
}
