package workerlink

import (
	"encoding/json"
	"hash/fnv"

	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// Controls are what an operator adjusts in a running worker.
type Controls struct {
	// LogLevels are by logger. A level with a ResetLogLevelTimeoutEpoch ends at that time.
	LogLevels   map[string]storm.LogLevel `thrift:"1,optional" json:"logLevels,omitempty"`
	Credentials map[string]string         `thrift:"2,optional" json:"credentials,omitempty"`
	// Sampling gives, by component, the percentage of its emits that go to the event log.
	Sampling map[string]float64 `thrift:"3,optional" json:"sampling,omitempty"`
	// Profiles stay until the worker has reported them done.
	Profiles []Profile `thrift:"4,optional" json:"profiles,omitempty"`
	// Digest is equal for equal controls. A worker only echoes it and never computes it, since it may know fewer
	// fields.
	Digest    int64                  `thrift:"5,required" json:"digest"`
	Savepoint *gale.SavepointRequest `thrift:"10,optional" json:"savepoint,omitempty"`
	Storage   gale.Storage           `thrift:"11,optional" json:"storage,omitzero"`
}

// Profile asks a worker for a profile. It is comparable, unlike Storm's request.
type Profile struct {
	Action storm.ProfileAction `thrift:"1,required" json:"action"`
	// TimeStamp is in Unix milliseconds.
	TimeStamp int64 `thrift:"2,required" json:"timeStamp"`
}

// ControlsOf returns the controls of a topology's worker on one port.
func ControlsOf(work gale.TopologyWork, port int32) Controls {
	c := Controls{LogLevels: work.LogLevels, Credentials: work.Credentials, Savepoint: work.Savepoint, Storage: work.Storage, Sampling: map[string]float64{}}
	for _, tasks := range work.Tasks {
		debug, own := work.Debug[tasks.Component]
		if !own {
			debug = work.Debug[work.ID]
		}
		if debug.Enable != nil && *debug.Enable && debug.SamplingPct != nil && *debug.SamplingPct > 0 {
			c.Sampling[tasks.Component] = min(*debug.SamplingPct, 100)
		}
	}
	for _, request := range work.Profiles {
		if p, ok := ProfileFor(request, port); ok && p.Action != storm.RestartWorker {
			c.Profiles = append(c.Profiles, p)
		}
	}
	hash := fnv.New64a()
	_ = json.NewEncoder(hash).Encode(c) // it sorts maps, and no NaN has got in
	c.Digest = int64(hash.Sum64())
	return c
}

// ProfileFor returns what a request asks of the worker on a port, if it asks anything.
func ProfileFor(request storm.ProfileRequest, port int32) (Profile, bool) {
	ports := request.NodeInfo.Port
	return Profile{request.Action, request.TimeStamp}, len(ports) > 0 && ports[0] == int64(port)
}
