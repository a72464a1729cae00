package supervisor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/supervisor/internal/venv"
)

// spareVenvAge lets a topology that is submitted again find its environment.
const spareVenvAge = 7 * 24 * time.Hour

// pythonEnvironment puts the virtual environment that the jar asks for first on the PATH.
func pythonEnvironment(ctx context.Context, s site) (env []string, _ error) {
	if !conf.PythonInstall.Get(s.Conf) || !conf.PythonInstall.Get(s.Host) {
		return nil, nil
	}
	// A topology's configuration has Nimbus's defaults, which must not hide the host's choice.
	python := conf.Python.Get(s.Conf)
	if python == conf.Python.Get(nil) {
		python = conf.Python.Get(s.Host)
	}
	timeout := conf.PythonInstallTimeoutSecs.Duration(s.Conf)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took more than %v (see %s)", timeout, conf.PythonInstallTimeoutSecs.Name))
	defer cancel()
	defer s.Vouch()()
	root, dir := filepath.Join(s.OwnersDir, "venvs"), ""
	err := s.Owner.Do(func() (err error) {
		dir, err = venv.Ensure(ctx, venv.Request{Root: root, Resources: s.ResourceDir, Python: python, User: s.Owner.Credential(), Env: s.Env, Log: s.Log})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("the jar's Python requirements cannot be installed (%s names the interpreter; set %s to false to do without): %w",
			conf.Python.Name, conf.PythonInstall.Name, err)
	}
	if err := s.Owner.Do(func() error { return venv.Prune(root, time.Now().Add(-spareVenvAge)) }); err != nil {
		fmt.Fprintln(s.Log, "An unused Python environment cannot be deleted:", err)
	}
	if dir == "" {
		return nil, nil
	}
	path := filepath.Join(dir, "bin")
	for _, variable := range slices.Backward(s.Env) {
		if rest, ok := strings.CutPrefix(variable, "PATH="); ok {
			path += string(os.PathListSeparator) + rest
			break
		}
	}
	return []string{"VIRTUAL_ENV=" + dir, "PATH=" + path}, nil
}
