package storm

// The methods of Nimbus behind the pages of a UI. A window is [AllTime], "600", "10800" or "86400".
var (
	GetTopologyPageInfo       = nimbusMethod[TopologyPageArgs, TopologyPageInfo]("getTopologyPageInfo", notAlive, unauthorized)
	GetComponentPageInfo      = nimbusMethod[ComponentPageArgs, ComponentPageInfo]("getComponentPageInfo", notAlive, unauthorized)
	GetSupervisorPageInfo     = nimbusMethod[SupervisorPageArgs, SupervisorPageInfo]("getSupervisorPageInfo", notAlive, unauthorized)
	GetOwnerResourceSummaries = nimbusMethod[OwnerArgs, []OwnerResourceSummary]("getOwnerResourceSummaries", unauthorized)
)

// TopologyPageArgs are the arguments of [GetTopologyPageInfo].
type TopologyPageArgs struct {
	ID           string `thrift:"1"`
	Window       string `thrift:"2"`
	IsIncludeSys bool   `thrift:"3"`
}

// ComponentPageArgs are the arguments of [GetComponentPageInfo].
type ComponentPageArgs struct {
	TopologyID   string `thrift:"1"`
	ComponentID  string `thrift:"2"`
	Window       string `thrift:"3"`
	IsIncludeSys bool   `thrift:"4"`
}

// SupervisorPageArgs pick one supervisor by its id, or else those of a host.
type SupervisorPageArgs struct {
	ID           string `thrift:"1"`
	Host         string `thrift:"2"`
	IsIncludeSys bool   `thrift:"3"`
}

// OwnerArgs pick one owner, or all if they name none.
type OwnerArgs struct {
	Owner string `thrift:"1"`
}

// TopologyPageInfo is a topology with the statistics of each component.
type TopologyPageInfo struct {
	ID                            string                             `thrift:"1,required"`
	Name                          string                             `thrift:"2,optional"`
	UptimeSecs                    int32                              `thrift:"3,optional"`
	Status                        string                             `thrift:"4,optional"`
	NumTasks                      int32                              `thrift:"5,optional"`
	NumWorkers                    int32                              `thrift:"6,optional"`
	NumExecutors                  int32                              `thrift:"7,optional"`
	TopologyConf                  string                             `thrift:"8,optional"`
	IDToSpoutAggStats             map[string]ComponentAggregateStats `thrift:"9,optional"`
	IDToBoltAggStats              map[string]ComponentAggregateStats `thrift:"10,optional"`
	SchedStatus                   string                             `thrift:"11,optional"`
	TopologyStats                 *TopologyStats                     `thrift:"12,optional"`
	Owner                         string                             `thrift:"13,optional"`
	DebugOptions                  *DebugOptions                      `thrift:"14,optional"`
	ReplicationCount              int32                              `thrift:"15,optional"`
	Workers                       []WorkerSummary                    `thrift:"16,optional"`
	StormVersion                  string                             `thrift:"17,optional"`
	TopologyVersion               string                             `thrift:"18,optional"`
	RequestedMemOnHeap            float64                            `thrift:"521,optional"`
	RequestedMemOffHeap           float64                            `thrift:"522,optional"`
	RequestedCPU                  float64                            `thrift:"523,optional"`
	AssignedMemOnHeap             float64                            `thrift:"524,optional"`
	AssignedMemOffHeap            float64                            `thrift:"525,optional"`
	AssignedCPU                   float64                            `thrift:"526,optional"`
	RequestedRegularOnHeapMemory  float64                            `thrift:"527,optional"`
	RequestedSharedOnHeapMemory   float64                            `thrift:"528,optional"`
	RequestedRegularOffHeapMemory float64                            `thrift:"529,optional"`
	RequestedSharedOffHeapMemory  float64                            `thrift:"530,optional"`
	AssignedRegularOnHeapMemory   float64                            `thrift:"531,optional"`
	AssignedSharedOnHeapMemory    float64                            `thrift:"532,optional"`
	AssignedRegularOffHeapMemory  float64                            `thrift:"533,optional"`
	AssignedSharedOffHeapMemory   float64                            `thrift:"534,optional"`
	RequestedGenericResources     map[string]float64                 `thrift:"535,optional"`
	AssignedGenericResources      map[string]float64                 `thrift:"536,optional"`
}

