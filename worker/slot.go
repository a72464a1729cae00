package worker

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/worker/internal/control"
	"github.com/gale/gale/worker/internal/running"
	"github.com/gale/gale/worker/internal/transport"
)

// replacedGrace is short: the peers of a replaced worker take nothing more from it.
const replacedGrace = time.Second

type replacedError struct{ error }

// runSlot runs a worker under a supervisor, until it is stopped, is replaced, or fails.
func runSlot(ctx context.Context, code *blueprint.Blueprint, specPath string) error {
	// A shell component that is itself a gale program must not take this worker's role.
	if err := os.Unsetenv(workerlink.SpecEnv); err != nil {
		return err
	}
	// A SIGHUP that is sent to the daemons by name also reaches the workers that are gale itself.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	spec, err := workerlink.ReadSpec(specPath)
	if err != nil {
		return err
	}
	code, err = codeFor(code, &spec.Topology, spec.Host != nil)
	if err != nil {
		return err
	}
	listener, err := transport.Listen(net.JoinHostPort(spec.BindHost, strconv.Itoa(int(spec.Port))))
	if err != nil {
		return fmt.Errorf("%w; free the port, or change supervisor.slots.ports", err)
	}
	levels := new(control.Levels)
	levels.Set(spec.Controls.LogLevels)
	log := levels.Install()
	h, err := running.Start(spec, code, listener, log)
	if err != nil {
		return err
	}
	log.Info("worker started", "topology", spec.TopologyID, "port", spec.Port)

	// The link outlives the drain, so that its last report has the final counts.
	linkCtx, unlink := context.WithCancel(context.WithoutCancel(ctx))
	controlled := control.New(h, spec, levels, log)
	var controlLoop sync.WaitGroup
	controlLoop.Go(func() { controlled.Run(linkCtx) })
	defer controlLoop.Wait()
	defer unlink()
	linkErr := make(chan error, 1)
	go func() { linkErr <- workerlink.Run(linkCtx, spec, controlled, log) }()

	grace := time.Duration(spec.StopGraceMillis) * time.Millisecond
	select {
	case <-ctx.Done():
	case <-h.Replaced.Done():
		grace, err = min(grace, replacedGrace), replacedError{context.Cause(h.Replaced)}
	case <-h.Failed.Done():
		grace, err = min(grace, replacedGrace), context.Cause(h.Failed)
	case err = <-linkErr:
		linkErr <- err
	}
	log.Info("worker stopping")
	if stopErr := h.Stop(grace); stopErr != nil {
		log.Warn(stopErr.Error())
	}
	unlink()
	<-linkErr
	return err
}
