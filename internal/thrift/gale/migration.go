package gale

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// The methods of Nimbus that serve a migration.
var (
	// GetCopies lists the keys of the blobs that a standby has copied while Storm's Nimbus leads.
	GetCopies = thrift.NewMethod[thrift.Void, []string](service + "getCopies")
	// SetRuntime restarts a topology on another kind of worker, and returns its new runtime.
	SetRuntime = thrift.NewMethod[RuntimeArgs, string](service+"setRuntime",
		unavailable, (*storm.NotAliveException)(nil), (*storm.InvalidTopologyException)(nil))
	// GetRuntime tells which kind of worker runs a topology.
	GetRuntime = thrift.NewMethod[storm.NameArgs, RuntimeInfo](service+"getRuntime", unavailable, (*storm.NotAliveException)(nil))
)

// RuntimeInfo is the result of [GetRuntime].
type RuntimeInfo struct {
	Runtime string `thrift:"1,required"`
	// WhyStock says why the submit has given Java code stock workers, if the topology did not ask for them.
	WhyStock string `thrift:"2,optional"`
}

// RuntimeArgs are the arguments of [SetRuntime].
type RuntimeArgs struct {
	Name string `thrift:"1,required"`
	// Runtime is a value of the key gale.runtime.
	Runtime string `thrift:"2,required"`
}
