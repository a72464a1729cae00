package leader

import (
	"cmp"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/observe/advice"
	"github.com/gale/gale/internal/observe/advice/examine"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
)

// retasked returns r with the tasks that a rebalance gives it.
func (t *Term) retasked(r cluster.Record, options storm.RebalanceOptions) (cluster.Record, error) {
	if options.TopologyConfOverrides == "" {
		return r, nil
	}
	code, before, after, err := t.reconfigured(r, options)
	if err != nil {
		return r, err
	}
	return admission.Retask(r, code, before, after)
}

// A watch measures one topology for its scaler. A new leader starts afresh.
type watch struct {
	scaler advice.Scaler
	// epoch is that of the assignment that was measured since began.
	epoch  int64
	began  time.Time
	before []gale.WorkerReport
}

func (t *Term) autoscale() {
	eachSecond(t, func(r cluster.Record) bool { return r.AutoscaleSecs > 0 }, func(top *topology, w *watch) {
		t.warn("cannot autoscale", t.follow(top, w), "topology", top.ID)
	})
}

// eachSecond visits the topologies that are picked, each with a state of its own, until the term ends.
func eachSecond[S any](t *Term, pick func(cluster.Record) bool, visit func(*topology, *S)) {
	ticker, states := time.NewTicker(time.Second), map[string]*S{}
	defer ticker.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		}
		old := states
		states = map[string]*S{}
		for _, top := range t.all() {
			if pick(top.Record) {
				states[top.ID] = cmp.Or(old[top.ID], new(S))
				visit(top, states[top.ID])
			}
		}
	}
}

func (t *Term) follow(top *topology, w *watch) error {
	ref, window := Ref{ID: top.ID}, time.Duration(top.Record.AutoscaleSecs)*time.Second
	if top.Base.Status != storm.Active || top.Assignment.Epoch != w.epoch {
		w.epoch, w.before = top.Assignment.Epoch, nil
		return nil
	}
	if w.before != nil && time.Since(w.began) < window {
		return nil
	}
	now, err := t.Workers(ref)
	if err != nil || !warm(now, len(top.Assignment.Slots), top.Record.AutoscaleSecs/2) {
		w.before = nil
		return err
	}
	before := w.before
	w.began, w.before = time.Now(), now
	if before == nil {
		return nil
	}
	p, err := t.picture(ref, before, now)
	if err != nil {
		return err
	}
	step, due := w.scaler.Next(p)
	if !due {
		return nil
	}
	t.Log.Info("autoscaling", "topology", top.ID, "reason", step.Reason, "workers", step.Workers)
	options, err := stormwire.Scaling(conf.Tasks.Get(p.Conf), step.Tasks)
	if err != nil {
		return err
	}
	options.WaitSecs = new(int32(step.DrainSecs))
	if step.Workers != p.Workers {
		options.NumWorkers = new(int32(step.Workers))
	}
	return t.Rebalance(top.Base.Name, options)
}

// warm reports whether all workers are past their start, in which they fill their queues and caches.
func warm(reports []gale.WorkerReport, slots int, secs int32) bool {
	for _, r := range reports {
		if r.Stats == nil || r.Stats.UptimeSecs < secs {
			return false
		}
	}
	return len(reports) == slots
}

func (t *Term) picture(ref Ref, before, after []gale.WorkerReport) (*advice.Picture, error) {
	info, err := t.Info(t.ctx, ref, storm.GetInfoOptions{})
	if err != nil {
		return nil, err
	}
	code, err := t.Code(ref, false)
	if err != nil {
		return nil, err
	}
	settings, err := t.Conf(ref)
	if err != nil {
		return nil, err
	}
	health, err := t.Health(ref)
	if err != nil {
		return nil, err
	}
	p, err := examine.Picture(info, code, settings, before, after)
	if err == nil {
		p.Condition = health.Condition
	}
	return p, err
}
