package stockworker

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
)

// Places says where a JVM's files are.
type Places struct {
	// Files is the directory for its configuration files, and Work its working directory.
	Files, Work string
	// Code has the topology's jar, resources and blobs.
	Code string
	// FirstClasses, if set, goes to the front of the class path.
	FirstClasses string
}

// JVMCommand returns the options, class path and environment that a stock worker would have, for a JVM that runs
// another main class. It writes the configuration files, and lists them in Reads. The directories that cfg names must
// be absolute.
func JVMCommand(cfg conf.Config, w jvm.Worker, code jvm.Code, install jvm.Install, at Places) (command jvm.Command, err error) {
	file := filepath.Join(at.Files, confFile)
	if jvm.Family(install.Runtime) == jvm.JStorm {
		j := NewJStorm(cfg)
		command, err = j.jvmCommand(w, code, install, at)
		err = errors.Join(err, j.writeHostConf(file))
	} else {
		l := NewStorm(cfg)
		command, err = l.jvmCommand(w, code, install, at)
		text, confErr := l.hostConf(w).MarshalJSON()
		err = errors.Join(err, confErr, os.WriteFile(file, text, 0o600))
	}
	command.Reads = []string{file}
	return command, err
}
