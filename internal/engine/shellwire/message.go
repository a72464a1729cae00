// Package shellwire holds the messages of Storm's multilang protocol, and their encodings. Start reading at
// [Codec], which [JSON] and [MessagePack] implement.
package shellwire

import (
	"io"

	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
)

// Codec is an encoding of the protocol. Its methods fail on a value that the encoding cannot represent.
type Codec interface {
	// Append appends any message, such as the handshake.
	Append(b []byte, message value.Value) ([]byte, error)
	// AppendInput appends a tuple for a bolt.
	AppendInput(b []byte, in Input) ([]byte, error)
	// AppendCommand appends a command for a spout. id is a Message's ID, or empty.
	AppendCommand(b []byte, command, id string) []byte
	// AppendTaskIDs appends the answer to an emit.
	AppendTaskIDs(b []byte, tasks []int) []byte
	// NewReader returns a reader of in. Whatever is not a message, such as a debug print, goes to stray.
	NewReader(in io.Reader, stray func(text []byte)) Reader
	// Show returns an encoded message for people to read.
	Show(message []byte) string
}

// Reader reads messages.
type Reader interface {
	// Read fills m with the next message. After an error, the reader must not be used again.
	Read(m *Message) error
	// Last returns the message that was read last, for people to read.
	Last() string
	// ExpectBatched makes the reader take the short forms of the batched protocol, and no stray text.
	ExpectBatched()
}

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

// Message is a message from a child. The JSON reader also decodes a parent's messages into it. The next read
// reuses its slices.
type Message struct {
	// Command is empty in the answer to the handshake, which has a Pid. If that answer accepts the batched protocol,
	// Batched is its version.
	Command      string
	Pid, Batched int
	// Managed is the version of the managed protocol that the answer accepts. NarrowIntegers says that the child's
	// integers get their kinds as on Storm's protocol, and are not all Int64.
	Managed        int
	NarrowIntegers bool
	// Actions are the emits and other effects in a message of the managed protocol.
	Actions []value.Value

	// ID is as the child encoded it, so that it can go back unchanged. It is empty for null.
	ID []byte
	// Input is the ID of an ack or fail as the id of a bolt's input, or 0 if it is not a number.
	Input int64
	// Anchors are the ids of a bolt's inputs. An id that is not a number becomes 0.
	Anchors []int64
	Tuple   []value.Value
	Stream  string
	// Task is the receiver of a direct emit, or 0.
	Task        int
	NeedTaskIDs bool

	Text  string
	Level int

	Name   string
	Params value.Value

	// Component is the source of a parent's tuple.
	Component string
	// Setup is the whole text of a parent's handshake.
	Setup []byte
}

const infoLevel = 2

func (m *Message) reset() {
	clear(m.Tuple)
	clear(m.Actions)
	*m = Message{Actions: m.Actions[:0], Anchors: m.Anchors[:0], Tuple: m.Tuple[:0], Stream: model.DefaultStream, NeedTaskIDs: true, Level: infoLevel}
}

// WantsTaskIDs reports whether the child waits to hear which tasks got its emit.
func (m *Message) WantsTaskIDs() bool { return m.NeedTaskIDs && m.Task == 0 }

// The streams of the inputs that no component emits.
const (
	HeartbeatStream = "__heartbeat"
	TickStream      = "__tick"
)

// Input is a tuple for a bolt.
type Input struct {
	ID int64
	// Component is empty, and goes out as null, in a heartbeat.
	Component string
	Stream    string
	Task      int
	Values    []value.Value
}

// Heartbeat returns the input that a bolt answers with Sync.
func Heartbeat(id int64) Input { return Input{ID: id, Stream: HeartbeatStream, Task: -1} }

// Tick returns the tick tuple for this interval.
func Tick(seconds int) Input {
	return Input{Component: "__system", Stream: TickStream, Task: -1, Values: []value.Value{value.Int64(int64(seconds))}}
}
