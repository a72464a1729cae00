package flow

import (
	"sync/atomic"

	"github.com/gale/gale/internal/javahash"
)

// Network is what the tasks of one worker share.
type Network struct {
	Graph *Graph
	// Sink returns where the batches for a task go, and whether that is in this worker.
	Sink func(task int) (sink Sink, local bool)
	// Chooser makes a custom grouping's function, for one sender.
	Chooser func(stream *Stream, bolt *Component) Chooser
	// InboxTuples is the room of each bolt task, which its senders share.
	InboxTuples int
	// StrictShuffle makes a shuffle wait for a task that is behind, and not pass it over.
	StrictShuffle bool
	// FieldsHash says whose choice of task fields groupings follow.
	FieldsHash javahash.Scheme
	// Halt is closed when the worker gives up draining. It ends every wait for credit.
	Halt <-chan struct{}
}

// Links are one task's credit with each task that it feeds. All of the task's outboxes share them.
type Links struct {
	net        *Network
	component  *Component
	task       int
	report     func(error)
	bell       *Bell
	sharedBell *Bell
	windows    map[int]*window
	tap        atomic.Pointer[Tap]
	// Lose, if set, hears that a tuple has failed, on any goroutine.
	Lose func()
}

// NewLinks connects a task. Credit that returns nudges bell, and report hears of refused tuples.
func NewLinks(net *Network, c *Component, task int, bell *Bell, report func(error)) *Links {
	k := &Links{net: net, component: c, task: task, report: report, bell: bell, sharedBell: NewBell(), windows: map[int]*window{}}
	for _, stream := range c.Outputs {
		for _, sub := range stream.subscriptions {
			for _, to := range sub.bolt.Tasks() {
				if sub.closesCycle {
					k.windows[to] = newCycleWindow(k)
				} else {
					_, local := net.Sink(to)
					k.windows[to] = newWindow(k, net.InboxTuples, sub.bolt.senders, !local)
				}
			}
		}
	}
	return k
}

func (k *Links) lose() {
	if k.Lose != nil {
		k.Lose()
	}
}

// InFlight is the number of tuples that the task has sent and that are not yet consumed.
func (k *Links) InFlight() int64 {
	var n int64
	for _, w := range k.windows {
		n += w.tuples.Load()
	}
	return n
}