// ComponentPageInfo is a component with its statistics by window, by stream and by executor.
type ComponentPageInfo struct {
	ComponentID      string                                     `thrift:"1,required"`
	ComponentType    ComponentType                              `thrift:"2,required"`
	TopologyID       string                                     `thrift:"3,optional"`
	TopologyName     string                                     `thrift:"4,optional"`
	NumExecutors     int32                                      `thrift:"5,optional"`
	NumTasks         int32                                      `thrift:"6,optional"`
	WindowToStats    map[string]ComponentAggregateStats         `thrift:"7,optional"`
	GSIDToInputStats map[GlobalStreamID]ComponentAggregateStats `thrift:"8,optional"`
	SIDToOutputStats map[string]ComponentAggregateStats         `thrift:"9,optional"`
	ExecStats        []ExecutorAggregateStats                   `thrift:"10,optional"`
	Errors           []ErrorInfo                                `thrift:"11,optional"`
	EventlogHost     string                                     `thrift:"12,optional"`
	EventlogPort     int32                                      `thrift:"13,optional"`
	DebugOptions     *DebugOptions                              `thrift:"14,optional"`
	TopologyStatus   string                                     `thrift:"15,optional"`
	ResourcesMap     map[string]float64                         `thrift:"16,optional"`
}

// SupervisorPageInfo holds supervisors with their workers.
type SupervisorPageInfo struct {
	SupervisorSummaries []SupervisorSummary `thrift:"1,optional"`
	WorkerSummaries     []WorkerSummary     `thrift:"2,optional"`
}

// WorkerSummary describes one worker.
type WorkerSummary struct {
	SupervisorID        string           `thrift:"1,optional"`
	Host                string           `thrift:"2,optional"`
	Port                int32            `thrift:"3,optional"`
	TopologyID          string           `thrift:"4,optional"`
	TopologyName        string           `thrift:"5,optional"`
	NumExecutors        int32            `thrift:"6,optional"`
	ComponentToNumTasks map[string]int64 `thrift:"7,optional"`
	TimeSecs            int32            `thrift:"8,optional"`
	UptimeSecs          int32            `thrift:"9,optional"`
	RequestedMemOnHeap  float64          `thrift:"521,optional"`
	RequestedMemOffHeap float64          `thrift:"522,optional"`
	RequestedCPU        float64          `thrift:"523,optional"`
	AssignedMemOnHeap   float64          `thrift:"524,optional"`
	AssignedMemOffHeap  float64          `thrift:"525,optional"`
	AssignedCPU         float64          `thrift:"526,optional"`
	Owner               string           `thrift:"527,optional"`
}

// OwnerResourceSummary adds up one owner's topologies. A nil guarantee means that there is none.
type OwnerResourceSummary struct {
	Owner                    string   `thrift:"1,required"`
	TotalTopologies          int32    `thrift:"2,optional"`
	TotalExecutors           int32    `thrift:"3,optional"`
	TotalWorkers             int32    `thrift:"4,optional"`
	MemoryUsage              float64  `thrift:"5,optional"`
	CPUUsage                 float64  `thrift:"6,optional"`
	MemoryGuarantee          *float64 `thrift:"7,optional"`
	CPUGuarantee             *float64 `thrift:"8,optional"`
	MemoryGuaranteeRemaining *float64 `thrift:"9,optional"`
	CPUGuaranteeRemaining    *float64 `thrift:"10,optional"`
	IsolatedNodeGuarantee    *int32   `thrift:"11,optional"`
	TotalTasks               int32    `thrift:"12,optional"`
	RequestedOnHeapMemory    float64  `thrift:"13,optional"`
	RequestedOffHeapMemory   float64  `thrift:"14,optional"`
	RequestedTotalMemory     float64  `thrift:"15,optional"`
	RequestedCPU             float64  `thrift:"16,optional"`
	AssignedOnHeapMemory     float64  `thrift:"17,optional"`
	AssignedOffHeapMemory    float64  `thrift:"18,optional"`
}

// TopologyHistoryInfo lists topologies, live and dead.
type TopologyHistoryInfo struct {
	TopoIDs []string `thrift:"1"`
}
