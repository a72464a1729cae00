// Package placement adds to a round of scheduling what the users' own classes say: the placements of a scheduler, and
// the racks of a rack mapper. Start at [Advisor].
package placement

import (
	"reflect"
	"slices"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/compat/plugins"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/scheduler"
)

// A class is called with the write lock held. So one that has failed is left alone for a while, in case it hangs.
var retryBackoff = backoff.Exponential{Min: 2 * time.Second, Max: time.Minute}

// An Advisor calls a class when its input has changed, and otherwise once in nimbus.monitor.freq.secs, as Storm does.
// The caller holds the write lock.
type Advisor struct {
	Term    *term.Term
	Config  conf.Config
	Plugins *plugins.Host
	Loader  *topologies.Loader

	scheduler plugins.Scheduler
	cluster   plugins.Cluster
	proposal  scheduler.Proposal
	hosts     []string
	racks     map[string]string
	// due is when the class is called even for the same input. After a failure, it is not called earlier.
	due      time.Time
	failures int
}

// Advise fills in a snapshot's proposal or its racks, if a class is configured for them.
func (a *Advisor) Advise(s *scheduler.Snapshot) {
	switch {
	case a.Plugins.Has(conf.SchedulerPlugin):
		// The class gets its racks from Storm's own classes, within the JVM.
		a.schedule(s)
		s.Proposal = a.proposal
	case a.Plugins.Has(conf.RackMapperPlugin):
		a.resolveRacks(s)
		s.Racks = a.racks
	}
}

func (a *Advisor) mustCall(inputChanged bool) bool {
	return inputChanged && a.failures == 0 || !time.Now().Before(a.due)
}

func (a *Advisor) recordCall(key string, err error) {
	if err == nil {
		a.due, a.failures = time.Now().Add(conf.NimbusMonitorFreqSecs.Duration(a.Config)), 0
		return
	}
	a.due = time.Now().Add(retryBackoff.Delay(a.failures))
	a.failures++
	if !a.Term.Ended() {
		a.Term.Log.Error("a plug-in has failed; running workers stay where they are", "key", key, "error", err)
	}
}

func (a *Advisor) schedule(s *scheduler.Snapshot) {
	cluster := scheduler.ForPlugin(*s)
	// The class's own result is no reason to call it again. Otherwise one that never settles would be called without a pause.
	if a.failures == 0 && reflect.DeepEqual(cluster, a.cluster.After(a.proposal.Placements)) {
		a.cluster = cluster
	}
	if !a.mustCall(!reflect.DeepEqual(cluster, a.cluster)) {
		return
	}
	a.scheduler.Host = a.Plugins
	// The snapshot has the records of rebalances that are not yet published.
	a.scheduler.Load = func(id string) (code storm.StormTopology, cfg conf.Config, err error) {
		record := s.Topologies[slices.IndexFunc(s.Topologies, func(t scheduler.Topology) bool { return t.ID == id })].Record
		code, err = a.Loader.Code(record)
		if err == nil {
			cfg, err = a.Loader.Conf(record)
		}
		return code, cfg, err
	}
	placements, err := a.scheduler.Schedule(a.Term.Context(), cluster)
	a.recordCall(conf.StormScheduler.Name, err)
	a.cluster, a.proposal = cluster, scheduler.Proposal{Placements: placements}
	if err != nil {
		a.proposal = scheduler.Proposal{Failure: err.Error()}
	}
}

// resolveRacks keeps the racks that it knows if the class fails, since racks are only a preference.
func (a *Advisor) resolveRacks(s *scheduler.Snapshot) {
	var hosts []string
	for _, supervisor := range s.Supervisors {
		hosts = append(hosts, supervisor.Host)
	}
	if !a.mustCall(!slices.Equal(hosts, a.hosts)) {
		return
	}
	racks, err := a.Plugins.ResolveRacks(a.Term.Context(), hosts)
	a.recordCall(conf.RackMapper.Name, err)
	if err == nil {
		a.hosts, a.racks = hosts, racks
	}
}
