package task

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/gale/gale/topology"
)

// InvalidComponentError is an error in a component's code that no restart can cure.
type InvalidComponentError struct{ error }

// CheckMethods catches an optional method that would silently never be called, because it has another signature, or
// a pointer receiver while the instance is a value. Its error is an [InvalidComponentError].
func CheckMethods(instance any) error {
	if err := checkMethods(instance); err != nil {
		return InvalidComponentError{err}
	}
	return nil
}

// checkMethods has each name as a constant, so that the linker can still drop unused methods.
func checkMethods(instance any) error {
	if instance == nil {
		return errors.New("the function that makes the component is nil, or returned nil")
	}
	v := reflect.ValueOf(instance)
	err := errors.Join(
		mustImplement[topology.Opener](instance, v.MethodByName("Open")),
		mustImplement[topology.Closer](instance, v.MethodByName("Close")),
	)
	if _, ok := instance.(topology.Spout); ok {
		return errors.Join(err,
			mustImplement[topology.Acker](instance, v.MethodByName("Ack")),
			mustImplement[topology.Failer](instance, v.MethodByName("Fail")),
			mustImplement[topology.Activator](instance, v.MethodByName("Activate")),
			mustImplement[topology.ConcurrentSettler](instance, v.MethodByName("Settle")),
			mustImplement[topology.Replayer](instance, reflect.Value{}), // Resume and Positions are common names.
			mustImplement[topology.CheckpointListener](instance, v.MethodByName("Checkpointed")),
		)
	}
	return errors.Join(err,
		mustImplement[topology.Ticker](instance, v.MethodByName("Tick")),
		mustImplement[topology.Flusher](instance, v.MethodByName("Flush")),
		mustImplement[topology.Committer](instance, v.MethodByName("Commit")),
	)
}

func mustImplement[I any](instance any, namesake reflect.Value) error {
	if _, ok := instance.(I); ok {
		return nil
	}
	if reflect.PointerTo(reflect.TypeOf(instance)).Implements(reflect.TypeFor[I]()) {
		return fmt.Errorf("only a pointer to %T is a %v, so that interface's methods would never be called; make the constructor return a pointer",
			instance, reflect.TypeFor[I]())
	}
	if !namesake.IsValid() {
		return nil
	}
	return fmt.Errorf("%T looks like a %v but is none, so its %v would never be called; match that interface, or rename the method",
		instance, reflect.TypeFor[I](), namesake.Type())
}
