package topology

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/instant"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/model"
)

// An operator is a stateful bolt of this package, such as a window or a join. Its errors are known at the submit.
type operator interface {
	Bolt
	// validate returns all that is wrong with the operator, as a bolt with these inputs.
	validate(inputs []model.Input) []error
	// declare tells the submit and gale replay which time the operator goes by.
	declare(*blueprint.Component)
}

// operatorFactory makes the constructor of every operator a value of one method, by which asOperator recognizes it.
type operatorFactory func() operator

func (f operatorFactory) newBolt() Bolt { return f() }

// asOperator returns an instance of the bolt, if newBolt is an operator's. It calls no other constructor, since that
// may work only in a worker.
func asOperator(newBolt func() Bolt) (operator, bool) {
	if newBolt == nil || reflect.ValueOf(newBolt).Pointer() != reflect.ValueOf(operatorFactory(nil).newBolt).Pointer() {
		return nil, false
	}
	return newBolt().(operator), true
}

// validateInTask repeats the submit's check, which is left out if the user has wrapped the constructor in another.
func validateInTask(op operator, task *Task) error {
	return errors.Join(op.validate(task.info().Component.Inputs)...)
}

// problems collects the errors of an operator.
type problems []error

func (p *problems) require(ok bool, otherwise string, args ...any) {
	if !ok {
		*p = append(*p, fmt.Errorf(otherwise, args...))
	}
}

// eventTimeInput is what operators in event time share: the check of a tuple's time, and the handling of late tuples.
type eventTimeInput struct {
	store     *state.Store
	late      *Metric
	emitsLate bool
}

func newEventTimeInput(task *Task) eventTimeInput {
	return eventTimeInput{task.store(), task.Metric("late"), task.info().IsRead(LateStream)}
}

func (e eventTimeInput) watermark() instant.T { return e.store.Times[state.EventTime] }

// timeOf returns 0 for a tuple that it has rejected, because its time is within margin of what an instant can hold.
func (eventTimeInput) timeOf(in Tuple, margin time.Duration, out *Collector) (instant.T, error) {
	at := flow.Tuple(in).Time()
	if at == 0 {
		return 0, fmt.Errorf("a tuple from %q has no event time; call SetTime before it is emitted", in.Component())
	} else if !at.InRange() || !at.Add(-margin).InRange() || !at.Add(margin).InRange() {
		out.Reject(in, errors.New("its event time, or one of its windows, lies outside the years 1678 to 2262"))
		return 0, nil
	}
	return at, nil
}

// handleLate passes a late tuple on. cure ends the reason of its dead letter.
func (e eventTimeInput) handleLate(in Tuple, out *Collector, what, cure string) {
	e.late.Add(1)
	if e.emitsLate {
		out.Stream(LateStream).Emit(publicValues(flow.Tuple(in).Values())...)
		return
	}
	why := fmt.Errorf("%s the watermark %s; raise the delay of Watermarks%s", what, e.watermark().Time().Format(time.RFC3339Nano), cure)
	(*flow.Outbox)(out).Reject(flow.Tuple(in), flow.Late, why)
}
