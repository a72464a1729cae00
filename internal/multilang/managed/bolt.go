package managed

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/value"
	"github.com/gale/gale/topology"
)

// Executing ahead
//
// The child's bolt must have the guarantees of a Go bolt, and cannot afford a round trip for each tuple. So the task
// calls Execute for each tuple as usual, and Execute replays what the child has done for that tuple:
//
//  1. Execute sends its tuple to the child, along with those that are sure to follow (taskinfo.Info.Upcoming).
//  2. The child executes them in order. It sends each one's emits and a null, and stops after the first tuple that
//     fails, or once it has been busy for a while.
//  3. Execute applies the actions up to the first null on the task's own outbox, and returns the tuple's error.
//  4. While actions remain (IsAhead), the task calls nothing but Execute, which applies those of the next tuple.
//
// Anchors, event times, acks, retries, poison tuples and barriers are therefore the task's business, as for Go. And
// between two requests the child's state has exactly the tuples that the task has executed, so it can be saved.
//
// The simpler designs fail. A shell bolt on Storm's protocol keeps its tuples and acks them later, so the task cannot
// tell which of them a failure or a snapshot includes. And with the state in the worker, each access would be a round
// trip.

const (
	maxInputs = 4096
	// stepwiseInputs is how many tuples a child gets one at a time after a death. See deaths.go.
	stepwiseInputs = 50_000
)

// Bolt is a bolt whose child executes one tuple after another, and may have keyed state and timers.
type Bolt struct {
	argv   []string
	client client
	out    *flow.Outbox
	state  *mirror
	inputs inputEncoder
	// limit is the most tuples for the next request, unless stepwise of them are yet to go one at a time.
	limit, stepwise int
	// sent and executed count the tuples of the current request, which began at sentAt.
	sent, executed int
	sentAt         int64
	// finished counts the next tuples that the child has finished with no further action.
	finished int
	hasFlush bool
}

// NewBolt returns a bolt that runs argv.
func NewBolt(argv []string) *Bolt { return &Bolt{argv: argv, limit: 1} }

// Open starts the child, and declares its state.
func (b *Bolt) Open(task *topology.Task) error {
	opened, err := b.client.open(task, b.argv)
	if err != nil {
		return err
	}
	info := b.client.info
	b.out, b.hasFlush = info.Out, opened.flag("flush")
	b.state, err = newMirror(info, opened.list("states"), b.fire)
	if err != nil {
		b.client.close()
		return err
	}
	if recentDeaths(info.Load) > 0 {
		b.stepwise = stepwiseInputs
	}
	info.Load.SetChild(b.client.session.Process.Pid())
	b.client.watchExit()
	return nil
}

// Close stops the child.
func (b *Bolt) Close() error {
	b.client.info.Load.ChildBusy.Stop(flow.Now())
	b.client.close()
	return nil
}

// IsAhead implements taskinfo.BatchExecutor.
func (b *Bolt) IsAhead() bool { return b.sent > 0 }

// Execute returns the error with which the child has failed the tuple. Any other error crashes the task.
func (b *Bolt) Execute(in topology.Tuple, _ *topology.Collector) error {
	failure, err := b.execute(flow.Tuple(in))
	if err == nil {
		return failure
	}
	if info := b.client.info; info.Context.Err() == nil && !errors.As(err, new(callbackError)) {
		recordDeath(info.Load)
		if b.sent == 1 {
			info.Blame(flow.Tuple(in), err)
		}
	}
	b.client.info.Crash(err)
	return err
}

func (b *Bolt) execute(in flow.Tuple) (failure, err error) {
	if b.sent == 0 {
		if err := b.sendInputs(in); err != nil {
			return nil, err
		}
	}
	for b.finished == 0 {
		more, err := b.client.hasAction()
		if err != nil {
			return nil, err
		} else if !more {
			return nil, cmp.Or(b.client.resultError(), errUnfinished)
		}
		switch action := b.client.takeAction(); {
		case action.Kind() == value.KindNull:
			b.finished = 1
		case isInteger(action) && action.Int() > 0 && action.Int() <= int64(b.sent-b.executed):
			b.finished = int(action.Int())
		case fieldsOf(action).text("do") == doFail:
			failure = errorOf(fieldsOf(action))
			if fieldsOf(action).flag("edited") {
				b.client.info.State.Edits++
			}
		default:
			if err := b.apply(action, &in); err != nil {
				return nil, err
			}
		}
	}
	b.executed, b.finished = b.executed+1, b.finished-1
	if (b.finished > 0 || len(b.client.actions) > 0) && failure == nil && b.executed < b.sent {
		return nil, nil
	}
	return failure, b.endIfAnswered(failure != nil)
}

