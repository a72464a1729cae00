package gale

import (
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

var (
	// ReportProfile is [FinishProfile] with the outcome.
	ReportProfile = thrift.NewMethod[ReportProfileArgs, thrift.Void](service+"reportProfile", unavailable)
	// GetProfiles says what has become of the requests to the workers of the topology with this id.
	GetProfiles = thrift.NewMethod[storm.IDArgs, Profiles](service+"getProfiles", unavailable, (*storm.NotAliveException)(nil))
)

// ReportProfileArgs are the arguments of [ReportProfile].
type ReportProfileArgs struct {
	ID      string         `thrift:"1,required"`
	Outcome ProfileOutcome `thrift:"2,required"`
}

// ProfileOutcome is the result of a profile request. For a dump, either File or Failure is set.
type ProfileOutcome struct {
	Request storm.ProfileRequest `thrift:"1,required"`
	// File is a name in the worker's log directory.
	File    string `thrift:"2,required"`
	Failure string `thrift:"3,required"`
}

// Profiles is the result of [GetProfiles].
type Profiles struct {
	Pending []storm.ProfileRequest `thrift:"1,required"`
	// Outcomes holds the latest outcome for each worker and action, since this Nimbus became the leader.
	Outcomes []ProfileOutcome `thrift:"2,required"`
}
