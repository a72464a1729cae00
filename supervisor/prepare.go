package supervisor

import (
	"context"
	"io"
	"os"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/supervisor/internal/code"
)

// A site is a topology's unpacked code on this host.
type site struct {
	*code.Topology
	// Host is the supervisor's own configuration.
	Host conf.Config
	// HostDir is the supervisor's folder, for what topologies share.
	HostDir string
	// Log is the log of the worker that is about to start.
	Log io.Writer
	// Env is that worker's environment so far, as NAME=value.
	Env []string
}

// preparers run in order before each start of a worker, and never twice at once
// for one topology. Each returns variables, which win over those in Env. An error
// becomes the topology's, and the start is tried again.
var preparers = []func(context.Context, site) (env []string, err error){
	topologyEnvironment,
}

// prepare returns the environment of a worker.
func prepare(ctx context.Context, s site) ([]string, error) {
	s.Env = os.Environ()
	for _, step := range preparers {
		added, err := step(ctx, s)
		if err != nil {
			return nil, err
		}
		s.Env = append(s.Env, added...)
	}
	return s.Env, nil
}

func topologyEnvironment(_ context.Context, s site) (env []string, _ error) {
	for name, value := range conf.TopologyEnvironment.Get(s.Conf) {
		env = append(env, name+"="+value)
	}
	return env, nil
}
