package storm

import (
	"strconv"

	"github.com/gale/gale/internal/thrift"
)

// TopologyStatus is the state of a topology's life.
type TopologyStatus int32

// The statuses.
const (
	Active TopologyStatus = iota + 1
	Inactive
	Rebalancing
	Killed
)

// String returns the word that summaries show.
func (s TopologyStatus) String() string {
	if s < Active || s > Killed {
		return strconv.Itoa(int(s))
	}
	return [...]string{"ACTIVE", "INACTIVE", "REBALANCING", "KILLED"}[s-Active]
}

// StormBase is the stored status of a topology.
type StormBase struct {
	Name                  string                  `thrift:"1,required"`
	Status                TopologyStatus          `thrift:"2,required"`
	NumWorkers            int32                   `thrift:"3,required"`
	ComponentExecutors    map[string]int32        `thrift:"4,optional"`
	LaunchTimeSecs        int32                   `thrift:"5,optional"`
	Owner                 string                  `thrift:"6,optional"`
	TopologyActionOptions *TopologyActionOptions  `thrift:"7,optional"`
	PrevStatus            TopologyStatus          `thrift:"8,optional"`
	ComponentDebug        map[string]DebugOptions `thrift:"9,optional"`
	Principal             string                  `thrift:"10,optional"`
	TopologyVersion       string                  `thrift:"11,optional"`
}

// TopologyActionOptions hold the kill or rebalance that a topology waits for.
type TopologyActionOptions struct {
	thrift.Union
	KillOptions      *KillOptions      `thrift:"1,optional"`
	RebalanceOptions *RebalanceOptions `thrift:"2,optional"`
}

// Assignment is the stored placement of a topology. An executor is given as its first and last task.
type Assignment struct {
	MasterCodeDir         string                                  `thrift:"1,required"`
	NodeHost              map[string]string                       `thrift:"2,optional"`
	ExecutorNodePort      thrift.Pairs[[]int64, NodeInfo]         `thrift:"3,optional"`
	ExecutorStartTimeSecs thrift.Pairs[[]int64, int64]            `thrift:"4,optional"`
	WorkerResources       thrift.Pairs[NodeInfo, WorkerResources] `thrift:"5,optional"`
	TotalSharedOffHeap    map[string]float64                      `thrift:"6,optional"`
	Owner                 string                                  `thrift:"7,optional"`
}

// NodeInfo is a slot: a supervisor's id and one port.
type NodeInfo struct {
	Node string            `thrift:"1,required"`
	Port thrift.Set[int64] `thrift:"2,required"`
}

// WorkerResources are what a worker was granted.
type WorkerResources struct {
	MemOnHeap        *float64           `thrift:"1,optional"`
	MemOffHeap       *float64           `thrift:"2,optional"`
	CPU              *float64           `thrift:"3,optional"`
	SharedMemOnHeap  *float64           `thrift:"4,optional"`
	SharedMemOffHeap *float64           `thrift:"5,optional"`
	Resources        map[string]float64 `thrift:"6,optional"`
	SharedResources  map[string]float64 `thrift:"7,optional"`
}

// SupervisorInfo is a supervisor's stored heartbeat. Meta lists its slots.
type SupervisorInfo struct {
	TimeSecs      int64              `thrift:"1,required"`
	Hostname      string             `thrift:"2,required"`
	AssignmentID  string             `thrift:"3,optional"`
	UsedPorts     []int64            `thrift:"4,optional"`
	Meta          []int64            `thrift:"5,optional"`
	SchedulerMeta map[string]string  `thrift:"6,optional"`
	UptimeSecs    int64              `thrift:"7,optional"`
	Version       string             `thrift:"8,optional"`
	ResourcesMap  map[string]float64 `thrift:"9,optional"`
	ServerPort    int32              `thrift:"10,optional"`
}

// ClusterWorkerHeartbeat holds a worker's stored statistics.
type ClusterWorkerHeartbeat struct {
	StormID       string                         `thrift:"1,required"`
	ExecutorStats map[ExecutorInfo]ExecutorStats `thrift:"2,required"`
	TimeSecs      thrift.Widened                 `thrift:"3,required"`
	UptimeSecs    int32                          `thrift:"4,required"`
}
