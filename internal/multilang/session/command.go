package session

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/engine/taskinfo"
	"github.com/gale/gale/internal/model/workerlink"
)

// command returns the child of a task, not yet started.
func command(argv []string, info *taskinfo.Info) (*exec.Cmd, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	if _, err := os.Stat(info.ResourceDir); !errors.Is(err, fs.ErrNotExist) {
		cmd.Dir = info.ResourceDir
	}
	if !conf.ShellInResources.Get(info.Conf) {
		// Storm runs the child in the worker's own directory, which has this link.
		cmd.Dir = filepath.Join(info.PidDir, workerlink.WorkDir)
		err := os.MkdirAll(cmd.Dir, 0o700)
		if err == nil {
			err = os.Symlink(info.ResourceDir, filepath.Join(cmd.Dir, "resources"))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	cmd.Env = cmd.Environ()
	for name, value := range conf.ShellEnvironment.Get(info.Conf) {
		if name == "PATH" {
			value = os.Getenv(name) + string(os.PathListSeparator) + value
		}
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd, nil
}

// explainStart adds advice to the error of a command that could not be started.
func explainStart(cmd *exec.Cmd, err error) error {
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("%q was not found on this host: install it, or give its full path (the PATH is %s)", cmd.Args[0], os.Getenv("PATH"))
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%q was not found from the folder %s, or the interpreter on its first line was not: check the path, and that line's end", cmd.Args[0], cmd.Dir)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%q is not executable: put its interpreter first in the command, since jars may lose modes", cmd.Args[0])
	}
	return err
}

// codecFor returns the encoding that a child expects.
func codecFor(argv []string, cfg conf.Config, managed bool) (shellwire.Codec, error) {
	class := conf.TopologyMultilangSerializer.Get(cfg)
	name := strings.ToLower(class[strings.LastIndexByte(class, '.')+1:])
	switch {
	case managed:
	case strings.HasPrefix(name, "messagepack") || strings.HasPrefix(name, "msgpack"):
		return shellwire.MessagePack{Pyleus: strings.HasPrefix(class, "com.yelp.pyleus.")}, nil
	case !strings.HasSuffix(class, ".storm.multilang.JsonSerializer") && class != "json":
		return nil, fmt.Errorf("%s is %s, but gale speaks only JSON and MessagePack to shell components: unset the key, or set it to msgpack",
			conf.TopologyMultilangSerializer.Name, class)
	// streamparse tells only the child of its choice.
	case filepath.Base(argv[0]) == "streamparse_run" && slices.Contains(strings.Fields(strings.Join(argv[1:], " ")), "msgpack"):
		return shellwire.MessagePack{}, nil
	}
	return shellwire.JSON{}, nil
}
