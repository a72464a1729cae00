package leader

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gale/gale/internal/auth"
	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/admission"
	"github.com/gale/gale/nimbus/internal/blobs"
	"github.com/gale/gale/nimbus/internal/dialect"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
	"github.com/gale/gale/nimbus/internal/status"
)

// Lifecycle changes the status and the runtime of live topologies. The package status has the state machine.
// A kill or a rebalance only stores its intent here. The reconciler carries it out when its wait is over.
type Lifecycle struct {
	core
	reconciler *reconciler
	caller     auth.Caller
}

// For returns the service for one caller, whom the action notifier then sees.
func (l *Lifecycle) For(caller auth.Caller) *Lifecycle {
	return &Lifecycle{l.core, l.reconciler, caller}
}

// Activate lets a topology's spouts run.
func (l *Lifecycle) Activate(name string) error {
	return l.transition(name, func(top topologies.Topology) (storm.StormBase, error) { return status.Activate(top.Base) })
}

// Deactivate pauses a topology's spouts.
func (l *Lifecycle) Deactivate(name string) error {
	return l.transition(name, func(top topologies.Topology) (storm.StormBase, error) { return status.Deactivate(top.Base) })
}

// Kill pauses a topology's spouts, and removes it after the wait.
func (l *Lifecycle) Kill(name string, options storm.KillOptions) error {
	return l.transition(name, func(top topologies.Topology) (storm.StormBase, error) {
		return status.Kill(top.Base, options, top.Record.MessageTimeoutSecs), nil
	})
}

// Rebalance pauses a topology's spouts, and places it afresh after the wait.
func (l *Lifecycle) Rebalance(name string, options storm.RebalanceOptions) error {
	return l.transition(name, func(top topologies.Topology) (_ storm.StormBase, err error) {
		top.Base, err = status.Rebalance(top.Base, options, top.Record.MessageTimeoutSecs)
		if err != nil {
			return top.Base, err
		}
		if err := admission.RequireNoUpdate(top.Topology); err != nil {
			return top.Base, err
		}
		if top.Broken != "" {
			return top.Base, admission.Invalid(errors.New(top.Broken))
		}
		stored, err := l.Loader.Conf(top.Record)
		if err != nil {
			return top.Base, err
		}
		top.Record, err = retasked(l.Loader, top.Record, options)
		if err != nil {
			return top.Base, admission.Invalid(err)
		}
		if err := l.Policy.Rebalance(top.Topology, stored); err != nil {
			return top.Base, admission.Invalid(err)
		}
		if _, err := needsAfter(l.Loader, top.Record, options); err != nil {
			return top.Base, admission.Invalid(err)
		}
		l.Term.WarnOfKeys(top.ID, l.Policy.RebalanceWarnings(top.Topology))
		return top.Base, nil
	})
}

// transition stores the status that next returns for a topology. It reconciles before it returns, so the name of a
// topology that is killed without a wait is free at once.
func (l *Lifecycle) transition(name string, next func(topologies.Topology) (storm.StormBase, error)) error {
	return l.Term.Write(func() error {
		top, err := l.Topologies.Find(topologies.Ref{Name: name})
		if err != nil {
			return err
		}
		base, err := next(*top)
		if err == nil {
			err = l.Term.StepDownOnError(l.State.Topologies.PutBase(l.Term.Context(), top.ID, base))
		}
		if err != nil {
			return err
		}
		l.Term.Log.Info("topology status set", "topology", top.ID, "status", base.Status)
		l.Topologies.Publish(top.WithBase(base))
		l.Notifier.StatusSet(l.caller, name, base.Status)
		l.reconciler.reconcile()
		l.Term.RequestReconcile()
		return nil
	})
}

// Runtime answers [gale.GetRuntime].
func (l *Lifecycle) Runtime(name string) (gale.RuntimeInfo, error) {
	top, err := l.Topologies.Find(topologies.Ref{Name: name})
	if err != nil {
		return gale.RuntimeInfo{}, err
	}
	return gale.RuntimeInfo{Runtime: top.Record.Runtime, WhyStock: top.Record.WhyStock}, nil
}

// SetRuntime answers [gale.SetRuntime]. It moves a topology between native and stock workers, or to another release
// of the stock workers, and returns the new runtime.
func (l *Lifecycle) SetRuntime(args gale.RuntimeArgs) (runtime string, _ error) {
	err := l.Term.Write(func() error {
		top, err := l.Topologies.Find(topologies.Ref{Name: args.Name})
		if err != nil {
			return err
		}
		if err := admission.RequireNoUpdate(top.Topology); err != nil {
			return err
		}
		stored, err := l.Loader.Stored(top.Record)
		if err != nil {
			return err
		}
		policy, next := l.Policy.WithSupervisors(l.Hosts.Supervisors()), *top
		policy.Client = dialect.ClientFor(cmp.Or(jvm.Family(jvm.Release(args.Runtime)), jvm.Family(jvm.Release(top.Record.Runtime))))
		next.Record, err = policy.ChangeRuntime(&stored, top.Record, args.Runtime)
		if err != nil {
			return admission.Invalid(err)
		}
		runtime = next.Record.Runtime
		if runtime == top.Record.Runtime {
			return nil
		}
		for _, slot := range top.Assignment.Slots {
			if !slices.ContainsFunc(policy.Supervisors, func(s cluster.Supervisor) bool { return s.ID == slot.Node && jvm.Serves(s.Runtimes, runtime) }) {
				return admission.Invalid(fmt.Errorf("it has a worker on %s, whose supervisor does not run %s: replace that one, or drain the host", slot.Host, runtime))
			}
		}
		return l.storeRuntime(top.Record, next, stored)
	})
	return runtime, err
}

// storeRuntime stores a topology whose runtime has changed. Its new code version restarts all of its workers.
func (l *Lifecycle) storeRuntime(before cluster.Record, top topologies.Topology, stored admission.Stored) error {
	top.Record.CodeVersion, top.Record.Update = before.CodeVersion+1, nil
	// Native workers and Storm's differ in the keys for their secrets, in the wrappers and in how tasks are declared.
	if cluster.IsNative(top.Record.Runtime) || cluster.IsNative(before.Runtime) {
		cfg, err := stormwire.EncodeConf(stored.Conf)
		if err != nil {
			return err
		}
		code, err := stormwire.EncodeCode(stored.Code, stored.Conf, top.Record.Runtime)
		if err != nil {
			return err
		}
		top.Record.Conf.Version, top.Record.Code.Version = blobs.Version(cfg), blobs.Version(code)
		changed := map[gale.Blob]io.Reader{top.Record.Conf: bytes.NewReader(cfg), top.Record.Code: bytes.NewReader(code)}
		release, err := l.Blobs.Replicate(changed, stored.Conf, lockedCopyWait)
		if err != nil {
			return err
		}
		defer release()
	}
	if err := l.Term.StepDownOnError(l.State.Records.Put(l.Term.Context(), top.ID, top.Record)); err != nil {
		return err
	}
	l.Blobs.Commit(topologies.BlobEntries(top.Topology)...)
	l.Blobs.DropUnused(before, top.Record)
	l.Term.Log.Info("runtime set", "topology", top.ID, "runtime", top.Record.Runtime)
	l.Topologies.Publish(top)
	l.reconciler.reconcile()
	return nil
}
