package storm

// SubmitOptions go with a new topology.
type SubmitOptions struct {
	InitialStatus TopologyInitialStatus `thrift:"1,required"`
	Creds         *Credentials          `thrift:"2,optional"`
}

// TopologyInitialStatus says whether a new topology's spouts run.
type TopologyInitialStatus int32

// The initial statuses.
const (
	InitiallyActive   TopologyInitialStatus = 1
	InitiallyInactive TopologyInitialStatus = 2
)

// Credentials are secrets for a topology's workers.
type Credentials struct {
	Creds     map[string]string `thrift:"1,required"`
	TopoOwner string            `thrift:"2,optional"`
}

// KillOptions say how long a killed topology may drain. Nil means its message timeout.
type KillOptions struct {
	WaitSecs *int32 `thrift:"1,optional"`
}

// RebalanceOptions say what a rebalance changes, and after how long.
type RebalanceOptions struct {
	WaitSecs                   *int32                        `thrift:"1,optional"`
	NumWorkers                 *int32                        `thrift:"2,optional"`
	NumExecutors               map[string]int32              `thrift:"3,optional"`
	TopologyResourcesOverrides map[string]map[string]float64 `thrift:"4,optional"`
	TopologyConfOverrides      string                        `thrift:"5,optional"`
	Principal                  string                        `thrift:"6,optional"`
}

// GetInfoOptions trim a [TopologyInfo].
type GetInfoOptions struct {
	NumErrChoice NumErrorsChoice `thrift:"1,optional"`
}

// NumErrorsChoice says how many errors of each component are wanted.
type NumErrorsChoice int32

// The choices of errors.
const (
	AllErrors NumErrorsChoice = iota
	NoErrors
	OneError
)

// DebugOptions control the sampling of a component's tuples.
type DebugOptions struct {
	Enable      *bool    `thrift:"1,optional"`
	SamplingPct *float64 `thrift:"2,optional"`
}
