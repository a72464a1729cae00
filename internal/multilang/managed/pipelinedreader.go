package managed

import (
	"cmp"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/internal/model"
)

// readLoop applies the child's actions, until reading fails. Each message has whole tuples: a tuple's number, its
// actions, and a null.
func (b *PipelinedBolt) readLoop() error {
	var finished []int64
	for {
		if err := b.client.receive(); err != nil {
			return err
		}
		for finished = finished[:0]; len(b.client.actions) > 0; {
			number, err := b.finishTuple()
			if err != nil {
				return b.client.session.KillAndExplain(err)
			}
			finished = append(finished, number)
		}
		if len(finished) > 0 {
			// The emits must be out before a Drain returns.
			b.out.Flush()
			b.release(finished)
		}
	}
}

// finishTuple applies the actions of one tuple, acks or fails it, and returns its number.
func (b *PipelinedBolt) finishTuple() (int64, error) {
	number := b.client.takeAction()
	b.mu.Lock()
	in, known := b.inFlight[number.Int()]
	b.mu.Unlock()
	if !known || !isInteger(number) {
		return 0, errUnknownAction(number)
	}
	in.CountExecutedByChild()
	anchors := []flow.Tuple{in}
	var err, failure error
	for len(b.client.actions) > 0 && err == nil {
		action := b.client.takeAction()
		switch f := fieldsOf(action); {
		case action.Kind() == value.KindNull && failure != nil:
			b.client.session.Report(failure)
			b.out.Fail(in, failure)
			return number.Int(), nil
		case action.Kind() == value.KindNull:
			b.out.SendAck(flow.Ack, in)
			return number.Int(), nil
		case action.Kind() == value.KindList:
			for tuple := range tuplesOf(action, b.client.info) {
				if _, err = b.out.TryEmit(b.out.Route(model.DefaultStream), 0, anchors, tuple); err != nil {
					break
				}
			}
		case f.text("do") == doEmit:
			_, err = b.out.TryEmit(b.out.Route(streamOf(f)), int(f.integer("task")), anchors, f.list("tuple"))
		case f.text("do") == doReject:
			b.out.Reject(in, flow.Rejected, errorOf(f))
		case f.text("do") == doFail:
			failure = errorOf(f)
		default:
			err = errUnknownAction(action)
		}
	}
	return 0, cmp.Or(err, errUnfinished)
}

// release makes room for more tuples, and divides the child's busy time among those that it has finished.
func (b *PipelinedBolt) release(numbers []int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, number := range numbers {
		if t, ok := b.inFlight[number]; ok {
			b.bytes -= sizeOf(t)
			delete(b.inFlight, number)
		}
	}
	now, load := flow.Now(), b.client.info.Load
	worked := load.ChildBusy.Read(now)
	load.ChildLatency.Load().Record((worked - b.workedAt) / int64(len(numbers)))
	b.workedAt = worked
	if len(b.inFlight) == 0 {
		load.ChildBusy.Stop(now)
	}
	b.changed.Broadcast()
}
