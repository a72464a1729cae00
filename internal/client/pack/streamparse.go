package pack

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gale/gale/connector/registry"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

//go:embed describe.py
var describeScript string

const describeTimeout = 2 * time.Minute

// packStreamparse has the user's own streamparse read the definition, and packs the project's src directory.
func (s Source) packStreamparse(ctx context.Context) (*submit.PackedTopology, error) {
	file, err := filepath.Abs(s.Path)
	if err == nil {
		_, err = os.Stat(file)
	}
	if err != nil {
		return nil, err
	}
	project := filepath.Dir(filepath.Dir(file))
	if _, err := os.Stat(filepath.Join(project, "config.json")); err != nil {
		return nil, fmt.Errorf("%s does not import gale, and is not in the topologies folder of a streamparse project: %w", s.Path, err)
	}
	d, requirements, err := s.describe(ctx, project, file)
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
	if !filepath.IsAbs(requirements) {
		requirements = filepath.Join(project, requirements)
	}
	more := map[string]string{}
	if _, err := os.Stat(requirements); err == nil {
		more["requirements.txt"] = requirements
	}
	return submit.PackScripts(baseName(file), d, filepath.Join(project, "src"), more)
}

// describe runs describe.py, and returns the topology and the path of its requirements file.
func (s Source) describe(ctx context.Context, project, file string) (d model.Description, requirements string, err error) {
	dir, err := os.MkdirTemp("", "gale-streamparse-")
	if err != nil {
		return d, "", err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	python := exec.CommandContext(ctx, "python3", "-B", "-W", "ignore", "-c", describeScript, file, s.StreamparseEnv, dir)
	python.Dir = project
	python.Stdout, python.Stderr = s.Output, s.Output
	python.WaitDelay = time.Second
	if err := python.Run(); err != nil {
		return d, "", fmt.Errorf("python3 could not read it (%w); it needs streamparse and the project's requirements, as sparse does", err)
	}
	code, codeErr := os.ReadFile(filepath.Join(dir, "topology"))
	text, textErr := os.ReadFile(filepath.Join(dir, "facts"))
	var facts struct {
		Conf         conf.Config
		Requirements string
	}
	if err := errors.Join(codeErr, textErr, json.Unmarshal(text, &facts)); err != nil {
		return d, "", err
	}
	t, err := stormwire.DecodeCode(code)
	if err != nil {
		return d, "", err
	}
	d.Topology = *t
	d.Conf, err = conf.Check(facts.Conf)
	return d, facts.Requirements, err
}
