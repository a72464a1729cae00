package flow

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/gale/gale/internal/java/javahash"
)

// Network is what the tasks of one worker share.
type Network struct {
	Graph *Graph
	// Receiver returns where the batches for a task go, and whether that is in this worker.
	Receiver func(task int) (sink BatchReceiver, local bool)
	// NewCustomGrouping makes a custom grouping's function, for one sender.
	NewCustomGrouping func(stream *Stream, bolt *Component) CustomGrouping
	// InboxTuples is the room of each bolt task, which its senders share.
	InboxTuples int
	// StrictShuffle makes a shuffle wait for a task that is behind, and not pass it over.
	StrictShuffle bool
	// FieldsHash says whose choice of task fields groupings follow.
	FieldsHash javahash.Scheme
	// Halt is closed when the worker gives up draining. It ends every wait for credit.
	Halt <-chan struct{}
}

// OutputGate are one task's credit with each task that it feeds. All of the task's outboxes share them.
type OutputGate struct {
	net        *Network
	component  *Component
	task       int
	report     func(error)
	bell       *Notifier
	sharedBell *Notifier
	windows    map[int]*window
	budget     byteBudget
	tap        atomic.Pointer[Tap]
	// run is that of the task's batches.
	run atomic.Int64
	// waits counts the goroutines that wait for credit. alive says that one has, or that a time-out was reset.
	waits atomic.Int32
	alive atomic.Bool
	// Failures is set while checkpoints are on. In a bolt, change it only within Shared.Exclusively.
	Failures FailureHandler
	// StoreDeadLetter may block, which holds the stream back.
	StoreDeadLetter func(DeadLetter)
}

// NewOutputGate connects a task. Credit that returns nudges bell, and report hears of refused tuples.
func NewOutputGate(net *Network, c *Component, task int, bell *Notifier, report func(error)) *OutputGate {
	k := &OutputGate{net: net, component: c, task: task, report: report, bell: bell, sharedBell: NewNotifier(), windows: map[int]*window{}}
	for _, stream := range c.Outputs {
		for _, sub := range stream.subscriptions {
			for _, to := range sub.bolt.Tasks() {
				k.connect(to, sub)
			}
		}
	}
	return k
}

func (k *OutputGate) connect(to int, sub *subscription) {
	if sub.closesCycle {
		k.windows[to] = newCycleWindow(k)
		return
	}
	keyed := sub.key != nil && sub.bolt.Count() > 1
	if w := k.windows[to]; w == nil {
		k.budget.limit += int64(max(inboxBytes/sub.bolt.senders, minWindowBytes))
	} else {
		keyed = keyed || w.debloater.policy.keyed
	}
	_, local := k.net.Receiver(to)
	k.windows[to] = newWindow(k, k.net.InboxTuples, sub.bolt.senders, creditPolicy{remote: !local, keyed: keyed})
}

func (k *OutputGate) wake() {
	k.bell.Wake()
	k.sharedBell.Wake()
}

// Backpressured reports whether the task waits for credit now.
func (k *OutputGate) Backpressured() bool { return k.waits.Load() > 0 }

// WaitAsBackpressure calls a wait that holds the stream back as one for credit does.
func (k *OutputGate) WaitAsBackpressure(wait func()) {
	k.waits.Add(1)
	defer k.waits.Add(-1)
	defer k.alive.Store(true)
	wait()
}

// TakeLiveness reports whether the task has waited for credit, or has reset a time-out, since the last call.
func (k *OutputGate) TakeLiveness() bool { return k.alive.Swap(false) || k.Backpressured() }

// SendAcks passes acks to their spout tasks at once. Any goroutine may call it.
func (k *OutputGate) SendAcks(acks []BatchEntry) {
	slices.SortStableFunc(acks, func(a, b BatchEntry) int { return cmp.Compare(a.Root.Task(), b.Root.Task()) })
	for len(acks) > 0 {
		n := 1
		for n < min(len(acks), MaxBatch) && acks[n].Root.Task() == acks[0].Root.Task() {
			n++
		}
		b := NewBatch(n, 0)
		copy(b.Entries, acks)
		k.deliverAcks(b)
		acks = acks[n:]
	}
}

func (k *OutputGate) deliverAcks(b *Batch) {
	b.From, b.To, b.Attempt, b.Acks = k.task, b.Entries[0].Root.Task(), k.run.Load(), true
	sink, _ := k.net.Receiver(b.To)
	sink.Deliver(b)
}

// InFlight is the number of tuples that the task has sent and that are not yet consumed.
func (k *OutputGate) InFlight() int64 {
	var n int64
	for _, w := range k.windows {
		n += w.tuples()
	}
	return n
}
