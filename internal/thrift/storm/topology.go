// Package storm declares the Thrift types and methods of Apache Storm, as its
// clients from 0.9 to 2.8 know them. An optional number whose zero means
// something of its own is a pointer.
package storm

import "github.com/gale/gale/internal/thrift"

// StormTopology is a topology as a client submits it.
type StormTopology struct {
	Spouts                  map[string]SpoutSpec          `thrift:"1,required"`
	Bolts                   map[string]Bolt               `thrift:"2,required"`
	StateSpouts             map[string]StateSpoutSpec     `thrift:"3,required"`
	WorkerHooks             [][]byte                      `thrift:"4,optional"`
	DependencyJars          []string                      `thrift:"5,optional"`
	DependencyArtifacts     []string                      `thrift:"6,optional"`
	StormVersion            string                        `thrift:"7,optional"`
	JDKVersion              string                        `thrift:"8,optional"`
	ComponentToSharedMemory map[string]thrift.Set[string] `thrift:"9,optional"`
	SharedMemory            map[string]SharedMemory       `thrift:"10,optional"`
}

// SpoutSpec is a spout.
type SpoutSpec struct {
	SpoutObject ComponentObject `thrift:"1,required"`
	Common      ComponentCommon `thrift:"2,required"`
}

// Bolt is a bolt.
type Bolt struct {
	BoltObject ComponentObject `thrift:"1,required"`
	Common     ComponentCommon `thrift:"2,required"`
}

// StateSpoutSpec is a kind of component that Storm declares but never ran.
type StateSpoutSpec struct {
	StateSpoutObject ComponentObject `thrift:"1,required"`
	Common           ComponentCommon `thrift:"2,required"`
}

// ComponentObject is the code of a component.
type ComponentObject struct {
	thrift.Union
	SerializedJava []byte          `thrift:"1,optional"`
	Shell          *ShellComponent `thrift:"2,optional"`
	JavaObject     *JavaObject     `thrift:"3,optional"`
}

// ShellComponent is the two-word command of a multilang component.
type ShellComponent struct {
	ExecutionCommand string `thrift:"1"`
	Script           string `thrift:"2"`
}

// JavaObject names a Java class and the arguments of its constructor.
type JavaObject struct {
	FullClassName string          `thrift:"1,required"`
	ArgsList      []JavaObjectArg `thrift:"2,required"`
}

// JavaObjectArg is one argument of a constructor.
type JavaObjectArg struct {
	thrift.Union
	IntArg    *int32   `thrift:"1,optional"`
	LongArg   *int64   `thrift:"2,optional"`
	StringArg *string  `thrift:"3,optional"`
	BoolArg   *bool    `thrift:"4,optional"`
	BinaryArg []byte   `thrift:"5,optional"`
	DoubleArg *float64 `thrift:"6,optional"`
}

// ComponentCommon is the wiring of a component.
type ComponentCommon struct {
	Inputs          map[GlobalStreamID]Grouping `thrift:"1,required"`
	Streams         map[string]StreamInfo       `thrift:"2,required"`
	ParallelismHint *int32                      `thrift:"3,optional"`
	JSONConf        string                      `thrift:"4,optional"`
}

// GlobalStreamID names a stream within a topology.
type GlobalStreamID struct {
	ComponentID string `thrift:"1,required"`
	StreamID    string `thrift:"2,required"`
}

// StreamInfo declares an output stream.
type StreamInfo struct {
	OutputFields []string `thrift:"1,required"`
	Direct       bool     `thrift:"2,required"`
}

// Grouping says which tasks get a tuple. Fields that is empty but not nil means global.
type Grouping struct {
	thrift.Union
	Fields           []string    `thrift:"1,optional"`
	Shuffle          *NullStruct `thrift:"2,optional"`
	All              *NullStruct `thrift:"3,optional"`
	None             *NullStruct `thrift:"4,optional"`
	Direct           *NullStruct `thrift:"5,optional"`
	CustomObject     *JavaObject `thrift:"6,optional"`
	CustomSerialized []byte      `thrift:"7,optional"`
	LocalOrShuffle   *NullStruct `thrift:"8,optional"`
	// LocalFirst exists only in JStorm.
	LocalFirst *NullStruct `thrift:"9,optional"`
}

// NullStruct selects a member of a union that has no value.
type NullStruct struct{}

// SharedMemory is a region that several components use, in MB.
type SharedMemory struct {
	Name          string  `thrift:"1,required"`
	OnHeap        float64 `thrift:"2,optional"`
	OffHeapWorker float64 `thrift:"3,optional"`
	OffHeapNode   float64 `thrift:"4,optional"`
}
