package native

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/supervisor/internal/venv"
	"github.com/gale/gale/supervisor/internal/workerruntime"
)

// unusedVenvAge is how long an unused Python environment is kept, so that a topology that is submitted again finds it.
const unusedVenvAge = 7 * 24 * time.Hour

// Environment implements [workerruntime.Runtime]. The order matters: topology.environment
// overrides the memory limit, and the later steps extend its GODEBUG and PATH.
func (r *Runtime) Environment(ctx context.Context, s workerruntime.Setup) ([]string, error) {
	s.Env = slices.Concat(s.Env, r.memoryLimit(s))
	return r.UnlimitedEnvironment(ctx, s)
}

// UnlimitedEnvironment is Environment without the memory limit.
func (r *Runtime) UnlimitedEnvironment(ctx context.Context, s workerruntime.Setup) ([]string, error) {
	s.Env = slices.Concat(s.Env, s.TopologyEnvironment())
	s.Env = append(s.Env, tracebackLabels(s.Env))
	python, err := r.ensurePython(ctx, s)
	if err != nil {
		return nil, err
	}
	return append(s.Env, python...), nil
}

// memoryLimit turns the worker's heap size into GOMEMLIMIT. That limit is soft: near it, Go collects garbage more often.
func (r *Runtime) memoryLimit(s workerruntime.Setup) []string {
	limit, ignored := conf.WorkerMemory(r.Conf, s.Topology.Conf, s.Slot.Granted[cluster.HeapMemory])
	log := slog.New(slog.NewTextHandler(s.Log, nil))
	if len(ignored) > 0 {
		for i, option := range ignored {
			ignored[i], _, _ = strings.Cut(option, "=") // A property's value may be a secret.
		}
		log.Info("ignoring options that only a JVM has", "options", strings.Join(ignored, " "))
	}
	if limit == 0 {
		return nil
	}
	log.Info("limiting the worker's memory", "bytes", limit)
	return []string{fmt.Sprint("GOMEMLIMIT=", limit)}
}

// tracebackLabels returns a GODEBUG that makes a crash report name the component.
// The user's own settings come after it, and so win.
func tracebackLabels(env []string) string {
	variable := "GODEBUG=tracebacklabels=1"
	if own, found := lookUp(env, "GODEBUG"); found {
		variable += "," + own
	}
	return variable
}

// lookUp returns the value that a process with this environment would see, which is the last.
func lookUp(env []string, name string) (value string, found bool) {
	for _, variable := range slices.Backward(env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value, true
		}
	}
	return "", false
}

// ensurePython builds the virtual environment that the jar asks for, if any, and returns the variables that activate it.
func (r *Runtime) ensurePython(ctx context.Context, s workerruntime.Setup) (env []string, _ error) {
	topology := s.Topology.Conf
	if !conf.PythonInstall.Get(topology) || !conf.PythonInstall.Get(r.Conf) {
		return nil, nil
	}
	// A topology's configuration includes Nimbus's defaults, which must not hide the host's choice.
	python := conf.Python.Get(topology)
	if python == conf.Python.Get(nil) {
		python = conf.Python.Get(r.Conf)
	}
	timeout := conf.PythonInstallTimeoutSecs.Duration(topology)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took more than %v (see %s)", timeout, conf.PythonInstallTimeoutSecs.Name))
	defer cancel()
	done := s.KeepAlive()
	defer done()
	root, dir := filepath.Join(s.OwnerDir, "venvs"), ""
	err := s.Owner.Do(func() (err error) {
		dir, err = venv.Ensure(ctx, venv.Request{
			Root: root, Resources: s.Topology.ResourceDir, Python: python, SystemPackages: conf.PythonSystemPackages.Get(topology),
			User: s.Owner.Credential(), Env: s.Env, Log: s.Log,
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the jar's Python requirements cannot be installed (%s names the interpreter; set %s to false to do without): %w",
			conf.Python.Name, conf.PythonInstall.Name, err)
	}
	if err := s.Owner.Do(func() error { return venv.Prune(root, time.Now().Add(-unusedVenvAge)) }); err != nil {
		fmt.Fprintln(s.Log, "An unused Python environment cannot be deleted:", err)
	}
	if dir == "" {
		return nil, nil
	}
	path := filepath.Join(dir, "bin")
	if rest, found := lookUp(s.Env, "PATH"); found {
		path += string(os.PathListSeparator) + rest
	}
	return []string{"VIRTUAL_ENV=" + dir, "PATH=" + path}, nil
}
