package gale

import (
	"fmt"
	"slices"

	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// GetHealth returns the condition and the history of the topology with this name.
var GetHealth = thrift.NewMethod[storm.NameArgs, Health](service+"getHealth", unavailable, (*storm.NotAliveException)(nil))

// Health is the result of [GetHealth].
type Health struct {
	Condition Condition `thrift:"1,required"`
	History   History   `thrift:"2,required"`
	// WantedWorkers exceeds the topology's workers if it has fewer slots than it asks for.
	WantedWorkers int32 `thrift:"3,required"`
}

// Level says how urgently an operator is needed. Its number is the exit status of a monitoring plug-in.
type Level int32

// The levels.
const (
	OK Level = iota
	Warning
	Critical
	Unknown
)

var levelNames = []string{"OK", "WARNING", "CRITICAL", "UNKNOWN"}

func (l Level) String() string {
	if l < OK || l > Unknown {
		l = Unknown
	}
	return levelNames[l]
}

// MarshalText makes JSON show the name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads the name.
func (l *Level) UnmarshalText(text []byte) error {
	at := slices.Index(levelNames, string(text))
	if at < 0 {
		return fmt.Errorf("%.40q is none of the levels %v", text, levelNames)
	}
	*l = Level(at)
	return nil
}

// Severity orders the levels. What is unknown may be critical, so it ranks above a warning.
func (l Level) Severity() int { return slices.Index([]Level{OK, Warning, Unknown, Critical}, l) }

// Condition is a topology's health: whether it is doing its work, and what is wrong.
type Condition struct {
	// Level is that of the worst problem.
	Level    Level    `thrift:"1,required" json:"level"`
	Activity Activity `thrift:"2,required" json:"activity"`
	// Problems has the worst first.
	Problems []Problem `thrift:"3,required" json:"problems"`
	// EvidenceAgeMillis is the longest time since any native task was last seen making progress or being idle.
	EvidenceAgeMillis int64 `thrift:"4,required" json:"evidenceAgeMillis"`
}

// Activity says what a topology is doing.
type Activity string

// The activities.
const (
	// Flowing says that tuples have moved lately.
	Flowing Activity = "flowing"
	// Idle says that no work waits.
	Idle Activity = "idle"
	// Waiting says that work waits, and no tuple has moved lately.
	Waiting Activity = "waiting"
	// Finished says that the input has ended and is fully processed.
	Finished Activity = "finished"
	// Inactive says that the spouts are not asked for tuples.
	Inactive Activity = "inactive"
	// Unreported says that the metrics of some worker are missing or old.
	Unreported Activity = "unreported"
)

// Problem is one thing that is wrong with a topology. Its texts may quote the topology's errors.
type Problem struct {
	Level Level `thrift:"1,required" json:"level"`
	// Kind identifies the problem for scripts and alerts. docs/health.md lists the kinds.
	Kind string `thrift:"2,required" json:"kind"`
	// Component is empty if no single one is concerned.
	Component string `thrift:"3,required" json:"component,omitempty"`
	// Text is one line, which names the cause where that is known.
	Text string `thrift:"4,required" json:"text"`
	// Detail is a stack or a whole error, or empty.
	Detail string `thrift:"5,required" json:"detail,omitempty"`
	Remedy string `thrift:"6,required" json:"cure"`
	// Past marks a problem that is about recent events, and not about the present state.
	Past bool `thrift:"7,required" json:"past"`
}

// History is what has happened to a topology since its submit. It outlasts the workers and Nimbus.
type History struct {
	// WorkerExits counts the workers that have exited without being asked to.
	WorkerExits int64 `thrift:"1,required"`
	Rollbacks   int64 `thrift:"2,required"`
	// Restarts counts the crashes of tasks, by component.
	Restarts map[string]int64 `thrift:"3,required"`
	// Events are the latest few, oldest first.
	Events []Event `thrift:"4,required"`
}

// Event is something that has happened to a topology. Repeats within a few seconds are one event.
type Event struct {
	// Serial rises by one with each event of a topology.
	Serial     int64     `thrift:"1,required" json:"serial"`
	TimeMillis int64     `thrift:"2,required" json:"timeMillis"`
	Kind       EventKind `thrift:"3,required" json:"kind"`
	Component  string    `thrift:"4,required" json:"component,omitempty"`
	Text       string    `thrift:"5,required" json:"text"`
}

// EventKind says what has happened.
type EventKind string

// The kinds of event.
const (
	WorkerExited  EventKind = "worker-exit"
	TaskRestarted EventKind = "task-restart"
	RolledBack    EventKind = "rollback"
	Rebalanced    EventKind = "rebalance"
	Updated       EventKind = "update"
)
