// Package protocol holds the messages of Storm's multilang protocol, and their encoding as JSON.
package protocol

import "github.com/gale/gale/topology"

// The commands of a child.
const (
	Emit    = "emit"
	Ack     = "ack"
	Fail    = "fail"
	Sync    = "sync"
	Log     = "log"
	Error   = "error"
	Metrics = "metrics"
)

// The commands to a spout, besides Ack and Fail.
const (
	Next       = "next"
	Activate   = "activate"
	Deactivate = "deactivate"
)

// Message is what a child sends. Its slices are reused by the next read.
type Message struct {
	// Command is empty in the answer to the handshake, which has a Pid.
	Command string
	Pid     int

	// ID is as the child encoded it, so that it can go back unchanged. It is empty for null.
	ID []byte
	// Anchors are the ids of a bolt's inputs. One that is not a number is 0.
	Anchors []int64
	Tuple   []topology.Value
	Stream  string
	// Task is the receiver of a direct emit, or 0.
	Task        int
	NeedTaskIDs bool

	Text  string
	Level int

	Name   string
	Params topology.Value
}

// WantsTaskIDs reports whether the child waits to hear which tasks got its emit.
func (m *Message) WantsTaskIDs() bool { return m.NeedTaskIDs && m.Task == 0 }

// InputID returns ID as the id of a bolt's input, or 0 if it is not a number.
func (m *Message) InputID() int64 { return inputID(m.ID) }

// Input is a tuple for a bolt.
type Input struct {
	ID int64
	// Component is empty, and goes out as null, in a heartbeat.
	Component string
	Stream    string
	Task      int
	Values    []topology.Value
}

// Heartbeat returns the input that a bolt answers with Sync.
func Heartbeat(id int64) Input { return Input{ID: id, Stream: "__heartbeat", Task: -1} }

// Tick returns the input for a tick that comes every so many seconds.
func Tick(seconds int) Input {
	return Input{Component: "__system", Stream: "__tick", Task: -1, Values: []topology.Value{topology.Int(seconds)}}
}
