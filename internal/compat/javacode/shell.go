package javacode

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/compat/flux"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/classfile"
	"github.com/gale/gale/internal/java/javaser"
	"github.com/gale/gale/internal/thrift/storm"
)

const maxClassBytes = 16 << 20

// stormClasses returns each class name under both of Storm's packages, org.apache.storm and backtype.storm.
func stormClasses(names ...string) (classes []string) {
	for _, name := range names {
		classes = append(classes, "org.apache.storm."+name, "backtype.storm."+name)
	}
	return classes
}

var (
	shellClasses = stormClasses("task.ShellBolt", "spout.ShellSpout")
	// plainWrappers come with Storm or with gale, so a jar may lack them.
	plainWrappers = append(stormClasses("flux.wrappers.bolts.FluxShellBolt", "flux.wrappers.spouts.FluxShellSpout",
		"clojure.RichShellBolt", "clojure.RichShellSpout"), flux.ConnectorSpoutClass, flux.ConnectorBoltClass)
	// workerMethods are the methods of a component that run in a worker. A subclass that overrides one needs a
	// JVM.
	workerMethods = []string{
		"prepare", "execute", "cleanup", "open", "close", "nextTuple", "ack", "fail", "activate", "deactivate",
		"readObject", "readObjectNoData", "readResolve",
	}
)

// UnwrapShells lets native workers run the serialized components of t that are
// plain subclasses of ShellBolt or ShellSpout: it copies their commands into
// their configurations. The Java objects stay, so Storm can still run t.
//
// It leaves other Java components alone. The error says why a subclass counts as Java.
func UnwrapShells(t *storm.StormTopology, jarPath string) error {
	jar, err := zip.OpenReader(jarPath)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil //nolint:nilerr // The check of the jar reports this with a better message.
	}
	defer jar.Close()
	t.Spouts, t.Bolts = maps.Clone(t.Spouts), maps.Clone(t.Bolts)
	for _, id := range slices.Sorted(maps.Keys(t.Spouts)) {
		spout := t.Spouts[id]
		if err := unwrap(spout.SpoutObject, &spout.Common, jar); err != nil {
			return fmt.Errorf("spout %q %w", id, err)
		}
		t.Spouts[id] = spout
	}
	for _, id := range slices.Sorted(maps.Keys(t.Bolts)) {
		bolt := t.Bolts[id]
		if err := unwrap(bolt.BoltObject, &bolt.Common, jar); err != nil {
			return fmt.Errorf("bolt %q %w", id, err)
		}
		t.Bolts[id] = bolt
	}
	return nil
}

// javaObject returns nil for a stream that holds no object, or that only Java can read.
func javaObject(stream []byte) *javaser.Object {
	v, _ := javaser.Decode(stream)
	o, _ := v.(*javaser.Object)
	return o
}

// unwrap copies the command of a plain shell wrapper into the component's configuration. It ignores other objects.
func unwrap(object storm.ComponentObject, common *storm.ComponentCommon, jar fs.FS) error {
	o := javaObject(object.SerializedJava)
	shell := o.Part(shellClasses...)
	if shell == nil {
		return nil
	}
	settings, err := shellSettings(shell)
	for c := o.Class; c != shell.Class && err == nil; c = c.Super {
		err = checkPlain(c.Name, jar)
	}
	if err != nil {
		return fmt.Errorf("is a shell component that counts as Java code: %w", err)
	}
	if sources := partialKeySources(common.Inputs); sources != nil {
		settings[conf.ShellPartialKeySources.Name] = sources
	}
	if err := stormwire.ExtendConf(common, settings); err != nil {
		return fmt.Errorf("is refused: %w", err)
	}
	return nil
}

func shellSettings(shell *javaser.Part) (conf.Config, error) {
	command, ok := javaser.Strings(shell.Field("command", "_command"))
	if !ok || len(command) == 0 {
		return nil, errors.New("its command is empty, or holds a null")
	}
	settings := conf.Config{conf.ShellCommand.Name: command}
	if shell.Field("changeDirectory") == false {
		settings[conf.ShellInResources.Name] = false
	}
	entries, ok := javaser.Entries(shell.Field("env"))
	env := map[string]any{}
	for _, entry := range entries {
		name, isName := entry[0].(string)
		value, isValue := entry[1].(string)
		env[name], ok = value, ok && isName && isValue
	}
	if !ok && shell.Field("env") != nil {
		return nil, errors.New("its environment is not one of the JDK's maps of strings: give setEnv a HashMap")
	}
	if len(env) > 0 {
		settings[conf.ShellEnvironment.Name] = env
	}
	return settings, nil
}

// checkPlain returns an error if a class overrides one of workerMethods. It reads the class file, since an object
// stream does not show methods.
func checkPlain(class string, jar fs.FS) error {
	f, err := jar.Open(classPath(class))
	if err != nil {
		if slices.Contains(plainWrappers, class) {
			return nil
		}
		return fmt.Errorf("its class %s is not in the jar, so what it overrides is unknown: pack it there", class)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxClassBytes))
	var methods []classfile.Method
	if err == nil {
		methods, err = classfile.Methods(data)
	}
	if err != nil {
		return fmt.Errorf("its class %s cannot be read: %w", class, err)
	}
	for _, m := range methods {
		if !m.Static && !m.Bridge && slices.Contains(workerMethods, m.Name) {
			return fmt.Errorf("%s overrides %s: move that into the script, and keep only declareOutputFields and getComponentConfiguration", class, m.Name)
		}
	}
	return nil
}

// partialKeySources returns the inputs that use Storm's PartialKeyGrouping with no custom parts.
func partialKeySources(inputs map[storm.GlobalStreamID]storm.Grouping) (sources [][]string) {
	for source, g := range inputs {
		o := javaObject(g.CustomSerialized)
		part := o.Part(partialKeyClasses...)
		if part == nil || part.Class != o.Class || !hasDefault(part, "assignmentCreator") || !hasDefault(part, "targetSelector") {
			continue
		}
		key, _ := part.Field("fields").(*javaser.Object)
		if fields, ok := javaser.Strings(key.Part(fieldsClasses...).Field("fields", "_fields")); ok || key == nil {
			sources = append(sources, append([]string{source.ComponentID, source.StreamID}, fields...))
		}
	}
	slices.SortFunc(sources, slices.Compare)
	return sources
}

var (
	partialKeyClasses = stormClasses("grouping.PartialKeyGrouping")
	fieldsClasses     = stormClasses("tuple.Fields")
)

// hasDefault reports whether a field is unset, or holds an instance of one of its class's own inner classes.
func hasDefault(part *javaser.Part, field string) bool {
	o, _ := part.Field(field).(*javaser.Object)
	return o == nil || strings.HasPrefix(o.Class.Name, part.Class.Name+"$")
}
