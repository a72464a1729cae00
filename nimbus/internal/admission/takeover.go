package admission

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/compat/javacode"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/storm"
)

// Stored is what the blobs of a topology hold.
type Stored struct {
	Code    storm.StormTopology
	Conf    conf.Config
	JarPath string
}

// TakeOver returns the record of a topology that a Java Nimbus has run, without its blobs. before is its earlier
// record, if any. The topology is already running, so only what gale needs is checked.
func (p Policy) TakeOver(s Stored, before cluster.Record) (cluster.Record, error) {
	runtime := before.Runtime
	if jvm.Family(runtime) == "" {
		family := p.Dialect.Family()
		if runtime != "" && javacode.CheckRunsOnStock(&s.Code, s.Conf, s.JarPath) != nil {
			return before, nil
		}
		// If the topology names no version, a Java supervisor runs it with its own.
		javaOnly := slices.DeleteFunc(slices.Clone(p.Supervisors), func(s cluster.Supervisor) bool { return !s.IsJava() })
		wanted := wantedRuntime(family, &s.Code, s.Conf)
		runtime = cmp.Or(jvm.Closest(runtimesOf(javaOnly), wanted), jvm.Closest(runtimesOf(p.Supervisors), wanted), wanted)
	}
	record, _, err := describe(&s.Code, s.Conf, runtime)
	if err != nil {
		return record, err
	}
	record.CodeVersion = max(before.CodeVersion, 1)
	taken := Submission{Record: record, Conf: s.Conf, Code: s.Code}
	err = taken.addFiles()
	return taken.Record, err
}

// ChangeRuntime returns a topology's record under another runtime. It unwraps the shell components of s,
// and gives its configuration the secret that the new workers use.
func (p Policy) ChangeRuntime(s *Stored, r cluster.Record, runtime string) (cluster.Record, error) {
	cfg, err := conf.Check(conf.Config{conf.TopologyRuntime.Name: runtime})
	if err != nil {
		return r, err
	}
	wasNative := cluster.IsNative(r.Runtime)
	if wasNative && !cluster.IsNative(runtime) {
		if err := s.fixTasks(&r); err != nil {
			return r, err
		}
	}
	choice, err := p.chooseRuntime(&s.Code, conf.Merge(s.Conf, cfg), s.JarPath)
	if err != nil {
		return r, err
	}
	r.Runtime, r.WhyStock = choice.name, ""
	if err := checkForStorm(r.Runtime, s.Conf); err != nil {
		return r, err
	}
	if wasNative != cluster.IsNative(r.Runtime) {
		s.Conf = maps.Clone(s.Conf)
		if err := p.secureTransport(s.Conf, r.Runtime); err != nil {
			return r, err
		}
	}
	r.Needs = SystemNeeds(r, s.Conf)
	moved := Submission{Record: r}
	err = moved.addJar(s.JarPath)
	return moved.Record, err
}
