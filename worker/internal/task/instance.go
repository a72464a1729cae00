package task

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/flow"
	"github.com/gale/gale/internal/engine/lsm"
	"github.com/gale/gale/internal/engine/state"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/topology"
)

// runInstance runs one instance from Open to Close, and returns the error that has ended it, if any.
func (t *Task) runInstance() error {
	instanceCtx, end := context.WithCancelCause(t.env.Halt)
	defer context.AfterFunc(instanceCtx, t.notifier.Interrupt)()
	t.crash = func(err error) {
		end(err)
		t.notifier.Interrupt()
	}
	t.deadLetters.setInstance(instanceCtx)
	// These stop the callbacks of joinAttempt, which end the instance from outside or wait for its end.
	var watchers []func() bool
	defer func() {
		for _, stop := range watchers {
			stop()
		}
	}()
	var opened any
	err := catchPanic(func() (err error) {
		instance := t.code.New()
		if err := t.open(instanceCtx, instance); err != nil {
			return err
		}
		opened = instance
		t.lifecycleErr.Store(nil)
		watchers, err = t.joinAttempt(instanceCtx, end, instance)
		if err != nil || t.env.Phase() == Closing && !t.hasJoined() {
			return err
		}
		return t.role.runLoop(instanceCtx, instance)
	})
	end(err)
	defer t.closeStore()
	if cause := context.Cause(instanceCtx); !errors.Is(cause, context.Canceled) {
		err = cause
	}
	interrupted := t.env.Halt.Err() != nil || t.attempt != nil && t.attempt.Context.Err() != nil || errors.Is(err, errCheckpointsBegin)
	if err != nil && !interrupted {
		t.restarts.Add(1)
		t.errors.Report(fmt.Errorf("the task crashed: %w", err))
		if opened == nil {
			t.lifecycleErr.Store(new(fmt.Errorf("%v cannot start: %w", t, err)))
		}
		t.role.handleCrash(err)
		if t.attempt != nil {
			t.attempt.Fail(err)
		}
	}
	t.out.Flush()
	if closer, ok := opened.(topology.Closer); ok {
		if err := catchPanic(closer.Close); err != nil {
			t.errors.Report(fmt.Errorf("in Close: %w", err))
			t.lifecycleErr.Store(new(fmt.Errorf("%v has failed in Close: %w", t, err)))
		}
	}
	return err
}

// LifecycleError returns the error with which the task's latest instance has failed to open or to close, or nil. Any
// goroutine may call it.
func (t *Task) LifecycleError() error {
	if err := t.lifecycleErr.Load(); err != nil {
		return *err
	}
	return nil
}

// open checks the instance's methods, gives a bolt its state store, and calls Open.
func (t *Task) open(instanceCtx context.Context, instance any) error {
	if err := CheckMethods(instance); err != nil {
		return err
	}
	_, optional := instance.(interface{ WorksWithoutCheckpoints() })
	if _, commits := instance.(topology.Committer); commits && !optional && !t.env.exactlyOnce() {
		return fmt.Errorf("%T is a topology.Committer, and would never be asked to commit what it gets; call the topology's ExactlyOnce, or set %s", instance, conf.ExactlyOnce.Name)
	}
	if !t.component.IsSpout() {
		dir := filepath.Join(t.env.Info.PidDir, workerlink.StateDir, strconv.Itoa(t.id))
		t.store = &state.Store{Dir: lsm.Dir(dir), MaxBytes: t.code.StateBytes, Wake: t.notifier.Interrupt}
		defer t.store.EndDeclarations()
		defer t.declareState()
		if _, builtIn := instance.(taskinfo.Pipelined); builtIn {
			t.declareState() // Its Open may take long.
		}
	}
	opener, ok := instance.(topology.Opener)
	if !ok {
		return nil
	}
	info := &taskinfo.Info{
		Worker:          t.env.Info,
		ID:              t.id,
		Component:       t.component.Component,
		Conf:            t.conf,
		Logger:          t.log,
		Metrics:         &t.metrics,
		Load:            &t.reportedLoad,
		Context:         instanceCtx,
		Report:          t.errors.Report,
		Crash:           t.crash,
		StoreDeadLetter: t.deadLetters.addCommitted,
		State:           t.store,
		Out:             t.out,
		GetsWatermarks:  slices.ContainsFunc(t.component.Sources, func(c *flow.Component) bool { return c.HasWatermarks }),
	}
	if b, isBolt := t.role.(*bolt); isBolt {
		info.Blame, info.Callbacks, info.Upcoming = b.blame, &b.callbacks, b.upcoming
		info.RoutesByRange = func() bool {
			return t.component.Count() == 1 || t.attempt != nil && t.env.Net.SchemeOf(t.component) == state.ByRange
		}
	} else if s, isSpout := t.role.(*spout); isSpout {
		info.EmitRoom = s.emitRoom
	}
	info.StoppedLineage = func() string { return t.attempt.StoppedLineage() }
	t.opening.Store(true)
	defer t.opening.Store(false)
	return opener.Open((*topology.Task)(taskinfo.NewTask(info)))
}

func (t *Task) declareState() {
	if t.env.Checkpoints != nil {
		t.env.Checkpoints.DeclareState(t.component.ID, t.store.IsUsed())
	}
}

func (t *Task) closeStore() {
	t.saving.Wait()
	if t.store != nil {
		t.store.Close()
		t.store = nil
	}
}

// catchPanic is the one boundary at which the panics of user code are caught.
func catchPanic(f func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = flow.PanicError(recovered)
		}
	}()
	return f()
}
