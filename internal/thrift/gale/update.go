package gale

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

var (
	notAlive *storm.NotAliveException
	invalid  *storm.InvalidTopologyException
)

// The methods of a rolling update, which Nimbus carries out by itself.
var (
	// BeginUpdate gives a running topology new code or configuration.
	BeginUpdate = thrift.NewMethod[UpdateArgs, thrift.Void](service+"beginUpdate", unavailable, notAlive, invalid)
	// ResumeUpdate continues an update after a pause or a failure.
	ResumeUpdate = thrift.NewMethod[ResumeArgs, thrift.Void](service+"resumeUpdate", unavailable, notAlive, invalid)
	// RollBack returns to what ran before the last update, finished or not.
	RollBack = thrift.NewMethod[storm.NameArgs, thrift.Void](service+"rollBack", unavailable, notAlive, invalid)
	// GetUpdate says how far the last update or rollback has come.
	GetUpdate = thrift.NewMethod[storm.NameArgs, UpdateStatus](service+"getUpdate", unavailable, notAlive, invalid)
)

// UpdateArgs are the arguments of [BeginUpdate]. What they leave out stays as it is.
type UpdateArgs struct {
	Name string `thrift:"1,required"`
	// Location is where the new jar was uploaded.
	Location string               `thrift:"2,optional"`
	Topology *storm.StormTopology `thrift:"3,optional"`
	// JSONConf overrides keys of the topology's configuration.
	JSONConf string    `thrift:"4,optional"`
	Pace     Pace      `thrift:"5,required"`
	First    Selection `thrift:"6,required"`
}

// ResumeArgs are the arguments of [ResumeUpdate].
type ResumeArgs struct {
	Name string    `thrift:"1,required"`
	Next Selection `thrift:"2,required"`
}

// Pace says how fast an update goes.
type Pace struct {
	// Step is the number of workers that are replaced together. 0 means one, or all of an exactly-once topology.
	Step int32 `thrift:"1,optional"`
	// SettleSecs is how long the replaced workers must run without a failure before the next step. Nil means 10.
	SettleSecs *int32 `thrift:"2,optional"`
}

// Selection chooses the workers to replace before a pause, by the first field that is set. The zero value chooses all.
type Selection struct {
	// Workers are given as host:port.
	Workers   []string `thrift:"1,optional"`
	Component string   `thrift:"2,optional"`
	Count     int32    `thrift:"3,optional"`
}

// UpdatePhase is the state of an update.
type UpdatePhase string

// The phases. An update is halted when a new worker fails.
const (
	UpdateRolling UpdatePhase = "rolling"
	UpdatePaused  UpdatePhase = "paused"
	UpdateHalted  UpdatePhase = "halted"
	UpdateDone    UpdatePhase = "done"
)

// UpdateStatus is the result of [GetUpdate].
type UpdateStatus struct {
	Phase UpdatePhase `thrift:"1,required" json:"phase"`
	// Back marks a rollback.
	Back bool `thrift:"2,required" json:"back"`
	// Replaced counts the workers that have been replaced and have run for [Pace.SettleSecs].
	Replaced int32 `thrift:"3,required" json:"replaced"`
	Workers  int32 `thrift:"4,required" json:"workers"`
	// Reason says why the update was halted.
	Reason string `thrift:"5,optional" json:"reason,omitempty"`
}

// PreviousCode is the code of the workers that a rolling update has not replaced yet.
type PreviousCode struct {
	CodeVersion int64  `thrift:"1,required"`
	Jar         Blob   `thrift:"2,required"`
	Code        Blob   `thrift:"3,required"`
	Conf        Blob   `thrift:"4,required"`
	Files       []File `thrift:"5,optional"`
}

// For returns the work as the worker of one slot sees it.
func (w TopologyWork) For(slot Slot) TopologyWork {
	if p := w.Previous; p != nil && p.CodeVersion == slot.CodeVersion {
		w.Jar, w.Code, w.Conf, w.Files = p.Jar, p.Code, p.Conf, p.Files
	}
	w.Previous = nil
	return w
}
