package worker

import (
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model/artifacts"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/slot"
)

// Assignment is the work that Nimbus has given to one slot, like Storm's LocalAssignment. The zero value means none.
type Assignment struct {
	Work gale.TopologyWork `json:"work"`
	Port int32             `json:"port"`
	// Since is the epoch in which the slot got this work. A new value asks for a new worker.
	Since int64 `json:"since"`
}

// Job returns the part of the assignment whose change replaces the worker.
func (a Assignment) Job() slot.Job { return slot.Job{TopologyID: a.Work.ID, Since: a.Since} }

// NimbusID returns the id under which Nimbus knows the slot's worker. Unlike [Worker.ID], it survives a restart.
func (a Assignment) NimbusID() gale.WorkerID {
	return gale.WorkerID{TopologyID: a.Work.ID, Port: a.Port, Since: a.Since}
}

// Controls returns the credentials, sampling rates, profiling requests and the like that a running worker follows.
func (a Assignment) Controls() workerlink.Controls { return workerlink.ControlsOf(a.Work, a.Port) }

// Slot returns this slot's entry in the topology's assignment, or the zero value if it has none.
func (a Assignment) Slot(nodeID string) gale.Slot {
	for _, s := range a.Work.Directive.Assignment.Slots {
		if s.Node == nodeID && s.Port == a.Port {
			return s
		}
	}
	return gale.Slot{}
}

// LogDir returns the slot's directory under workers-artifacts.
func (a Assignment) LogDir(host conf.Config) string { return artifacts.Dir(host, a.Work.ID, a.Port) }

// Timeouts returns a worker's time limits. As in Storm, a topology can lengthen the host's
// heartbeat time-out, but not shorten it. requested is zero if the topology asks for none.
func Timeouts(host conf.Config, requested time.Duration) slot.Timeouts {
	return slot.Timeouts{
		Start:     conf.SupervisorWorkerStartTimeoutSecs.Duration(host),
		Heartbeat: max(conf.SupervisorWorkerTimeoutSecs.Duration(host), requested),
		Grace:     conf.SupervisorWorkerShutdownSleepSecs.Duration(host),
	}
}

// RequestedTimeout returns the heartbeat time-out that a topology's configuration asks for, or zero.
func RequestedTimeout(topology conf.Config) time.Duration {
	if seconds, ok := conf.TopologyWorkerTimeoutSecs.Lookup(topology); ok {
		return time.Duration(seconds) * time.Second
	}
	return 0
}

// MaxKillWait bounds the wait for a worker that even SIGKILL does not end.
const MaxKillWait = 10 * time.Second