func (b *Bolt) sendInputs(first flow.Tuple) error {
	limit := b.limit
	if b.stepwise > 0 {
		b.stepwise, limit = b.stepwise-1, 1
	}
	b.addInput(inputOf(first))
	for t := range b.client.info.Upcoming {
		if b.inputs.count >= limit || b.inputs.isFull() {
			break
		}
		b.addInput(t)
	}
	b.sent, b.executed, b.sentAt = b.inputs.count, 0, flow.Now()
	b.client.info.Load.ChildBusy.Start(b.sentAt)
	b.client.begin("execute", b.times())
	b.client.request = b.inputs.moveTo(b.client.request)
	return b.client.send()
}

func (b *Bolt) addInput(t flow.InFlightTuple) {
	b.inputs.add(t)
	b.state.noteInput(t)
}

// endIfAnswered is called after a tuple. It ends the request unless the child has executed a further one.
func (b *Bolt) endIfAnswered(failed bool) error {
	more, err := b.client.hasAction()
	switch {
	case err != nil:
		return err
	case b.finished > 0 || more && (failed || b.executed == b.sent):
		return errors.New("the child has finished a tuple after one that has failed, or after the last")
	case more:
		return nil
	}
	now, load := flow.Now(), b.client.info.Load
	load.ChildBusy.Stop(now)
	load.ChildLatency.Load().Record((now - b.sentAt) / int64(b.executed))
	// The tuples that the child has left must be sent again, so a slow child gets few.
	if b.executed < b.sent || b.executed == b.limit {
		b.limit = min(2*b.executed, maxInputs)
	}
	b.sent = 0
	b.noteResult(b.client.result)
	return b.client.resultError()
}

// apply carries out an action. in is nil outside Execute.
func (b *Bolt) apply(action value.Value, in *flow.Tuple) (err error) {
	defer flow.CatchMisuse(&err)
	if action.Kind() == value.KindList {
		for tuple := range tuplesOf(action, b.client.info) {
			b.out.Emit(b.out.DefaultRoute(), 0, tuple)
		}
		return nil
	}
	switch f := fieldsOf(action); f.text("do") {
	case doEmit:
		b.emit(f, in)
	case doReject:
		if in == nil {
			return errUnknownAction(action)
		}
		kind := flow.Rejected
		if f.flag("late") {
			kind = flow.Late
		}
		b.out.Reject(*in, kind, errorOf(f))
	case doCallback:
		if err := b.client.info.HandleCallbackFailure(f.text("name"), f.get("record"), errorOf(f)); err != nil {
			return callbackError{err}
		}
	default:
		return errUnknownAction(action)
	}
	return nil
}

// callbackError is the failure of a timer or a window, for which no tuple is to blame.
type callbackError struct{ error }

func (b *Bolt) emit(action fields, in *flow.Tuple) {
	var inherited instant.T
	if in != nil {
		inherited = in.Time()
	}
	if at := action.instant("time"); at != 0 {
		b.out.AssignTime(at)
	} else if at := action.instant("due"); at != 0 {
		b.out.SetTime(at)
	}
	b.out.Emit(b.out.Route(streamOf(action)), int(action.integer("task")), action.list("tuple"))
	b.out.SetTime(inherited)
}

// times returns the fields with which each request tells how far time has come.
func (b *Bolt) times() object {
	times := &b.client.info.State.Times
	return object{"now": nanosOf(max(instant.Now(), times[state.ProcessingTime])), "watermark": nanosOf(times[state.EventTime])}
}

// call is for the requests other than execute that run the user's code.
func (b *Bolt) call(command string, params object) error {
	load := b.client.info.Load
	request := b.times()
	maps.Copy(request, params)
	load.ChildBusy.Start(flow.Now())
	result, err := b.client.call(command, request, func(action value.Value) error { return b.apply(action, nil) })
	load.ChildBusy.Stop(flow.Now())
	b.noteResult(result)
	return err
}

func (b *Bolt) noteResult(result fields) {
	if result.flag("callback_succeeded") {
		b.client.info.Callbacks.NoteSuccess()
	}
	b.state.noteResult(result)
}

// Tick implements [topology.Ticker].
func (b *Bolt) Tick(*topology.Collector) error { return b.call("tick", nil) }

// Flush implements [topology.Flusher].
func (b *Bolt) Flush(*topology.Collector) error {
	if !b.hasFlush {
		return nil
	}
	return b.call("flush", object{"ended": b.client.info.State.InputEnded})
}

func (b *Bolt) fire(clock string, until instant.T) error {
	return b.call("fire", object{"clock": clock, "until": nanosOf(until)})
}

// LoadState implements taskinfo.ExternalState.
func (b *Bolt) LoadState() error {
	if err := b.state.load(&b.client); err != nil {
		return fmt.Errorf("cannot restore the child's state: %w", err)
	}
	return nil
}

// SaveState implements taskinfo.ExternalState.
func (b *Bolt) SaveState() error {
	if err := b.state.save(&b.client); err != nil {
		return fmt.Errorf("cannot save the child's state: %w", err)
	}
	return nil
}
