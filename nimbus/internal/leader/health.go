package leader

import (
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/observe/condition"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

const (
	// Errors are read from the store, since stock workers write theirs there. The pace bounds that load.
	errorsInterval      = 2 * time.Second
	errorReadsPerSecond = 50
)

// health follows the condition of one topology.
//
// Lock order: health.mu, then Term.mu.
type health struct {
	mu      sync.Mutex
	tracker condition.Tracker
	// stored is the revision of the tracker's record that the store has.
	stored int64
	errors map[string]storm.ErrorInfo
	// graph and conf are decoded from the blobs that decoded names.
	decoded [2]gale.Blob
	graph   *model.Topology
	conf    conf.Config
}

// withHealth calls f under the lock of a topology's health, unless the topology is gone.
func (t *Term) withHealth(id string, f func(*health)) {
	t.mu.Lock()
	h := t.health[id]
	t.mu.Unlock()
	if h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		f(h)
	}
}

func (t *Term) loadEvents() error {
	records, err := t.State.History.Events(t.ctx)
	for id, record := range records {
		t.health[id] = &health{tracker: condition.Tracker{Record: record}}
	}
	return err
}

func (t *Term) noteEvent(id string, kind gale.EventKind, text string) {
	t.withHealth(id, func(h *health) { h.tracker.Note(kind, "", text, time.Now()) })
}

func addressOf(slot gale.Slot) string {
	return net.JoinHostPort(slot.Host, strconv.Itoa(int(slot.Port)))
}

// observe needs h.mu.
func (t *Term) observe(h *health, top *topology) {
	if blobs := [2]gale.Blob{top.Record.Code, top.Record.Conf}; h.decoded != blobs {
		// A topology whose blobs are lost is still judged by its workers.
		code, codeErr := t.Code(Ref{ID: top.ID}, false)
		graph, graphErr := stormwire.ToModel(&code)
		cfg, confErr := t.storedConf(top.Record)
		if codeErr == nil && graphErr == nil && confErr == nil {
			h.decoded, h.graph, h.conf = blobs, graph, cfg
		}
	}
	o := condition.Observation{
		Name: top.Base.Name, Active: top.Base.Status == storm.Active, Stock: top.Record.Runtime != cluster.NativeRuntime,
		Graph: h.graph, Conf: h.conf, Shortfall: top.shortfall, MissingCode: top.broken, ReportInterval: t.reportInterval(), Errors: h.errors,
	}
	for i, slot := range top.Assignment.Slots {
		f := t.figuresOf(top.ID, slot)
		w := condition.Worker{Address: addressOf(slot), Stats: f.Latest, StatsAt: f.statsAt, AliveAt: f.aliveAt, ExpectedAt: f.exitedAt}
		if o.Stock && f.heardSecs > 0 {
			// Its supervisor speaks for it, and ends it if it hangs.
			w.AliveAt = time.Unix(int64(f.heardSecs), 0)
		}
		if w.ExpectedAt.IsZero() {
			w.ExpectedAt = time.Unix(top.Assignment.StartSecs[i], 0)
		}
		o.Workers = append(o.Workers, w)
	}
	h.tracker.Observe(o, time.Now())
}

// Health answers [gale.GetHealth].
func (t *Term) Health(ref Ref) (answer gale.Health, _ error) {
	top, err := t.find(ref)
	if err != nil {
		return answer, err
	}
	answer.Condition.Level = gale.Unknown
	t.withHealth(top.ID, func(h *health) {
		t.observe(h, top)
		answer.Condition, answer.History = h.tracker.Judge(), h.tracker.Record.History
	})
	for i := range answer.Condition.Problems {
		p := &answer.Condition.Problems[i]
		p.Text, p.Detail = conf.MaskedText(p.Text), conf.MaskedText(p.Detail)
	}
	// Under the resource-aware scheduler the number is only a hint, and then there is no shortfall.
	answer.WantedWorkers = int32(len(top.Assignment.Slots))
	if top.shortfall != "" {
		answer.WantedWorkers = max(answer.WantedWorkers, top.Base.NumWorkers)
	}
	return answer, nil
}

func (t *Term) observeTopologies() {
	for backoff.Sleep(t.ctx, min(t.reportInterval(), 2*time.Second)) {
		for _, top := range t.all() {
			t.withHealth(top.ID, func(h *health) { t.observe(h, top) })
		}
	}
}

// storeEvents has a goroutine of its own, so that a slow store delays no observation.
func (t *Term) storeEvents() {
	for backoff.Sleep(t.ctx, time.Second) {
		for _, top := range t.all() {
			var record cluster.EventRecord
			var revision, stored int64
			t.withHealth(top.ID, func(h *health) { record, revision, stored = h.tracker.Record, h.tracker.Revision(), h.stored })
			if revision == stored {
				continue
			}
			err := t.State.History.PutEvents(t.ctx, top.ID, record)
			t.warn("cannot store a topology's events", err, "topology", top.ID)
			if err == nil {
				t.withHealth(top.ID, func(h *health) { h.stored = revision })
			}
		}
	}
}

func (t *Term) readErrors() {
	for !t.Ended() {
		reads := 0
		for _, top := range t.all() {
			reads += len(top.Record.Tasks)
			if last, err := t.lastErrors(top); err == nil {
				t.withHealth(top.ID, func(h *health) { h.errors = last })
			}
		}
		backoff.Sleep(t.ctx, max(errorsInterval, time.Duration(reads)*time.Second/errorReadsPerSecond))
	}
}

func (t *Term) lastErrors(top *topology) (map[string]storm.ErrorInfo, error) {
	all, err := t.errorsOf(t.ctx, top, true)
	last := map[string]storm.ErrorInfo{}
	for component, errs := range all {
		for _, e := range errs {
			last[component] = e
		}
	}
	return last, err
}
