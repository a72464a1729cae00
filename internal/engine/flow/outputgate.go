package flow

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/java/javahash"
)

// Network is what the tasks of one worker share.
type Network struct {
	Graph *Graph
	// Receiver returns where the batches for a task go, and whether that is in this worker.
	Receiver func(task int) (receiver BatchReceiver, local bool)
	// NewCustomGrouping makes the function of a custom grouping, for one sender.
	NewCustomGrouping func(stream *Stream, bolt *Component) CustomGrouping
	// InboxTuples is the most tuples that may wait for a bolt task. Its senders share that room.
	InboxTuples int
	// StrictShuffle makes a shuffle grouping wait for a task that has no credit, instead of skipping it.
	StrictShuffle bool
	// FieldsHash says how a fields grouping maps a hash to a task: as Storm does, or as JStorm does.
	FieldsHash javahash.Scheme
	// Halt is closed when the worker gives up draining. It ends every wait for credit.
	Halt <-chan struct{}

	turns turnQueue
}

// SchemeOf returns how fields groupings pick among the tasks of a bolt, if that has checkpointed state. They go by
// ranges, which make a rescale cheap, unless a JVM picks the tasks or the topology asks for JStorm's hash.
func (n *Network) SchemeOf(bolt *Component) javahash.Scheme {
	isHosted := func(c *Component) bool { return c.Hosted }
	if n.FieldsHash != javahash.Storm || slices.ContainsFunc(bolt.Sources, isHosted) || slices.ContainsFunc(bolt.Feedback, isHosted) {
		return n.FieldsHash
	}
	return state.ByRange
}

// OutputGate is what all outboxes of one task share: above all, its credit with each task that it feeds.
type OutputGate struct {
	net       *Network
	component *Component
	task      int
	report    func(error)
	// notifier is that of the task's goroutine, and asyncNotifier that of a bolt's asynchronous emits. See
	// notifier.go.
	notifier      *Notifier
	asyncNotifier *Notifier
	credits       map[int]*creditAccount
	budget        byteBudget
	tap           atomic.Pointer[Tap]
	// attempt is the current attempt, for the batches that pass through no outbox.
	attempt atomic.Int64
	// waits counts the goroutines that are waiting for credit.
	waits atomic.Int32
	// alive says that a wait for credit has ended, or a time-out was reset, since the last TakeLiveness.
	alive atomic.Bool
	// Failures is set while checkpoints are on. In a bolt, change it only within AsyncCollector.Exclusively.
	Failures FailureHandler
	// StoreDeadLetter queues a dead letter. It may block, which holds the stream back.
	StoreDeadLetter func(DeadLetter)
}

// NewOutputGate opens a task's credit accounts. Credit that returns wakes notifier. report is told of errors that
// do not crash the task, such as a refused emit.
func NewOutputGate(net *Network, c *Component, task int, notifier *Notifier, report func(error)) *OutputGate {
	g := &OutputGate{
		net: net, component: c, task: task, report: report,
		notifier: notifier, asyncNotifier: NewNotifier(),
		credits: map[int]*creditAccount{},
	}
	for _, stream := range c.Outputs {
		for _, sub := range stream.subscriptions {
			for _, to := range sub.bolt.Tasks() {
				g.openAccount(to, sub)
			}
		}
	}
	return g
}

// openAccount opens the account with a task. A bolt that reads several of the sender's streams has one account for
// all of them.
func (g *OutputGate) openAccount(to int, sub *subscription) {
	if sub.closesCycle {
		g.credits[to] = newCycleAccount(g)
		return
	}
	keyed := sub.key != nil && sub.bolt.Count() > 1
	if account := g.credits[to]; account == nil {
		g.budget.limit += int64(max(inboxBytes/sub.bolt.senders, minShareBytes))
	} else {
		keyed = keyed || account.debloater.policy.keyed
	}
	_, local := g.net.Receiver(to)
	feedsOthers := slices.ContainsFunc(sub.bolt.Outputs, func(s *Stream) bool { return len(s.subscriptions) > 0 })
	policy := creditPolicy{remote: !local, keyed: keyed, doubles: sub.bolt.senders >= crowdedSenders && !feedsOthers}
	g.credits[to] = newCreditAccount(g, g.net.InboxTuples, sub.bolt.senders, policy)
}

func (g *OutputGate) wake() {
	g.notifier.Wake()
	g.asyncNotifier.Wake()
}

// Backpressured reports whether the task waits for credit now.
func (g *OutputGate) Backpressured() bool { return g.waits.Load() > 0 }

// WaitAsBackpressure calls wait, and counts the task as backpressured meanwhile.
func (g *OutputGate) WaitAsBackpressure(wait func()) {
	g.waits.Add(1)
	defer g.waits.Add(-1)
	defer g.alive.Store(true)
	wait()
}

// TakeLiveness reports whether the task has waited for credit, or has reset a time-out, since the last call.
// Either shows that a task which takes no input is not stuck in user code.
func (g *OutputGate) TakeLiveness() bool { return g.alive.Swap(false) || g.Backpressured() }

// SendAcks delivers acks to their spout tasks at once, past the output buffers. It reorders the slice. Any
// goroutine may call it.
func (g *OutputGate) SendAcks(acks []BatchEntry) {
	slices.SortStableFunc(acks, func(a, b BatchEntry) int { return cmp.Compare(a.Root.Task(), b.Root.Task()) })
	for len(acks) > 0 {
		n := 1
		for n < min(len(acks), MaxBatch) && acks[n].Root.Task() == acks[0].Root.Task() {
			n++
		}
		b := NewBatch(n, 0)
		copy(b.Entries, acks)
		g.deliverAcks(b)
		acks = acks[n:]
	}
}

func (g *OutputGate) deliverAcks(b *Batch) {
	b.From, b.To, b.Attempt, b.Acks = g.task, b.Entries[0].Root.Task(), g.attempt.Load(), true
	receiver, _ := g.net.Receiver(b.To)
	receiver.Deliver(b)
}

// Receivers is the number of tasks that the task feeds.
func (g *OutputGate) Receivers() int { return len(g.credits) }

// InFlight is the number of tuples that the task has sent and that are not yet consumed.
func (g *OutputGate) InFlight() int64 {
	var n int64
	for _, account := range g.credits {
		n += account.tuplesInFlight()
	}
	return n
}
