package storm

import (
	"slices"

	"github.com/gale/gale/internal/thrift"
)

var (
	alreadyAlive *AlreadyAliveException
	notAlive     *NotAliveException
	invalid      *InvalidTopologyException
	unauthorized *AuthorizationException
	keyNotFound  *KeyNotFoundException
	keyExists    *KeyAlreadyExistsException
	illegalState *IllegalStateException
)

var nimbusMethods []thrift.Signature

func nimbusMethod[A, R any](name string, throws ...error) thrift.Method[A, R] {
	m := thrift.NewMethod[A, R](name, throws...)
	nimbusMethods = append(nimbusMethods, m.Signature)
	return m
}

// NimbusMethods lists every method that a Nimbus of any line of Storm has.
func NimbusMethods() []thrift.Signature { return slices.Clone(nimbusMethods) }

// The methods of Nimbus that upload a jar, and the download of Storm up to 1.x.
var (
	BeginFileUpload   = nimbusMethod[thrift.Void, string]("beginFileUpload", unauthorized)
	UploadChunk       = nimbusMethod[ChunkArgs, thrift.Void]("uploadChunk", unauthorized)
	FinishFileUpload  = nimbusMethod[LocationArgs, thrift.Void]("finishFileUpload", unauthorized)
	BeginFileDownload = nimbusMethod[FileArgs, string]("beginFileDownload", unauthorized)
	DownloadChunk     = nimbusMethod[IDArgs, []byte]("downloadChunk", unauthorized)
)

// The methods of Nimbus that start, change and end a topology.
var (
	IsTopologyNameAllowed  = nimbusMethod[NameArgs, bool]("isTopologyNameAllowed", unauthorized)
	SubmitTopology         = nimbusMethod[SubmitArgs, thrift.Void]("submitTopology", alreadyAlive, invalid, unauthorized)
	SubmitTopologyWithOpts = nimbusMethod[SubmitArgs, thrift.Void]("submitTopologyWithOpts", alreadyAlive, invalid, unauthorized)
	KillTopology           = nimbusMethod[NameArgs, thrift.Void]("killTopology", notAlive, unauthorized)
	KillTopologyWithOpts   = nimbusMethod[KillArgs, thrift.Void]("killTopologyWithOpts", notAlive, unauthorized)
	Activate               = nimbusMethod[NameArgs, thrift.Void]("activate", notAlive, unauthorized)
	Deactivate             = nimbusMethod[NameArgs, thrift.Void]("deactivate", notAlive, unauthorized)
	Rebalance              = nimbusMethod[RebalanceArgs, thrift.Void]("rebalance", notAlive, invalid, unauthorized)
)

// The methods of Nimbus that describe the cluster. Configurations are JSON.
var (
	GetLeader                     = nimbusMethod[thrift.Void, NimbusSummary]("getLeader", unauthorized)
	GetNimbusConf                 = nimbusMethod[thrift.Void, string]("getNimbusConf", unauthorized)
	GetClusterInfo                = nimbusMethod[thrift.Void, ClusterSummary]("getClusterInfo", unauthorized)
	GetTopologySummaries          = nimbusMethod[thrift.Void, []TopologySummary]("getTopologySummaries", unauthorized)
	GetTopologySummary            = nimbusMethod[IDArgs, TopologySummary]("getTopologySummary", notAlive, unauthorized)
	GetTopologySummaryByName      = nimbusMethod[NameArgs, TopologySummary]("getTopologySummaryByName", notAlive, unauthorized)
	GetTopologyInfo               = nimbusMethod[IDArgs, TopologyInfo]("getTopologyInfo", notAlive, unauthorized)
	GetTopologyInfoWithOpts       = nimbusMethod[InfoArgs, TopologyInfo]("getTopologyInfoWithOpts", notAlive, unauthorized)
	GetTopologyInfoByName         = nimbusMethod[NameArgs, TopologyInfo]("getTopologyInfoByName", notAlive, unauthorized)
	GetTopologyInfoByNameWithOpts = nimbusMethod[InfoByNameArgs, TopologyInfo]("getTopologyInfoByNameWithOpts", notAlive, unauthorized)
	GetTopologyConf               = nimbusMethod[IDArgs, string]("getTopologyConf", notAlive, unauthorized)
	GetTopology                   = nimbusMethod[IDArgs, StormTopology]("getTopology", notAlive, unauthorized)
	GetTopologyHistory            = nimbusMethod[UserArgs, TopologyHistoryInfo]("getTopologyHistory", unauthorized)
	GetUserTopology               = nimbusMethod[IDArgs, StormTopology]("getUserTopology", notAlive, unauthorized)
)

// NameArgs name a topology.
type NameArgs struct {
	Name string `thrift:"1"`
}

// IDArgs give the id of a topology, or of a download.
type IDArgs struct {
	ID string `thrift:"1"`
}

// LocationArgs name an upload.
type LocationArgs struct {
	Location string `thrift:"1"`
}

// ChunkArgs add to an upload.
type ChunkArgs struct {
	Location string `thrift:"1"`
	Chunk    []byte `thrift:"2"`
}

// FileArgs are the arguments of [BeginFileDownload].
type FileArgs struct {
	File string `thrift:"1"`
}

// UserArgs are the arguments of [GetTopologyHistory].
type UserArgs struct {
	User string `thrift:"1"`
}

// SubmitArgs hold a new topology. Only [SubmitTopologyWithOpts] has Options.
type SubmitArgs struct {
	Name                string         `thrift:"1"`
	UploadedJarLocation string         `thrift:"2"`
	JSONConf            string         `thrift:"3"`
	Topology            StormTopology  `thrift:"4"`
	Options             *SubmitOptions `thrift:"5"`
}

// KillArgs are the arguments of [KillTopologyWithOpts].
type KillArgs struct {
	Name    string      `thrift:"1"`
	Options KillOptions `thrift:"2"`
}

// RebalanceArgs are the arguments of [Rebalance].
type RebalanceArgs struct {
	Name    string           `thrift:"1"`
	Options RebalanceOptions `thrift:"2"`
}

// InfoArgs are the arguments of [GetTopologyInfoWithOpts].
type InfoArgs struct {
	ID      string         `thrift:"1"`
	Options GetInfoOptions `thrift:"2"`
}

// InfoByNameArgs are the arguments of [GetTopologyInfoByNameWithOpts].
type InfoByNameArgs struct {
	Name    string         `thrift:"1"`
	Options GetInfoOptions `thrift:"2"`
}
