package drpc

import (
	"container/list"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/storm"
)

// These bound the unanswered requests of all functions together.
const (
	maxRequests = 16384
	maxBytes    = 256 << 20
)

// broker passes requests from clients to topologies, and results back.
//
// A request exists for as long as its client's call of execute, which alone adds and removes it. It is in requests all
// that time, and in its function's queue until a spout fetches it. The first result or failure goes into the request's
// channel, which has room for one, so that complete never blocks. mu guards everything, and is never held while
// waiting.
//
// Waiting and taking are separate calls, await and fetch. If a long poll took the request, a spout that had given up on
// the poll would lose it, since the server does not notice that until it writes the reply.
type broker struct {
	timeout time.Duration
	// maxWaiting bounds the requests for one function that no spout has taken.
	maxWaiting int

	mu       sync.Mutex
	requests map[string]*request
	bytes    int
	// queues holds a function only while it has requests or watchers.
	queues map[string]*queue
	lastID uint64
}

type request struct {
	storm.DRPCRequest
	function string
	// element is the request's entry in its function's queue, and nil once a spout has taken it.
	element *list.Element
	// outcome is buffered for the first result or failure.
	outcome chan outcome
}

func (r *request) size() int { return len(r.function) + len(r.FuncArgs) }

type outcome struct {
	result string
	err    error
}

type queue struct {
	waiting  list.List
	watchers int
	// arrived is closed, and replaced, when a request is added.
	arrived chan struct{}
}

func newBroker(cfg conf.Config) *broker {
	// Ids start at a random number, so that a result from before a restart does not match a new request.
	var start [8]byte
	rand.Read(start[1:])
	return &broker{
		timeout:    conf.DRPCRequestTimeoutSecs.Duration(cfg),
		maxWaiting: conf.DRPCQueueSize.Get(cfg) + conf.DRPCWorkerThreads.Get(cfg),
		requests:   map[string]*request{}, queues: map[string]*queue{}, lastID: binary.BigEndian.Uint64(start[:]),
	}
}

func failure(kind storm.DRPCExceptionType, format string, args ...any) *storm.DRPCExecutionException {
	return &storm.DRPCExecutionException{Msg: fmt.Sprintf(format, args...), Type: &kind}
}

// errBusy accompanies the exception of a request that was refused because a limit is reached.
var errBusy = errors.New("busy")

func busy(format string, args ...any) error {
	return errors.Join(failure(storm.DRPCInternalError, format, args...), errBusy)
}

// execute queues a request and waits for its result. An error wraps a [storm.DRPCExecutionException].
func (b *broker) execute(ctx context.Context, call storm.ExecuteArgs) (string, error) {
	r, err := b.add(call)
	if err != nil {
		return "", err
	}
	defer b.remove(r)
	select {
	case o := <-r.outcome:
		return o.result, o.err
	case <-ctx.Done():
		return "", failure(storm.DRPCServerShutdown, "Server Shutting Down")
	case <-time.After(b.timeout):
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	cause := "the topology took the request, but returned no result"
	if r.element != nil {
		cause = fmt.Sprintf("no topology took the request for %.100q", r.function)
	}
	return "", failure(storm.DRPCServerTimeout, "Timed Out: %s within %v (%s)", cause, b.timeout, conf.DRPCRequestTimeoutSecs.Name)
}

func (b *broker) add(call storm.ExecuteArgs) (*request, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastID++
	r := &request{
		DRPCRequest: storm.DRPCRequest{FuncArgs: call.FuncArgs, RequestID: strconv.FormatUint(b.lastID, 10)},
		function:    call.FunctionName, outcome: make(chan outcome, 1),
	}
	if len(b.requests) >= maxRequests || b.bytes+r.size() > maxBytes {
		return nil, busy("the server has no room beside %d unanswered requests of %d bytes: try again later", len(b.requests), b.bytes)
	}
	q := b.queueOf(r.function)
	if q.waiting.Len() >= b.maxWaiting {
		return nil, busy("%d requests for %.100q are waiting: check that its topology runs and keeps up, or raise %s",
			q.waiting.Len(), r.function, conf.DRPCQueueSize.Name)
	}
	r.element, b.requests[r.RequestID] = q.waiting.PushBack(r), r
	b.bytes += r.size()
	close(q.arrived)
	q.arrived = make(chan struct{})
	return r, nil
}

func (b *broker) remove(r *request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.requests, r.RequestID)
	b.bytes -= r.size()
	b.dequeue(r)
}

func (b *broker) queueOf(function string) *queue {
	if b.queues[function] == nil {
		b.queues[function] = &queue{arrived: make(chan struct{})}
	}
	return b.queues[function]
}

func (b *broker) dequeue(r *request) {
	if r.element != nil {
		b.queues[r.function].waiting.Remove(r.element)
		r.element = nil
		b.dropIfUnused(r.function)
	}
}

func (b *broker) dropIfUnused(function string) {
	if q := b.queues[function]; q.waiting.Len() == 0 && q.watchers == 0 {
		delete(b.queues, function)
	}
}

// fetch takes the oldest request for a function, if there is one.
func (b *broker) fetch(function string) storm.DRPCRequest {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queues[function]
	if q == nil || q.waiting.Len() == 0 {
		return storm.DRPCRequest{}
	}
	r := q.waiting.Front().Value.(*request)
	b.dequeue(r)
	return r.DRPCRequest
}

// await waits until the function has a request or ctx ends, and reports whether it has one. It does not take the
// request.
func (b *broker) await(ctx context.Context, function string) (came bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queueOf(function)
	if q.waiting.Len() > 0 {
		return true
	}
	arrived := q.arrived
	q.watchers++
	b.mu.Unlock()
	select {
	case <-arrived:
		came = true
	case <-ctx.Done():
	}
	b.mu.Lock()
	q.watchers--
	b.dropIfUnused(function)
	return came
}

// complete delivers the outcome of a request. It ignores a second outcome, and one for a request that has ended.
func (b *broker) complete(id string, o outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r := b.requests[id]; r != nil && len(r.outcome) == 0 {
		r.outcome <- o
	}
}

// find returns the open request with an id. If there is none, late says that the id is not one that a future request
// could get.
func (b *broker) find(id string) (waiting *request, late bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	number, _ := strconv.ParseUint(id, 10, 64)
	return b.requests[id], b.requests[id] == nil && number <= b.lastID
}
