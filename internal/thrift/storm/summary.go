package storm

import "github.com/gale/gale/internal/thrift"

// ClusterSummary is the whole cluster at a glance.
type ClusterSummary struct {
	Supervisors []SupervisorSummary `thrift:"1,required"`
	// NimbusUptimeSecs is required up to Storm 0.10, and unknown to 2.x.
	NimbusUptimeSecs int32             `thrift:"2"`
	Topologies       []TopologySummary `thrift:"3,required"`
	// Nimbuses is required from Storm 1.0, and unknown before.
	Nimbuses []NimbusSummary `thrift:"4"`
}

// NimbusSummary describes one Nimbus.
type NimbusSummary struct {
	Host       string `thrift:"1,required"`
	Port       int32  `thrift:"2,required"`
	UptimeSecs int32  `thrift:"3,required"`
	IsLeader   bool   `thrift:"4,required"`
	Version    string `thrift:"5,required"`
	TLSPort    int32  `thrift:"6,optional"`
}

// SupervisorSummary describes one supervisor.
type SupervisorSummary struct {
	Host                 string             `thrift:"1,required"`
	UptimeSecs           int32              `thrift:"2,required"`
	NumWorkers           int32              `thrift:"3,required"`
	NumUsedWorkers       int32              `thrift:"4,required"`
	SupervisorID         string             `thrift:"5,required"`
	Version              string             `thrift:"6,optional"`
	TotalResources       map[string]float64 `thrift:"7,optional"`
	UsedMem              float64            `thrift:"8,optional"`
	UsedCPU              float64            `thrift:"9,optional"`
	FragmentedMem        float64            `thrift:"10,optional"`
	FragmentedCPU        float64            `thrift:"11,optional"`
	Blacklisted          bool               `thrift:"12,optional"`
	UsedGenericResources map[string]float64 `thrift:"13,optional"`
}

// TopologySummary is one line of a list of topologies.
type TopologySummary struct {
	ID                        string             `thrift:"1,required"`
	Name                      string             `thrift:"2,required"`
	NumTasks                  int32              `thrift:"3,required"`
	NumExecutors              int32              `thrift:"4,required"`
	NumWorkers                int32              `thrift:"5,required"`
	UptimeSecs                int32              `thrift:"6,required"`
	Status                    string             `thrift:"7,required"`
	StormVersion              string             `thrift:"8,optional"`
	TopologyVersion           string             `thrift:"9,optional"`
	SchedStatus               string             `thrift:"513,optional"`
	Owner                     string             `thrift:"514,optional"`
	ReplicationCount          int32              `thrift:"515,optional"`
	RequestedMemOnHeap        float64            `thrift:"521,optional"`
	RequestedMemOffHeap       float64            `thrift:"522,optional"`
	RequestedCPU              float64            `thrift:"523,optional"`
	AssignedMemOnHeap         float64            `thrift:"524,optional"`
	AssignedMemOffHeap        float64            `thrift:"525,optional"`
	AssignedCPU               float64            `thrift:"526,optional"`
	RequestedGenericResources map[string]float64 `thrift:"527,optional"`
	AssignedGenericResources  map[string]float64 `thrift:"528,optional"`
}

// TopologyInfo is a topology with its executors and errors.
type TopologyInfo struct {
	ID                  string                  `thrift:"1,required"`
	Name                string                  `thrift:"2,required"`
	UptimeSecs          int32                   `thrift:"3,required"`
	Executors           []ExecutorSummary       `thrift:"4,required"`
	Status              string                  `thrift:"5,required"`
	Errors              map[string][]ErrorInfo  `thrift:"6,required"`
	ComponentDebug      map[string]DebugOptions `thrift:"7,optional"`
	StormVersion        string                  `thrift:"8,optional"`
	SchedStatus         string                  `thrift:"513,optional"`
	Owner               string                  `thrift:"514,optional"`
	ReplicationCount    int32                   `thrift:"515,optional"`
	RequestedMemOnHeap  float64                 `thrift:"521,optional"`
	RequestedMemOffHeap float64                 `thrift:"522,optional"`
	RequestedCPU        float64                 `thrift:"523,optional"`
	AssignedMemOnHeap   float64                 `thrift:"524,optional"`
	AssignedMemOffHeap  float64                 `thrift:"525,optional"`
	AssignedCPU         float64                 `thrift:"526,optional"`
}

// ErrorInfo is an error of a component.
type ErrorInfo struct {
	Error         string `thrift:"1,required"`
	ErrorTimeSecs int32  `thrift:"2,required"`
	Host          string `thrift:"3,optional"`
	Port          int32  `thrift:"4,optional"`
}

// ExecutorInfo is a run of task ids, with both ends included.
type ExecutorInfo struct {
	TaskStart int32 `thrift:"1,required"`
	TaskEnd   int32 `thrift:"2,required"`
}

// ExecutorSummary says where an executor runs. Stats is nil until it has reported.
type ExecutorSummary struct {
	ExecutorInfo ExecutorInfo   `thrift:"1,required"`
	ComponentID  string         `thrift:"2,required"`
	Host         string         `thrift:"3,required"`
	Port         int32          `thrift:"4,required"`
	UptimeSecs   int32          `thrift:"5,required"`
	Stats        *ExecutorStats `thrift:"7,optional"`
}

// AllTime names the window of statistics that starts with the executor.
const AllTime = ":all-time"

// ExecutorStats hold statistics by window, and then by stream.
type ExecutorStats struct {
	Emitted     map[string]map[string]int64 `thrift:"1,required"`
	Transferred map[string]map[string]int64 `thrift:"2,required"`
	Specific    ExecutorSpecificStats       `thrift:"3,required"`
	// Rate is required from Storm 0.10, and unknown before.
	Rate float64 `thrift:"4"`
}

// ExecutorSpecificStats are the statistics that only a bolt, or only a spout, has.
type ExecutorSpecificStats struct {
	thrift.Union
	Bolt  *BoltStats  `thrift:"1,optional"`
	Spout *SpoutStats `thrift:"2,optional"`
}

// BoltStats hold statistics by window, and then by input.
type BoltStats struct {
	Acked        map[string]map[GlobalStreamID]int64   `thrift:"1,required"`
	Failed       map[string]map[GlobalStreamID]int64   `thrift:"2,required"`
	ProcessMsAvg map[string]map[GlobalStreamID]float64 `thrift:"3,required"`
	Executed     map[string]map[GlobalStreamID]int64   `thrift:"4,required"`
	ExecuteMsAvg map[string]map[GlobalStreamID]float64 `thrift:"5,required"`
}

// SpoutStats hold statistics by window, and then by stream.
type SpoutStats struct {
	Acked         map[string]map[string]int64   `thrift:"1,required"`
	Failed        map[string]map[string]int64   `thrift:"2,required"`
	CompleteMsAvg map[string]map[string]float64 `thrift:"3,required"`
}
