package gale

import (
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// Assignment says where the executors of one topology run.
type Assignment struct {
	// Epoch rises with every change of Slots, across Nimbus restarts too.
	Epoch int64  `thrift:"1,required" json:"epoch"`
	Slots []Slot `thrift:"2,required" json:"slots"`
}

// Slot is one worker of an assignment.
type Slot struct {
	Node string `thrift:"1,required" json:"node"`
	Host string `thrift:"2,required" json:"host"`
	Port int32  `thrift:"3,required" json:"port"`
	// Since is the epoch in which the slot got these executors and this code.
	// A worker that was started for an earlier epoch has been replaced.
	Since       int64            `thrift:"4,required" json:"since"`
	CodeVersion int64            `thrift:"5,required" json:"codeVersion"`
	Executors   []model.Executor `thrift:"6,required" json:"executors"`
	// Granted holds, by resource, what the resource-aware scheduler has set aside for the worker.
	Granted map[string]float64 `thrift:"7,optional" json:"granted,omitempty"`
	// Resources are a stock worker's resources in Storm's form. Storm's supervisor restarts a worker whose resources
	// change.
	Resources *storm.WorkerResources `thrift:"30,optional" json:"resources,omitempty"`
}

// Directive is the part of a worker's assignment that can change while it runs.
type Directive struct {
	// Active says whether spouts are asked for tuples.
	Active     bool       `thrift:"1,required" json:"active"`
	Assignment Assignment `thrift:"2,required" json:"assignment"`
}
