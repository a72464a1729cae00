package pack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/connector/registry"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/python"
)

var importsGale = regexp.MustCompile(`(?m)^\x{feff}?[ \t]*(import[ \t]+([\w. \t]+,[ \t]*)*|from[ \t]+)gale\b`)

// isPythonProgram tells a program on the Python package from a streamparse topology.
func isPythonProgram(file string) bool {
	source, _ := os.ReadFile(file) // Packing it as a streamparse topology reports the error.
	return importsGale.Match(source)
}

// pythonDescription is what gale.main writes. See internal/python/path/gale/_describe.py.
type pythonDescription struct {
	model.Description
	// EventTime lists the bolts that need watermarks, and Files the program's own modules.
	EventTime []string `json:"event_time"`
	Files     []string `json:"files"`
}

// packPython runs a program to learn its topology, and packs it with its modules, requirements and resources.
func (s Source) packPython(ctx context.Context) (*submit.PackedTopology, error) {
	// Python looks for modules beside the real file, and not beside a link to it.
	file, err := filepath.EvalSymlinks(s.Path)
	if err == nil {
		file, err = filepath.Abs(file)
	}
	if err != nil {
		return nil, err
	}
	dir, script := filepath.Dir(file), filepath.Base(file)
	if strings.HasPrefix(script, "-") {
		script = "./" + script
	}
	command := []string{"python3", script}
	d, err := s.describePython(ctx, dir, slices.Concat(command, s.Args))
	if err == nil {
		err = d.complete(command)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	more, err := projectFiles(dir)
	if err != nil {
		return nil, err
	}
	names, err := s.withIncludedRequirements(dir, append(d.Files, more...))
	if err != nil {
		return nil, err
	}
	return submit.PackPython(baseName(s.Path), d.Description, s.Args, dir, names)
}

// withIncludedRequirements adds the files that a program's requirements.txt includes to the names of those to pack.
func (s Source) withIncludedRequirements(dir string, names []string) ([]string, error) {
	if !slices.Contains(names, requirementsName) {
		return names, nil
	}
	r, err := s.readRequirements(dir, filepath.Join(dir, requirementsName))
	if err != nil {
		return nil, err
	}
	r.warnOfUnpacked(func(path string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return name == path || strings.HasPrefix(name, path+"/") })
	}, "build a wheel of it, and put that into wheels", s.warn)
	for _, file := range r.files {
		name, _ := filepath.Rel(dir, file) // Both are absolute.
		names = append(names, filepath.ToSlash(name))
	}
	return names, nil
}

func (s Source) describePython(ctx context.Context, dir string, command []string) (*pythonDescription, error) {
	temp, err := os.MkdirTemp("", "gale-python-")
	if err == nil {
		defer os.RemoveAll(temp)
		temp, err = filepath.Abs(temp)
	}
	if err == nil {
		err = python.WritePath(temp)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	output := filepath.Join(temp, "description.json")
	program := exec.CommandContext(ctx, command[0], command[1:]...)
	program.Dir, program.Stdout, program.Stderr, program.WaitDelay = dir, s.Output, s.Output, time.Second
	program.Env = append(python.WithPath(program.Environ(), temp), "GALE_DESCRIBE_TO="+output, "PYTHONDONTWRITEBYTECODE=1")
	if err := program.Run(); errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, fmt.Errorf("the program has not reached gale.main in %v; do slow work in a component's open", describeTimeout)
	} else if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("there is no python3 on the PATH; install Python 3.9 or later")
	} else if err != nil {
		return nil, fmt.Errorf("the program has failed, as shown above: %w", err)
	}
	text, err := os.ReadFile(output)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the program has ended without a topology; its last line must call gale.main(topology)")
	}
	d := &pythonDescription{}
	return d, errors.Join(err, json.Unmarshal(text, d))
}

// complete gives the components their command and the connectors their streams, and checks the topology.
func (d *pythonDescription) complete(command []string) (err error) {
	t := &d.Topology
	for i := range t.Components {
		c := &t.Components[i]
		if c.Kind == model.Shell {
			c.Command = command
		}
		c.Conf, err = conf.Check(c.Conf)
		if err != nil {
			return fmt.Errorf("%s %q: %w", c.Role, c.ID, err)
		}
	}
	d.Conf, err = conf.Check(d.Conf)
	if err != nil {
		return err
	}
	if err := registry.Complete(t); err != nil {
		return err
	}
	t.ResolveInputs()
	errs := []error{model.Validate(t)}
	for _, bolt := range d.EventTime {
		if !t.GetsWatermarks(bolt) {
			errs = append(errs, fmt.Errorf("bolt %q goes by event time, but no watermarks reach it; pass watermarks= to the spout or bolt that sets the time", bolt))
		}
	}
	return errors.Join(errs...)
}

// projectFiles returns the names of a program's requirements, wheels and resources.
func projectFiles(dir string) (names []string, _ error) {
	project := os.DirFS(dir)
	names, _ = fs.Glob(project, "*.whl") // The pattern is valid.
	for _, root := range []string{requirementsName, "wheels", "resources"} {
		if _, err := fs.Stat(project, root); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		err := fs.WalkDir(project, root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			if info, err := fs.Stat(project, name); err != nil || !info.Mode().IsRegular() {
				return fmt.Errorf("%s cannot be packed, since it is no file or a link to one; remove it, or copy its content there", filepath.Join(dir, name))
			}
			names = append(names, name)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}
