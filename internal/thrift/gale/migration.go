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
)

// RuntimeArgs are the arguments of [SetRuntime].
type RuntimeArgs struct {
	Name string `thrift:"1,required"`
	// Runtime is a value of the key gale.runtime.
	Runtime string `thrift:"2,required"`
}
