package pack

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gale/gale/connector/registry"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

//go:embed describe.py
var describeScript string

const (
	describeTimeout = 2 * time.Minute
	// badConfigStatus is how describe.py exits after it has printed a fault of config.json.
	badConfigStatus = 3
)

// packStreamparse has the user's own streamparse read the definition, and packs the project's src directory.
func (s Source) packStreamparse(ctx context.Context) (*submit.PackedTopology, error) {
	file, err := filepath.Abs(s.Path)
	if err == nil {
		_, err = os.Stat(file)
	}
	if err != nil {
		return nil, err
	}
	project := projectOf(file)
	if project == "" {
		return nil, fmt.Errorf("%s does not import gale, and is not in the topologies folder of a streamparse project: no folder above it has a config.json", s.Path)
	}
	scratch, err := os.MkdirTemp("", "gale-streamparse-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	d, environment, err := s.describe(ctx, project, file, scratch)
	if err == nil {
		err = registry.Complete(&d.Topology)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	for _, c := range d.Topology.Components {
		if c.Kind == model.Java {
			return nil, fmt.Errorf("%s: %s %q is Java code, which needs a jar; submit that with sparse submit", s.Path, c.Role, c.ID)
		}
	}
	if err := environment.apply(&d, s); err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	more, err := s.requirementsOf(project, environment, conf.PythonInstall.Get(d.Conf) && !s.Local, scratch)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	s.warnOfUnusedParts(project)
	return submit.PackScripts(baseName(file), d, filepath.Join(project, "src"), more)
}

// projectOf returns the closest directory above a definition that has a config.json, or "". The key topology_specs
// may put the definitions anywhere.
func projectOf(file string) string {
	if usual := filepath.Dir(filepath.Dir(file)); exists(filepath.Join(usual, "config.json")) {
		return usual
	}
	for dir := file; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if exists(filepath.Join(dir, "config.json")) {
			return dir
		}
	}
	return ""
}

// requirementsOf returns the resources that hold the topology's requirements. They are packed even if this topology
// installs nothing, since sparse submit may take the jar with other settings.
func (s Source) requirementsOf(project string, environment virtualenv, installs bool, scratch string) (more map[string]string, _ error) {
	src := filepath.Join(project, "src")
	file, found := environment.requirementsFile(project, baseName(s.Path))
	switch inSrc := exists(filepath.Join(src, requirementsName)); {
	case !found && !inSrc && installs:
		s.warn("there is no " + file + ", so no requirements are packed or installed; see virtualenv_specs in config.json")
	case found && inSrc:
		s.warn(filepath.Join(src, requirementsName) + " is not packed, since " + file + " takes its place")
	}
	if !found {
		return more, nil
	}
	r, err := s.readRequirements(project, file)
	if err != nil {
		return nil, err
	}
	if installs {
		r.warnOfUnpacked(func(path string) bool { return exists(filepath.Join(src, path)) }, "pip runs in a copy of src, so put it there", s.warn)
	}
	return r.resources(project, scratch)
}

var (
	submitHook    = regexp.MustCompile(`(?m)^def (pre|post)_submit\b`)
	resourcePaths = regexp.MustCompile(`:resource-paths\s*\[([^\]]*)\]`)
)

// warnOfUnusedParts names what sparse submit would run or pack, and gale does not.
func (s Source) warnOfUnusedParts(project string) {
	for _, name := range []string{"fabfile.py", "tasks.py"} {
		// A new project has hooks that only hold a comment.
		if text, _ := os.ReadFile(filepath.Join(project, name)); !s.Local && submitHook.Match(text) && hasStatements(text) {
			s.warn("the hooks pre_submit and post_submit in " + name + " are not run; only sparse submit runs them")
		}
	}
	text, _ := os.ReadFile(filepath.Join(project, "project.clj"))
	if m := resourcePaths.FindSubmatch(text); m != nil {
		for _, quoted := range strings.Fields(string(m[1])) {
			if dir := strings.Trim(quoted, `",`); filepath.Clean(dir) != "_resources" && exists(filepath.Join(project, dir)) {
				s.warn(dir + ", which is among the :resource-paths of project.clj, is not packed; move what the components need into src")
			}
		}
	}
}

var (
	docstring = regexp.MustCompile(`(?s)""".*?"""`)
	emptyLine = regexp.MustCompile(`(?m)^\s*(#.*|pass|def .*:|(from|import) .*)?\s*$`)
)

// hasStatements reports whether Python source does more than to define empty functions.
func hasStatements(source []byte) bool {
	return len(bytes.TrimSpace(emptyLine.ReplaceAll(docstring.ReplaceAll(source, nil), nil))) > 0
}

// describe runs describe.py, which writes to dir.
func (s Source) describe(ctx context.Context, project, file, dir string) (d model.Description, environment virtualenv, err error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	python := exec.CommandContext(ctx, "python3", "-B", "-W", "ignore", "-c", describeScript, file, s.StreamparseEnv, dir)
	python.Dir = project
	python.Stdout, python.Stderr = s.Output, s.Output
	python.WaitDelay = time.Second
	if err := python.Run(); python.ProcessState.ExitCode() == badConfigStatus {
		return d, environment, fmt.Errorf("correct %s, or name one of its envs with --environment", filepath.Join(project, "config.json"))
	} else if err != nil {
		return d, environment, fmt.Errorf("python3 could not read it (%w); it needs streamparse and the project's requirements, as sparse does", err)
	}
	code, codeErr := os.ReadFile(filepath.Join(dir, "topology"))
	text, textErr := os.ReadFile(filepath.Join(dir, "facts"))
	var facts struct {
		Conf       conf.Config
		Virtualenv virtualenv
	}
	if err := errors.Join(codeErr, textErr, json.Unmarshal(text, &facts)); err != nil {
		return d, environment, err
	}
	t, err := stormwire.DecodeCode(code)
	if err != nil {
		return d, environment, err
	}
	d.Topology = *t
	d.Conf, err = conf.Check(facts.Conf)
	return d, facts.Virtualenv, err
}
