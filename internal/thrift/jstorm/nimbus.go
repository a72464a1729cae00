// Package jstorm declares the Thrift types and methods of Alibaba JStorm, from 0.9.4 to 2.4.
// Where JStorm has the same as Storm, the types are those of package storm.
package jstorm

import (
	"slices"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

var (
	alreadyAlive *storm.AlreadyAliveException
	notAlive     *storm.NotAliveException
	invalid      *storm.InvalidTopologyException
	keyNotFound  *storm.KeyNotFoundException
	keyExists    *storm.KeyAlreadyExistsException
	unassigned   *TopologyAssignException
)

var nimbusMethods []thrift.Signature

func method[A, R any](name string, throws ...error) thrift.Method[A, R] {
	m := thrift.NewMethod[A, R](name, throws...)
	nimbusMethods = append(nimbusMethods, m.Signature)
	return m
}

// NimbusMethods lists every method of the Nimbus of JStorm 2.4, which has all those of 2.1 and 2.2.
func NimbusMethods() []thrift.Signature { return slices.Clone(nimbusMethods) }

// The methods that move files. An upload is a directory: its jar is DIR/stormjar-BASE.jar,
// where BASE is the directory's last name, and a library is DIR/lib/NAME.
var (
	BeginFileUpload    = method[thrift.Void, string]("beginFileUpload")
	BeginLibUpload     = method[storm.NameArgs, thrift.Void]("beginLibUpload")
	UploadChunk        = method[storm.ChunkArgs, thrift.Void]("uploadChunk")
	FinishFileUpload   = method[storm.LocationArgs, thrift.Void]("finishFileUpload")
	BeginFileDownload  = method[storm.FileArgs, string]("beginFileDownload")
	DownloadChunk      = method[storm.IDArgs, []byte]("downloadChunk")
	FinishFileDownload = method[storm.IDArgs, thrift.Void]("finishFileDownload")
)

// The methods that start, change and end a topology. A submit returns its id, which clients before 2.2 skip.
var (
	SubmitTopology         = method[storm.SubmitArgs, string]("submitTopology", alreadyAlive, invalid, unassigned)
	SubmitTopologyWithOpts = method[storm.SubmitArgs, string]("submitTopologyWithOpts", alreadyAlive, invalid, unassigned)
	KillTopology           = method[storm.NameArgs, thrift.Void]("killTopology", notAlive)
	KillTopologyWithOpts   = method[storm.KillArgs, thrift.Void]("killTopologyWithOpts", notAlive)
	Activate               = method[storm.NameArgs, thrift.Void]("activate", notAlive)
	Deactivate             = method[storm.NameArgs, thrift.Void]("deactivate", notAlive)
	Rebalance              = method[RebalanceArgs, thrift.Void]("rebalance", notAlive, invalid)
	Restart                = method[RestartArgs, thrift.Void]("restart", notAlive, invalid, unassigned)
	MetricMonitor          = method[MonitorArgs, thrift.Void]("metricMonitor", notAlive)
	UpdateTopology         = method[UpdateArgs, thrift.Void]("updateTopology", notAlive, invalid)
	GrayUpgrade            = method[UpgradeArgs, thrift.Void]("grayUpgrade")
	RollbackTopology       = method[storm.NameArgs, thrift.Void]("rollbackTopology")
	CompleteUpgrade        = method[storm.NameArgs, thrift.Void]("completeUpgrade")
	SetHostInBlackList     = method[HostArgs, thrift.Void]("setHostInBlackList")
	RemoveHostOutBlackList = method[HostArgs, thrift.Void]("removeHostOutBlackList")
)

// The methods of the blob store.
var (
	BeginCreateBlob        = method[BlobMetaArgs, string]("beginCreateBlob", keyExists)
	BeginUpdateBlob        = method[storm.KeyArgs, string]("beginUpdateBlob", keyNotFound)
	UploadBlobChunk        = method[storm.BlobChunkArgs, thrift.Void]("uploadBlobChunk")
	FinishBlobUpload       = method[storm.SessionArgs, thrift.Void]("finishBlobUpload")
	CancelBlobUpload       = method[storm.SessionArgs, thrift.Void]("cancelBlobUpload")
	CreateStateInZookeeper = method[storm.KeyArgs, thrift.Void]("createStateInZookeeper")
	BeginBlobDownload      = method[storm.KeyArgs, storm.BeginDownloadResult]("beginBlobDownload", keyNotFound)
	DownloadBlobChunk      = method[storm.SessionArgs, []byte]("downloadBlobChunk")
	GetBlobMeta            = method[storm.KeyArgs, ReadableBlobMeta]("getBlobMeta", keyNotFound)
	SetBlobMeta            = method[BlobMetaArgs, thrift.Void]("setBlobMeta", keyNotFound)
	DeleteBlob             = method[storm.KeyArgs, thrift.Void]("deleteBlob", keyNotFound)
	ListBlobs              = method[storm.SessionArgs, storm.ListBlobsResult]("listBlobs")
	GetBlobReplication     = method[storm.KeyArgs, int32]("getBlobReplication", keyNotFound)
	UpdateBlobReplication  = method[storm.ReplicationArgs, int32]("updateBlobReplication", keyNotFound)
)

// The methods that describe the cluster. Configurations are JSON, but the raw one is YAML.
var (
	// GetVersion opens each connection of a client from 2.0 on.
	GetVersion                        = method[thrift.Void, string]("getVersion")
	GetNimbusConf                     = method[thrift.Void, string]("getNimbusConf")
	GetStormRawConf                   = method[thrift.Void, string]("getStormRawConf")
	GetSupervisorConf                 = method[storm.IDArgs, string]("getSupervisorConf")
	GetClusterInfo                    = method[thrift.Void, ClusterSummary]("getClusterInfo")
	GetSupervisorWorkers              = method[HostArgs, SupervisorWorkers]("getSupervisorWorkers", notAlive)
	GetSupervisorWorkersByID          = method[storm.IDArgs, SupervisorWorkers]("getSupervisorWorkersById", notAlive)
	GetTopologyID                     = method[storm.NameArgs, string]("getTopologyId", notAlive)
	GetTopologyConf                   = method[storm.IDArgs, string]("getTopologyConf", notAlive)
	GetTopology                       = method[storm.IDArgs, storm.StormTopology]("getTopology", notAlive)
	GetUserTopology                   = method[storm.IDArgs, storm.StormTopology]("getUserTopology", notAlive)
	GetTopologyInfo                   = method[storm.IDArgs, TopologyInfo]("getTopologyInfo", notAlive)
	GetTopologyInfoByName             = method[storm.NameArgs, TopologyInfo]("getTopologyInfoByName", notAlive)
	GetTopologyTasksToSupervisorIDs   = method[storm.NameArgs, map[int32]string]("getTopologyTasksToSupervisorIds", notAlive)
	GetTopologyWorkersToSupervisorIDs = method[storm.NameArgs, map[string]map[string]string]("getTopologyWorkersToSupervisorIds", notAlive)
)

// TopologyAssignException says that a topology could not be placed.
type TopologyAssignException struct {
	Msg string `thrift:"1,required"`
}

func (e *TopologyAssignException) Error() string { return e.Msg }

// HostArgs name a host.
type HostArgs struct {
	Host string `thrift:"1"`
}

// RebalanceArgs are the arguments of [Rebalance].
type RebalanceArgs struct {
	Name    string           `thrift:"1"`
	Options RebalanceOptions `thrift:"2"`
}

// RebalanceOptions say what a rebalance changes, and after how long. Conf is JSON.
type RebalanceOptions struct {
	WaitSecs *int32 `thrift:"1,optional"`
	Reassign bool   `thrift:"2,optional"`
	Conf     string `thrift:"3,optional"`
}

// RestartArgs are the arguments of [Restart].
type RestartArgs struct {
	Name     string `thrift:"1"`
	JSONConf string `thrift:"2"`
}

// MonitorArgs are the arguments of [MetricMonitor].
type MonitorArgs struct {
	Name    string         `thrift:"1"`
	Options MonitorOptions `thrift:"2"`
}

// MonitorOptions hold the switch of a topology's metrics.
type MonitorOptions struct {
	IsEnable *bool `thrift:"1,optional"`
}

// UpdateArgs are the arguments of [UpdateTopology]. The location is a directory, its jar, or empty.
type UpdateArgs struct {
	Name             string `thrift:"1"`
	UploadedLocation string `thrift:"2"`
	UpdateConf       string `thrift:"3"`
}

// UpgradeArgs choose the next workers of an upgrade: those listed as host:port, a component's, a number, or else all.
type UpgradeArgs struct {
	Name      string   `thrift:"1"`
	Component string   `thrift:"2"`
	Workers   []string `thrift:"3"`
	WorkerNum int32    `thrift:"4"`
}

// BlobMetaArgs give a blob its settings.
type BlobMetaArgs struct {
	Key  string           `thrift:"1"`
	Meta SettableBlobMeta `thrift:"2"`
}

// SettableBlobMeta is what a blob's owner says of it.
type SettableBlobMeta struct {
	ReplicationFactor int32 `thrift:"1,optional"`
}

// ReadableBlobMeta describes a blob.
type ReadableBlobMeta struct {
	Settable SettableBlobMeta `thrift:"1,required"`
	Version  int64            `thrift:"2,required"`
}
