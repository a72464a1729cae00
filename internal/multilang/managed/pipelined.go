package managed

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gale/gale/internal/backoff"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/topology"
)

// maxInFlightBytes bounds the content of the tuples that a pipelined child has not finished.
const maxInFlightBytes = 64 << 20

// PipelinedBolt is a bolt whose child works on many tuples at once, in batches or concurrently, and has no state.
//
// The task's goroutine keeps each input and queues it for the child, and waits only while too many are in flight. A
// reader applies the child's actions through the AsyncCollector. It does not hold mu while it emits, and does not read
// meanwhile, so backpressure reaches Execute through the limit.
type PipelinedBolt struct {
	argv        []string
	client      client
	maxInFlight int
	inputs      inputEncoder
	// upcoming is the number of tuples that are sure to follow, and so can share a request.
	upcoming int
	// Until stepwiseUntil, up to stepwise more tuples go one at a time. See deaths.go.
	stepwise      int
	stepwiseUntil time.Time

	mu      sync.Mutex
	changed sync.Cond
	// inFlight has the kept tuples by number. last is the latest number.
	inFlight map[int64]flow.Tuple
	last     int64
	bytes    int
	out      *flow.AsyncHandle
	// workedAt is the reading of ChildBusy when the child's time was last divided among its tuples.
	workedAt int64
}

// newPipelinedBolt returns a bolt that runs argv, and sends it up to maxInFlight tuples before any is finished.
func newPipelinedBolt(argv []string, maxInFlight int) *PipelinedBolt {
	b := &PipelinedBolt{argv: argv, maxInFlight: maxInFlight, inFlight: map[int64]flow.Tuple{}}
	b.changed.L = &b.mu
	return b
}

// Open starts the child.
func (b *PipelinedBolt) Open(task *topology.Task) error {
	if _, err := b.client.open(task, b.argv); err != nil {
		return err
	}
	info := b.client.info
	// One tuple at a time is very slow for such a bolt, so a single death does not cause that.
	if recentDeaths(info.Load) > 1 {
		b.stepwise, b.stepwiseUntil = 4*b.maxInFlight, time.Now().Add(time.Duration(deathMemory))
	}
	b.workedAt = info.Load.ChildBusy.Read(flow.Now())
	info.Load.SetChild(b.client.session.Process.Pid())
	b.client.session.OnSilence = func() bool { return len(b.unfinished()) > 0 }
	context.AfterFunc(info.Context, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.changed.Broadcast()
	})
	b.client.goroutines.Go(b.resetTimeouts)
	b.client.goroutines.Go(func() {
		if err := b.readLoop(); info.Context.Err() == nil {
			b.blame(err)
			info.Crash(err)
		}
	})
	return nil
}

// Close stops the child.
func (b *PipelinedBolt) Close() error {
	b.client.close()
	b.client.info.Load.ChildBusy.Stop(flow.Now())
	return nil
}

// Execute queues a tuple for the child.
func (b *PipelinedBolt) Execute(in topology.Tuple, out *topology.Collector) error {
	limit := b.maxInFlight
	if b.stepwise > 0 && time.Now().Before(b.stepwiseUntil) {
		b.stepwise, limit = b.stepwise-1, 1
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.out == nil {
		b.out = (*flow.AsyncHandle)(out.Async())
		b.out.EnableBatching()
	}
	b.await(func() bool { return len(b.inFlight) < limit && b.bytes < maxInFlightBytes })
	kept := flow.Tuple(in.Keep())
	b.last++
	b.inFlight[b.last], b.bytes = kept, b.bytes+sizeOf(kept)
	b.inputs.add(inputOf(kept))
	b.upcoming--
	if b.upcoming < 0 {
		b.upcoming = b.countUpcoming()
	}
	if b.upcoming == 0 || b.inputs.isFull() {
		b.sendInputs()
	}
	return nil
}

func sizeOf(t flow.Tuple) (size int) {
	for _, v := range t.Values() {
		size += v.Size()
	}
	return size
}

func (b *PipelinedBolt) countUpcoming() (n int) {
	for range b.client.info.Upcoming {
		n++
		if n >= b.maxInFlight {
			break
		}
	}
	return n
}

// sendInputs sends the tuples that wait for a request, if any do. The caller holds mu.
func (b *PipelinedBolt) sendInputs() {
	if b.inputs.count == 0 {
		return
	}
	b.client.info.Load.ChildBusy.Start(flow.Now())
	b.client.begin("execute", object{"first": b.last - int64(b.inputs.count) + 1})
	b.client.request = shellwire.Terminate(append(b.inputs.moveTo(b.client.request), '}'))
	b.client.session.Queue(b.client.request)
}

// await waits, with mu held, until done is true or the instance has ended.
func (b *PipelinedBolt) await(done func() bool) {
	for !done() && b.client.info.Context.Err() == nil {
		b.sendInputs()
		b.changed.Wait()
	}
}

// Flush waits until the child has finished all that it was sent.
func (b *PipelinedBolt) Flush(*topology.Collector) error {
	b.Drain()
	return nil
}

// Drain implements taskinfo.Pipelined.
func (b *PipelinedBolt) Drain() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.await(func() bool { return len(b.inFlight) == 0 })
}

func (b *PipelinedBolt) unfinished() []flow.Tuple {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Collect(maps.Values(b.inFlight))
}

func (b *PipelinedBolt) blame(why error) {
	tuples := b.unfinished()
	if len(tuples) > 0 {
		recordDeath(b.client.info.Load)
	}
	if len(tuples) == 1 {
		b.client.info.Blame(tuples[0], why)
	}
}

// resetTimeouts keeps the tuples in flight from timing out. The child has a time-out of its own.
func (b *PipelinedBolt) resetTimeouts() {
	for info := b.client.info; backoff.Sleep(info.Context, info.MessageTimeout/flow.TicksPerTimeout); {
		for _, t := range b.unfinished() {
			b.out.SendAck(flow.ResetTimeout, t)
		}
	}
}
