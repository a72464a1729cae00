package pack

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gale/gale/connector/registry"
	"github.com/gale/gale/internal/client/submit"
	"github.com/gale/gale/internal/compat/flux"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

func (s Source) packFlux() (*submit.PackedTopology, error) {
	d, name, err := flux.Read(flux.Options{File: s.Path, Properties: s.Properties, Environment: s.EnvFilter, Warn: s.warn, Complete: registry.Complete})
	if errors.Is(err, flux.ErrJava) {
		err = fmt.Errorf("%w. To run it with Java, give a jar that has Flux and the classes: gale jar JAR %s %s, or the same with gale local", err, FluxClass, s.Path)
	}
	if err != nil {
		return nil, err
	}
	resources := cmp.Or(s.Resources, s.findScripts())
	if resources != "" {
		s.warnOfUnpackedScripts(&d.Topology, resources)
	} else if slices.ContainsFunc(d.Topology.Components, func(c model.Component) bool { return c.Kind != model.Connector }) {
		s.warn("there is no folder " + filepath.Join(filepath.Dir(s.Path), "resources") + ", so the topology has no scripts; see --resources")
	}
	return submit.PackScripts(cmp.Or(name, baseName(s.Path)), d, resources, nil)
}

// findScripts returns the first directory "resources" on the class path of the Flux file's project, or "".
func (s Source) findScripts() (found string) {
	if s.Resources != "" {
		return ""
	}
	for _, place := range flux.ProjectClassPath(s.Path) {
		switch dir := filepath.Join(place, "resources"); {
		case !exists(dir) || dir == found:
		case found == "":
			found = dir
		default:
			s.warn(fmt.Sprintf("the scripts come from %s, and %s is not packed; merge the two, or choose one with --resources", found, dir))
		}
	}
	return found
}

func (s Source) warnOfUnpackedScripts(t *model.Topology, resources string) {
	isScript := func(word string) bool {
		return !filepath.IsAbs(word) && slices.Contains([]string{".py", ".js", ".rb", ".sh", ".pl", ".php"}, filepath.Ext(word))
	}
	for _, c := range t.Components {
		at := slices.IndexFunc(c.Command, isScript)
		if at < 0 || !conf.ShellInResources.Get(c.Conf) {
			continue
		}
		if script := c.Command[at]; !filepath.IsLocal(script) || !exists(filepath.Join(resources, script)) {
			s.warn(fmt.Sprintf("%s %q runs %s, which is not in %s, and so is not packed", c.Role, c.ID, script, resources))
		}
	}
}
