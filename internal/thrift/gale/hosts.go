package gale

import "github.com/gale/gale/internal/thrift"

// The methods of Nimbus that concern whole hosts.
var (
	// Drain moves the workers off a host and keeps new ones away, or undoes that. It returns the host's state after all
	// workers that can move have moved.
	Drain = thrift.NewMethod[DrainArgs, Host](service+"drain", unavailable)
	// GetHosts lists each host that has a supervisor or a worker, or is drained or blacklisted, sorted by name.
	GetHosts = thrift.NewMethod[thrift.Void, []Host](service+"getHosts", unavailable)
)

// DrainArgs are the arguments of [Drain].
type DrainArgs struct {
	Host string `thrift:"1,required"`
	// Undo lets the host take workers again, and takes it off the blacklist.
	Undo bool `thrift:"2,required"`
}

// Host is a machine as the scheduler sees it.
type Host struct {
	Name string `thrift:"1,required" json:"name"`
	// Slots is 0 while no supervisor runs there.
	Slots       int32 `thrift:"2,required" json:"slots"`
	Workers     int32 `thrift:"3,required" json:"workers"`
	Drained     bool  `thrift:"4,required" json:"drained"`
	Blacklisted bool  `thrift:"5,required" json:"blacklisted"`
	// Topologies names the topologies that have workers on the host.
	Topologies []string `thrift:"6,required" json:"topologies"`
	// Cores and ClockAheadMillis come from the supervisor's last call. The offset is against the clock of Nimbus.
	Cores            int32 `thrift:"60,optional" json:"cores,omitempty"`
	ClockAheadMillis int64 `thrift:"61,optional" json:"clockAheadMillis,omitempty"`
}
