package model

// The tags of these types fix their form in stored state and in messages, so they must not change.

// Executor is a run of task ids, with both ends included.
type Executor struct {
	First int32 `thrift:"1,required" json:"first"`
	Last  int32 `thrift:"2,required" json:"last"`
}

// ComponentTasks gives the task ids of a component, with both ends included.
type ComponentTasks struct {
	Component string `thrift:"1,required" json:"component"`
	First     int32  `thrift:"2,required" json:"first"`
	Last      int32  `thrift:"3,required" json:"last"`
}
