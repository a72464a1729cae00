// Package transport carries batches between the workers of a topology, on one TCP connection for each pair and
// direction. Start reading at [Transport.Deliver].
//
// The sending end of a connection is a peer (peer.go), and the receiving end a session (session.go). handshake.go
// explains how a connection begins and how a replaced worker is fenced, and resume.go how the two ends go on after a
// connection has broken. frames.go and batches.go give the format.
//
// Lock order: Transport.mu, then peer.mu or session.mu.
package transport

import (
	"context"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/thrift/gale"
)

// Options configure a Transport.
type Options struct {
	TopologyID string
	Self       SlotID
	// Incarnation rises with each worker that is started in this slot.
	Incarnation int64
	// Sync keeps one frame in flight, and sends it again until it is confirmed.
	Sync  bool
	Auth  *Authenticator
	Graph *flow.Graph
	// Local returns the component and the inbox of a task in this worker, or nils.
	Local func(task int) (*flow.Component, flow.BatchReceiver)
	// OnReplaced is called when it turns out that another worker has this one's tasks.
	OnReplaced func(why string)
	// OnMessage gets what another worker has passed to SendMessage. It must not keep the slice, and must not block.
	OnMessage func(message []byte)
	// OnFramesLost is called when frames may have been lost with a connection.
	OnFramesLost func()
	Logger       *slog.Logger
}

// Transport is a flow.BatchReceiver for every task outside this worker.
type Transport struct {
	Options
	ctx        context.Context
	stop       context.CancelFunc
	goroutines sync.WaitGroup
	dropped    atomic.Int64

	mu    sync.RWMutex
	epoch int64
	peers map[SlotID]*peer
	// routes has the peer of each assigned task. Batches for others wait in unassigned.
	routes     map[int]*peer
	unassigned *peer
	sessions   map[SlotID]*session
}

// New returns a transport that knows no peers yet.
func New(opts Options) *Transport {
	t := &Transport{Options: opts, epoch: -1, sessions: map[SlotID]*session{}}
	t.ctx, t.stop = context.WithCancel(context.Background())
	t.unassigned = t.newPeer(SlotID{}, "")
	return t
}

// SlotIDOf returns the id of a slot of an assignment.
func SlotIDOf(slot gale.Slot) SlotID { return SlotID{slot.Node, slot.Port, slot.Since} }

// Assign changes where tasks run. Batches that are still queued follow their tasks. It ignores an assignment that is
// not newer than the last.
func (t *Transport) Assign(a gale.Assignment) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if a.Epoch <= t.epoch {
		return
	}
	retired, assigned := t.peers, false
	t.epoch = a.Epoch
	t.peers = map[SlotID]*peer{}
	t.routes = map[int]*peer{}
	for _, slot := range a.Slots {
		slotID, address := SlotIDOf(slot), net.JoinHostPort(slot.Host, strconv.Itoa(int(slot.Port)))
		if slotID == t.Self {
			assigned = true
			continue
		}
		p := retired[slotID]
		if p != nil && p.address == address {
			delete(retired, slotID)
			notify(p.redial)
		} else {
			p = t.newPeer(slotID, address)
		}
		t.peers[slotID] = p
		for _, executor := range slot.Executors {
			for task := executor.First; task <= executor.Last; task++ {
				t.routes[int(task)] = p
			}
		}
	}
	unsent := t.unassigned.takeQueue(nil)
	for _, p := range retired {
		p.cancel()
		unsent = append(unsent, p.takeQueue(nil)...)
	}
	for _, b := range unsent {
		t.route(b.To).enqueue(b)
	}
	for slotID, s := range t.sessions {
		if t.peers[slotID] == nil {
			s.disconnect()
			delete(t.sessions, slotID)
		}
	}
	if !assigned {
		t.OnReplaced("assignment " + strconv.FormatInt(a.Epoch, 10) + " gives its tasks to another worker")
	}
}

func (t *Transport) route(task int) *peer {
	if p := t.routes[task]; p != nil {
		return p
	}
	return t.unassigned
}

// Deliver implements flow.BatchReceiver.
func (t *Transport) Deliver(b *flow.Batch) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.route(b.To).enqueue(b)
}

// SendMessage sends a control message to the worker that has task, in place of any that has not been written yet. The
// message is sent again on each new connection, until that worker is reassigned. Checkpointing uses this.
func (t *Transport) SendMessage(task int, message []byte) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	t.route(task).sendMessage(message)
}

// Dropped counts the tuples that were lost on their way out.
func (t *Transport) Dropped() int64 { return t.dropped.Load() }

// ConfirmWait returns how many nanoseconds batches have waited in sync mode for the confirmation of earlier ones, on
// the worst connection.
func (t *Transport) ConfirmWait() (longest int64) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, p := range t.peers {
		longest = max(longest, p.confirmWait.Load())
	}
	return longest
}

// Idle reports whether all that can be written has been, including acks and credits.
func (t *Transport) Idle() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, p := range t.peers {
		if !p.idle() {
			return false
		}
	}
	for _, s := range t.sessions {
		if !s.idle() {
			return false
		}
	}
	return true
}

// Close ends all connections, and waits for their goroutines.
func (t *Transport) Close() {
	t.mu.Lock() // no peer starts after this
	t.stop()
	t.mu.Unlock()
	t.goroutines.Wait()
}

// SlotID names a worker's slot, and the epoch in which the slot got its tasks. So it changes when the tasks do.
type SlotID struct {
	Node  string `json:"node"`
	Port  int32  `json:"port"`
	Since int64  `json:"since"`
}
