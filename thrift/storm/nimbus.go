package storm

import "github.com/gale/gale/thrift"

var (
	alreadyAlive *AlreadyAliveException
	notAlive     *NotAliveException
	invalid      *InvalidTopologyException
	unauthorized *AuthorizationException
	keyNotFound  *KeyNotFoundException
)

// The methods of Nimbus that upload a jar and download a blob.
var (
	BeginFileUpload   = thrift.NewMethod[thrift.Void, string]("beginFileUpload", unauthorized)
	UploadChunk       = thrift.NewMethod[ChunkArgs, thrift.Void]("uploadChunk", unauthorized)
	FinishFileUpload  = thrift.NewMethod[LocationArgs, thrift.Void]("finishFileUpload", unauthorized)
	BeginBlobDownload = thrift.NewMethod[KeyArgs, BeginDownloadResult]("beginBlobDownload", unauthorized, keyNotFound)
	DownloadBlobChunk = thrift.NewMethod[SessionArgs, []byte]("downloadBlobChunk", unauthorized)
)

// The methods of Nimbus that start, change and end a topology.
var (
	IsTopologyNameAllowed  = thrift.NewMethod[NameArgs, bool]("isTopologyNameAllowed", unauthorized)
	SubmitTopology         = thrift.NewMethod[SubmitArgs, thrift.Void]("submitTopology", alreadyAlive, invalid, unauthorized)
	SubmitTopologyWithOpts = thrift.NewMethod[SubmitArgs, thrift.Void]("submitTopologyWithOpts", alreadyAlive, invalid, unauthorized)
	KillTopology           = thrift.NewMethod[NameArgs, thrift.Void]("killTopology", notAlive, unauthorized)
	KillTopologyWithOpts   = thrift.NewMethod[KillArgs, thrift.Void]("killTopologyWithOpts", notAlive, unauthorized)
	Activate               = thrift.NewMethod[NameArgs, thrift.Void]("activate", notAlive, unauthorized)
	Deactivate             = thrift.NewMethod[NameArgs, thrift.Void]("deactivate", notAlive, unauthorized)
	Rebalance              = thrift.NewMethod[RebalanceArgs, thrift.Void]("rebalance", notAlive, invalid, unauthorized)
)

// The methods of Nimbus that describe the cluster. Configurations are JSON.
var (
	GetLeader                     = thrift.NewMethod[thrift.Void, NimbusSummary]("getLeader", unauthorized)
	GetNimbusConf                 = thrift.NewMethod[thrift.Void, string]("getNimbusConf", unauthorized)
	GetClusterInfo                = thrift.NewMethod[thrift.Void, ClusterSummary]("getClusterInfo", unauthorized)
	GetTopologySummaries          = thrift.NewMethod[thrift.Void, []TopologySummary]("getTopologySummaries", unauthorized)
	GetTopologySummary            = thrift.NewMethod[IDArgs, TopologySummary]("getTopologySummary", notAlive, unauthorized)
	GetTopologySummaryByName      = thrift.NewMethod[NameArgs, TopologySummary]("getTopologySummaryByName", notAlive, unauthorized)
	GetTopologyInfo               = thrift.NewMethod[IDArgs, TopologyInfo]("getTopologyInfo", notAlive, unauthorized)
	GetTopologyInfoWithOpts       = thrift.NewMethod[InfoArgs, TopologyInfo]("getTopologyInfoWithOpts", notAlive, unauthorized)
	GetTopologyInfoByName         = thrift.NewMethod[NameArgs, TopologyInfo]("getTopologyInfoByName", notAlive, unauthorized)
	GetTopologyInfoByNameWithOpts = thrift.NewMethod[InfoByNameArgs, TopologyInfo]("getTopologyInfoByNameWithOpts", notAlive, unauthorized)
	GetTopologyConf               = thrift.NewMethod[IDArgs, string]("getTopologyConf", notAlive, unauthorized)
	GetUserTopology               = thrift.NewMethod[IDArgs, StormTopology]("getUserTopology", notAlive, unauthorized)
)

// SendSupervisorWorkerHeartbeat is how a worker tells Nimbus that it lives, while its supervisor is away.
var SendSupervisorWorkerHeartbeat = thrift.NewMethod[HeartbeatArgs, thrift.Void]("sendSupervisorWorkerHeartbeat", unauthorized, notAlive)

// NameArgs name a topology.
type NameArgs struct {
	Name string `thrift:"1"`
}

// IDArgs give a topology's id.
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

// KeyArgs name a blob.
type KeyArgs struct {
	Key string `thrift:"1"`
}

// SessionArgs name a download.
type SessionArgs struct {
	Session string `thrift:"1"`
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

// HeartbeatArgs are the arguments of [SendSupervisorWorkerHeartbeat].
type HeartbeatArgs struct {
	Heartbeat SupervisorWorkerHeartbeat `thrift:"1"`
}
