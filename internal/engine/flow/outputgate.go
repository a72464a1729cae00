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
	Receiver func(task int) (receiver BatchReceiver, local bool)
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
	net           *Network
	component     *Component
	task          int
	report        func(error)
	notifier      *Notifier
	asyncNotifier *Notifier
	credits       map[int]*creditAccount
	budget        byteBudget
	tap           atomic.Pointer[Tap]
	// attempt is that of the task's batches.
	attempt atomic.Int64
	// waits counts the goroutines that wait for credit. alive says that one has, or that a time-out was reset.
	waits atomic.Int32
	alive atomic.Bool
	// Failures is set while checkpoints are on. In a bolt, change it only within Shared.Exclusively.
	Failures FailureHandler
	// StoreDeadLetter may block, which holds the stream back.
	StoreDeadLetter func(DeadLetter)
}

// NewOutputGate connects a task. Credit that returns nudges bell, and report hears of refused tuples.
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
	g.credits[to] = newCreditAccount(g, g.net.InboxTuples, sub.bolt.senders, creditPolicy{remote: !local, keyed: keyed})
}

func (g *OutputGate) wake() {
	g.notifier.Wake()
	g.asyncNotifier.Wake()
}

// Backpressured reports whether the task waits for credit now.
func (g *OutputGate) Backpressured() bool { return g.waits.Load() > 0 }

// WaitAsBackpressure calls a wait that holds the stream back as one for credit does.
func (g *OutputGate) WaitAsBackpressure(wait func()) {
	g.waits.Add(1)
	defer g.waits.Add(-1)
	defer g.alive.Store(true)
	wait()
}

// TakeLiveness reports whether the task has waited for credit, or has reset a time-out, since the last call.
func (g *OutputGate) TakeLiveness() bool { return g.alive.Swap(false) || g.Backpressured() }

// SendAcks passes acks to their spout tasks at once. Any goroutine may call it.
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

// InFlight is the number of tuples that the task has sent and that are not yet consumed.
func (g *OutputGate) InFlight() int64 {
	var n int64
	for _, account := range g.credits {
		n += account.tuplesInFlight()
	}
	return n
}
