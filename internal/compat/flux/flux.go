// Package flux reads the YAML files of Storm's Flux, as far as they declare shell components and connectors.
// [Read] substitutes placeholders (substitute.go), merges the includes (classpath.go finds those that are resources),
// and builds the topology (build.go).
package flux

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
)

// ErrJava is wrapped by the error for a file that only a JVM can build.
var ErrJava = errors.New("it needs Java")

// Options say what to read.
type Options struct {
	File string
	// Properties, if not empty, is a file whose values replace ${name}.
	Properties string
	// Environment replaces ${ENV-NAME} by that variable.
	Environment bool
	// ClassPath holds the includes that are resources. Nil means [ProjectClassPath].
	ClassPath ClassPath
	// OnClassPath says that File and Properties are also read from ClassPath.
	OnClassPath bool
	// Warn is called for input that Flux also ignores, but that is probably an error.
	Warn func(string)
	// Complete, if set, checks the connectors, and declares their streams.
	Complete func(*model.Topology) error
}

// Read returns a file's topology, and its name if it has one.
func Read(o Options) (d model.Description, name string, err error) {
	r, merged, err := readDefinition(o)
	if err != nil {
		return d, "", err
	}
	d.Topology = merged.build(o.Warn)
	if r.err != nil {
		return d, "", r.err
	}
	d.Conf, err = conf.Check(merged.config)
	if err == nil && o.Complete != nil {
		err = o.Complete(&d.Topology)
	}
	if err == nil {
		d.Topology.ResolveInputs()
		err = model.Validate(&d.Topology)
	}
	if err != nil {
		return d, "", fmt.Errorf("%s: %w", o.File, err)
	}
	return d, merged.name, nil
}

// readDefinition merges a file with its includes. Errors in their content are left in the reader.
func readDefinition(o Options) (*reader, *definition, error) {
	if o.ClassPath == nil {
		o.ClassPath = ProjectClassPath(o.File)
	}
	r := &reader{Options: o}
	if err := r.loadProperties(); err != nil {
		return nil, nil, err
	}
	merged := &definition{config: conf.Config{}}
	top := r.load(o.File, o.OnClassPath)
	r.merge(merged, top, true)
	for _, include := range top.get("includes").list() {
		include.allowKeys("file", "resource", "override")
		file, isResource := include.require("file").text(), include.get("resource").flag()
		if r.err != nil {
			break
		}
		// Flux looks only in the working directory. gale also looks beside the including file.
		if _, err := os.Stat(file); err != nil && !isResource && !filepath.IsAbs(file) && !o.OnClassPath {
			file = filepath.Join(filepath.Dir(o.File), file)
		}
		included := r.load(file, isResource)
		if len(included.get("includes").list()) > 0 {
			o.Warn(file + ": as in Flux, the includes of an included file are ignored")
		}
		r.merge(merged, included, include.get("override").flag())
	}
	return r, merged, nil
}

// reader reads one file and its includes. It keeps only the first error, so that its callers need not check each
// step.
type reader struct {
	Options
	properties map[string]string
	err        error
}

func (r *reader) open(file string, isResource bool) (fs.File, error) {
	if isResource {
		return r.ClassPath.open(file)
	}
	return os.Open(file)
}

func (r *reader) load(file string, isResource bool) node {
	text, err := r.readText(file, isResource)
	if err == nil {
		text, err = r.substitute(file, text)
	}
	var values conf.Config
	if err == nil {
		values, err = conf.ParseYAML(file, bytes.NewReader(text))
	}
	if r.err == nil {
		r.err = err
	}
	return node{reader: r, file: file, value: map[string]any(values)}
}

// definition is a file together with its includes.
type definition struct {
	name                 string
	config               conf.Config
	beans, spouts, bolts []node
	streams, hooks       []node
}

func (r *reader) merge(d *definition, file node, override bool) {
	if file.get("topology").value != nil {
		file.fail("this is a topology of pyleus, and no Flux file; build it with pyleus build, and submit that jar with pyleus submit or gale jar")
	}
	file.allowKeys("name", "config", "includes", "components", "spouts", "bolts", "streams", "topologySource", "workerHooks")
	if source := file.get("topologySource"); source.value != nil {
		source.fail("%w: declare spouts, bolts and streams in its place", ErrJava)
	}
	d.hooks = append(d.hooks, file.get("workerHooks").list()...)
	if name := file.get("name").text(); name != "" && (override || d.name == "") {
		d.name = name
	}
	if config := file.get("config").entries(); override {
		maps.Copy(d.config, config)
	} else {
		d.config = conf.Merge(config, d.config)
	}
	d.beans = r.mergeByID(d.beans, file.get("components"), override)
	d.spouts = r.mergeByID(d.spouts, file.get("spouts"), override)
	d.bolts = r.mergeByID(d.bolts, file.get("bolts"), override)
	d.streams = append(d.streams, file.get("streams").list()...)
}

func (r *reader) mergeByID(known []node, more node, override bool) []node {
	for _, item := range more.list() {
		id := item.require("id").text()
		item.path = fmt.Sprintf("%s %q", strings.TrimSuffix(more.path, "s"), id)
		switch at := indexOf(known, id); {
		case at < 0:
			known = append(known, item)
		case known[at].file == item.file:
			r.Warn(fmt.Sprintf("%s: %s is declared twice; as in Flux, the later one counts", item.file, item.path))
			fallthrough
		case override:
			known[at] = item
		}
	}
	return known
}

func indexOf(items []node, id string) int {
	return slices.IndexFunc(items, func(n node) bool { return n.get("id").text() == id })
}
