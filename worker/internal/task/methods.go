package task

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/gale/gale/topology"
)

// CheckMethods catches a method that has the name of an optional one and
// another signature, which would silently never be called. The names are
// constants at each call, so that the linker can still drop unused methods.
func CheckMethods(instance any) error {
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
	if _, ok := instance.(I); ok || !namesake.IsValid() {
		return nil
	}
	return fmt.Errorf("%T looks like a %v but is none, so its %v would never be called; match that interface, or rename the method",
		instance, reflect.TypeFor[I](), namesake.Type())
}
