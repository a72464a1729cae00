package host

import (
	"bytes"
	"errors"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/gale/gale/internal/engine/hostwire"
	"github.com/gale/gale/internal/engine/valuewire"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
)

// The names of the fields in this file are the keys of the messages, which the host reads and writes.

// request is a message to the host. One field is set. The first two are a Start and a Control.
type request struct {
	Start   *start          `msgpack:",omitempty"`
	Control *control        `msgpack:",omitempty"`
	Profile *profileRequest `msgpack:",omitempty"`
	// Report asks for a report, and Close makes the host close its tasks and exit.
	Report bool `msgpack:",omitempty"`
	Close  bool `msgpack:",omitempty"`
}

// start tells the host what it runs.
type start struct {
	Version    int
	TopologyID string
	Node, Host string
	Port       int32
	// CodeFile and ConfFile are the topology as Nimbus stores it.
	CodeFile, ConfFile  string
	ResourceDir, PidDir string
	InboxTuples         int
	// Components includes those of the system.
	Components []component
	// Streams are in the order of their indexes.
	Streams []stream
	// Executors are all of this worker, also those that the host does not run.
	Executors []model.Executor
}

type component struct {
	ID          string
	First, Last int32
	Hosted      bool
}

type stream struct {
	Component, ID string
	// BackEdges has the subscribers whose edge closes a cycle.
	BackEdges map[string]bool
}

// control states all that may change while the host runs.
type control struct {
	Active      bool
	Credentials map[string]string
	LogLevels   map[string]storm.LogLevel
	// Sampling gives the percentage of each component's emits that the host sends as samples.
	Sampling map[string]float64
	Slots    []slot
}

type slot struct {
	Node, Host string
	Port       int32
	Executors  []model.Executor
}

type profileRequest struct {
	// Action is stacks, heap, record or stop.
	Action string
	// File is for the result. A recording also goes to FoldedFile, as folded stacks.
	File, FoldedFile string
}

// notice is a message from the host. One field is set.
type notice struct {
	Report *report
	// Error is one that a task reports. Crash is the exception that is ending the host.
	Error, Crash *taskError
	Sample       *Sample
	Profiled     *struct{ Error string }
}

type report struct {
	// Tasks have counters that start with the host's process.
	Tasks []taskReport
	// Drained says that no spout is active, and that no tuple is queued, in execution or on its way.
	Drained bool
	// Progress changes whenever a task has done some work.
	Progress int64
}

type taskReport struct {
	gale.TaskStats
	// KeySamples are new since the last report. One is nil for a tuple without a key.
	KeySamples []*string
}

type taskError struct {
	// Task is 0 if it is not known.
	Task    int
	Message string
}

// Sample is an emit that the host has sampled for the event log, with its values as text.
type Sample struct {
	Task      int
	Stream    string
	MessageID string
	Values    []string
}

func appendRequest(buf []byte, r request) []byte {
	var encoded bytes.Buffer
	_ = msgpack.NewEncoder(&encoded).Encode(r) // The types are plain, and a buffer does not fail.
	return hostwire.AppendMessage(buf, encoded.Bytes())
}

// maxNoticeBytes is far above the report of a worker with thousands of tasks.
const maxNoticeBytes = 16 << 20

func decodeNotice(body []byte) (n notice, err error) {
	if len(body) > maxNoticeBytes {
		return n, errors.New("a message is larger than 16 MiB")
	}
	// The library would trust the lengths and the depth, which valuewire checks.
	if _, err := valuewire.Decode(body); err != nil {
		return n, err
	}
	return n, msgpack.Unmarshal(body, &n)
}
