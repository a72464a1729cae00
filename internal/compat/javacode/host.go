package javacode

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// stockOnlyNames are the classes, packages and methods that work only within a stock worker, with what they stand for.
var stockOnlyNames = []struct{ name, meaning string }{
	{"com.alibaba.jstorm.transactional.", "JStorm's transactional topologies"},
	{"com.alibaba.jstorm.batch.", "JStorm's batch topologies"},
	{"backtype.storm.topology.IRichBatchBolt", "JStorm's batch tuples"},
	{"backtype.storm.topology.Control", "JStorm's control messages"},
	{"com.alibaba.jstorm.task.master.", "JStorm's topology master"},
	{"com.alibaba.jstorm.task.execute.", "the inside of JStorm's worker"},
	{"getZkCluster", "the ZooKeeper client of JStorm's worker"},
	{"org.apache.storm.executor.", "the inside of Storm's worker"},
	{"org.apache.storm.daemon.worker.", "the inside of Storm's worker"},
}

// stockOnlyKeys change what a topology does, in a way that the component host does not follow.
var stockOnlyKeys = []string{"topology.enable.classloader", "topology.master.user.defined.stream.class", "enable.key.range.field.group"}

// HostTraits describe where a topology would run.
type HostTraits struct {
	// Release is that of Storm or JStorm.
	Release      string
	HasZooKeeper bool
}

// UnwrapForHost prepares a topology with Java code for native workers that have a JVM as their component host, or says
// why those cannot run it faithfully. It unwraps the Go components and the connectors, which the worker runs itself.
func UnwrapForHost(t *storm.StormTopology, cfg conf.Config, jarPath string, on HostTraits) error {
	jar, err := zip.OpenReader(jarPath)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return fmt.Errorf("its jar cannot be read (%w); build it again", err)
	}
	defer jar.Close()
	if err := checkKeys(cfg); err != nil {
		return err
	}
	t.Spouts, t.Bolts = maps.Clone(t.Spouts), maps.Clone(t.Bolts)
	classes := classScanner{jar: jar, seen: map[string]bool{}}
	prepare := func(id string, object storm.ComponentObject, common *storm.ComponentCommon) error {
		if unwrapped := *common; unwrap(object, &unwrapped, jar) == nil && on.isRunByWorker(unwrapped) {
			*common = unwrapped
		}
		if strings.HasPrefix(id, model.TridentPrefix) && !on.HasZooKeeper {
			return errors.New("it uses Trident, which needs ZooKeeper; gale dev starts one if Storm is installed when it starts")
		}
		if meaning := classes.findStockOnly(object.SerializedJava); meaning != "" {
			return fmt.Errorf("%q uses %s", id, meaning)
		}
		return notePartialKeys(common)
	}
	for _, id := range slices.Sorted(maps.Keys(t.Spouts)) {
		spout := t.Spouts[id]
		if err := prepare(id, spout.SpoutObject, &spout.Common); err != nil {
			return err
		}
		t.Spouts[id] = spout
	}
	for _, id := range slices.Sorted(maps.Keys(t.Bolts)) {
		bolt := t.Bolts[id]
		if err := prepare(id, bolt.BoltObject, &bolt.Common); err != nil {
			return err
		}
		t.Bolts[id] = bolt
	}
	return checkMixture(t)
}

func checkKeys(cfg conf.Config) error {
	for _, key := range stockOnlyKeys {
		if v := cfg[key]; v != nil && fmt.Sprint(v) != "false" {
			return fmt.Errorf("it sets %s", key)
		}
	}
	if loggers := fmt.Sprint(cfg["topology.event.logger.register"]); strings.Count(loggers, "class:") > strings.Count(loggers, ".FileBasedEventLogger") {
		return errors.New("it registers an event logger of its own")
	}
	return nil
}

