// Package scheduler decides where executors run. [Schedule] takes a snapshot of the cluster and returns a plan. It
// does no I/O and reads no clock.
//
// even.go is the default scheduler, isolation.go the isolation scheduler, and priority.go with packing.go the
// resource-aware scheduler. plugin.go checks and follows what a user's own class proposes. pool.go tracks the free
// slots and resources for all of them.
package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
)

// Snapshot is the cluster at one moment.
type Snapshot struct {
	// Conf is Nimbus's configuration.
	Conf        conf.Config
	Supervisors []cluster.Supervisor
	// Topologies are listed oldest first.
	Topologies []Topology
	// Drained hosts lose their workers. Blacklisted ones get new workers only as a last resort.
	Drained, Blacklisted map[string]bool
	// Racks has the rack mapper's answer, by host. It overrides the supervisors' labels.
	Racks map[string]string
	// Proposal is the answer of the class in storm.scheduler, if that is the user's own.
	Proposal Proposal
}

// Topology is what one topology asks for, and its present placement.
type Topology struct {
	cluster.Topology
	// Dead says, by index, which slots have lost their worker. Nil means none.
	Dead []bool
	// Rebalance lets healthy workers move, for the sake of balance.
	Rebalance bool
	// Hold keeps the present placement as it is.
	Hold bool
}

// Decision is the plan for one topology.
type Decision struct {
	// Index is the topology's position in the snapshot.
	Index int
	// Assignment has a higher epoch if it differs from the present one.
	Assignment gale.Assignment
	// Shortfall says why the topology is not placed as it asks.
	Shortfall string
}

// Schedule returns a decision for each topology. They must be stored in their
// order, since one may use the slots that an earlier one frees.
func Schedule(s Snapshot) []Decision {
	r := &round{pool: newPool(s)}
	jobs := make([]*job, len(s.Topologies))
	for i := range jobs {
		jobs[i] = &job{Topology: &s.Topologies[i], index: i}
	}
	switch kind, _ := conf.SchedulerOf(s.Conf); kind {
	case conf.ResourceAwareScheduler:
		r.scheduleByResources(jobs, conf.UserPools.Get(s.Conf))
	case conf.IsolationScheduler:
		r.scheduleEvenly(r.isolate(jobs, conf.IsolationSchedulerMachines.Get(s.Conf)))
	case conf.JavaScheduler:
		r.followProposal(jobs, s.Proposal)
	default:
		r.scheduleEvenly(jobs)
	}
	return r.decisions
}

type round struct {
	*pool
	decisions []Decision
}

// A job is a topology within one round.
type job struct {
	*Topology
	index   int
	decided bool

	// isolated jobs run only on the hosts that they own. lacksHosts says why those are too few.
	isolated   bool
	lacksHosts string

	// request is what all executors need. overuse is the share of the cluster by which the owner exceeds the
	// guarantee, counting this job and the owner's earlier ones.
	request amounts
	overuse float64
}

func (r *round) decide(j *job, slots []gale.Slot, shortfall string) {
	j.decided = true
	r.decisions = append(r.decisions, Decision{j.index, j.newAssignment(slots), shortfall})
}

func (r *round) keep(j *job, shortfall string) {
	j.decided = true
	r.decisions = append(r.decisions, Decision{j.index, j.Assignment.Assignment, shortfall})
}

func (j *job) executors() []model.Executor {
	return model.Executors(j.Record.Tasks, j.Base.ComponentExecutors)
}

// executorsOf counts a component's executors without listing them, since most rounds leave most topologies alone.
func (j *job) executorsOf(c model.ComponentTasks) int {
	return int(min(max(j.Base.ComponentExecutors[c.Component], 1), c.Last-c.First+1))
}

func (j *job) executorCount() (count int) {
	for _, c := range j.Record.Tasks {
		count += j.executorsOf(c)
	}
	return count
}

func (j *job) componentOf(e model.Executor) string { return model.ComponentOf(j.Record.Tasks, e.First) }

func byFirstTask(a, b model.Executor) int { return cmp.Compare(a.First, b.First) }

// newAssignment builds the assignment of these slots. A slot that is unchanged keeps its epoch, so its worker is
// not restarted.
func (j *job) newAssignment(slots []gale.Slot) gale.Assignment {
	present := j.Assignment.Assignment
	type address struct {
		node string
		port int32
	}
	before := make(map[address]gale.Slot, len(present.Slots))
	for _, slot := range present.Slots {
		before[address{slot.Node, slot.Port}] = slot
	}
	next := gale.Assignment{Epoch: present.Epoch + 1, Slots: slices.Clone(slots)}
	changed := len(slots) != len(present.Slots)
	for i := range next.Slots {
		slot := &next.Slots[i]
		old := before[address{slot.Node, slot.Port}]
		slot.Since, slot.CodeVersion = old.Since, j.Record.CodeVersionOf(*slot)
		regranted := !maps.Equal(old.Granted, slot.Granted)
		// A worker learns its memory limit when it starts.
		newLimit := regranted && len(old.Granted) > 0 && len(slot.Granted) > 0
		if old.Host != slot.Host || old.CodeVersion != slot.CodeVersion || !slices.Equal(old.Executors, slot.Executors) || newLimit {
			slot.Since = next.Epoch
		}
		changed = changed || regranted || slot.Since == next.Epoch
	}
	if !changed {
		return present
	}
	return next
}
