package supervisor

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/supervisor/internal/account"
	"github.com/gale/gale/supervisor/internal/code"
)

// A site is a topology's unpacked code on this host.
type site struct {
	*code.Topology
	// Host is the supervisor's own configuration.
	Host conf.Config
	// Owner runs the worker, and OwnersDir is for what its topologies share.
	Owner     *account.Account
	OwnersDir string
	// Slot is that of the worker that is about to start.
	Slot gale.Slot
	// Log is that worker's log.
	Log io.Writer
	// Env is that worker's environment so far, as NAME=value.
	Env []string
	// Vouch tells Nimbus, until done, that the topology's workers on this host are on their way.
	// It is for a step that may outlast nimbus.task.launch.secs, and has a bound of its own.
	Vouch func() (done func())
}

// preparers run in order before each start of a worker, and never twice at once
// for one topology. Each returns variables, which win over those in Env. An error
// becomes the topology's, and the start is tried again.
func (o order) preparers() []preparer {
	if o.isStock() {
		return []preparer{topologyEnvironment}
	}
	return []preparer{memoryLimit, topologyEnvironment, tracebackLabels, pythonEnvironment}
}

type preparer func(context.Context, site) (env []string, err error)

// prepare returns the environment of a worker.
func prepare(ctx context.Context, s site, preparers []preparer) ([]string, error) {
	s.Env = append(inheritedEnvironment(s.Host), s.Owner.Env()...)
	for _, step := range preparers {
		added, err := step(ctx, s)
		if err != nil {
			return nil, err
		}
		s.Env = append(s.Env, added...)
	}
	return s.Env, nil
}

// memoryLimit is soft: near it, Go collects garbage more often.
func memoryLimit(_ context.Context, s site) ([]string, error) {
	limit, ignored := conf.WorkerMemory(s.Host, s.Conf, s.Slot.Granted[cluster.HeapMemory])
	log := slog.New(slog.NewTextHandler(s.Log, nil))
	if len(ignored) > 0 {
		for i, option := range ignored {
			ignored[i], _, _ = strings.Cut(option, "=") // a property's value may be a secret
		}
		log.Info("ignoring options that only a JVM has", "options", strings.Join(ignored, " "))
	}
	if limit == 0 {
		return nil, nil
	}
	log.Info("limiting the worker's memory", "bytes", limit)
	return []string{fmt.Sprint("GOMEMLIMIT=", limit)}, nil
}

// tracebackLabels makes a Go worker's crash report name the component. Of two settings the later holds, so the user's does.
func tracebackLabels(_ context.Context, s site) ([]string, error) {
	settings := "tracebacklabels=1"
	for _, variable := range slices.Backward(s.Env) {
		if own, found := strings.CutPrefix(variable, "GODEBUG="); found {
			return []string{"GODEBUG=" + settings + "," + own}, nil
		}
	}
	return []string{"GODEBUG=" + settings}, nil
}

func topologyEnvironment(_ context.Context, s site) (env []string, _ error) {
	for name, value := range conf.TopologyEnvironment.Get(s.Conf) {
		env = append(env, name+"="+value)
	}
	return env, nil
}