// isRunByWorker reports whether an unwrapped shell component is one that the worker runs itself: a connector, or Go
// code. Before Storm 2.6 the JVM keeps the latter, since Java bolts then expect each whole number from it as a Long.
func (on HostTraits) isRunByWorker(common storm.ComponentCommon) bool {
	own, _ := stormwire.ParseConf(common.JSONConf) // Without it, the component has no command.
	c := (&model.Encoded{Kind: model.Java, Conf: own}).Decode()
	return c.Kind == model.Connector || !c.NeedsHost() && jvm.Family(on.Release) == jvm.Storm && !jvm.Before(on.Release, 2, 6)
}

// notePartialKeys lets the worker's own tasks apply Storm's PartialKeyGrouping when they send to this component.
func notePartialKeys(common *storm.ComponentCommon) error {
	sources := partialKeySources(common.Inputs)
	if sources == nil {
		return nil
	}
	return stormwire.ExtendConf(common, conf.Config{conf.ShellPartialKeySources.Name: sources})
}

// checkMixture refuses what cannot pass between the JVM and the worker's own tasks.
func checkMixture(wire *storm.StormTopology) error {
	t, err := stormwire.ToModel(wire)
	if err != nil {
		return err
	}
	for _, c := range t.Components {
		if c.DeclaresWatermarks() {
			return fmt.Errorf("%s %q sends watermarks, which do not pass through Java components", c.Role, c.ID)
		}
		for _, in := range c.Inputs {
			if source := t.Component(in.Component); in.Grouping.Kind == model.Custom && source != nil && !source.NeedsHost() {
				return fmt.Errorf("bolt %q takes %q with a custom Java grouping, which only a Java component can apply", c.ID, in.Component)
			}
		}
	}
	return nil
}

// maxScannedClasses bounds the work for one topology.
const maxScannedClasses = 5000

var (
	className       = regexp.MustCompile(`[\w$]+(?:[./][\w$]+)*`)
	frameworkPrefix = regexp.MustCompile(`^(org\.apache\.storm|backtype\.storm|storm\.trident|com\.alibaba\.jstorm)\.`)
)

// classScanner searches serialized objects, and the jar's classes that they name, for [stockOnlyNames]. It does not
// follow what those classes refer to in turn, since a large jar may bundle all of Storm.
type classScanner struct {
	jar  fs.FS
	seen map[string]bool
}

func (s classScanner) findStockOnly(serialized []byte) string {
	if meaning := stockOnlyIn(serialized); meaning != "" {
		return meaning
	}
	for _, name := range serializedClassNames(serialized) {
		if s.seen[name] || len(s.seen) >= maxScannedClasses || frameworkPrefix.MatchString(name) {
			continue
		}
		s.seen[name] = true
		if f, err := s.jar.Open(classPath(name)); err == nil {
			class, _ := io.ReadAll(io.LimitReader(f, maxClassBytes)) // The JVM reports a damaged class.
			_ = f.Close()
			if meaning := stockOnlyIn(bytes.ReplaceAll(class, []byte("/"), []byte("."))); meaning != "" {
				return meaning
			}
		}
	}
	return ""
}

// serializedClassNames finds the class descriptors of an object stream by their form: the tag 0x72, a length, and a
// name. That also works for a stream whose classes write their own data, which only Java could parse.
func serializedClassNames(stream []byte) (names []string) {
	const classDescriptor = 0x72
	for at := 0; at+3 < len(stream); at++ {
		if end := at + 3 + int(stream[at+2]); stream[at] == classDescriptor && stream[at+1] == 0 && end <= len(stream) {
			if name := stream[at+3 : end]; len(name) > 0 && len(className.Find(name)) == len(name) {
				names = append(names, string(name))
			}
		}
	}
	return names
}

func stockOnlyIn(data []byte) string {
	for _, known := range stockOnlyNames {
		if bytes.Contains(data, []byte(known.name)) {
			return known.meaning
		}
	}
	return ""
}
