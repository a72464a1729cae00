// Package javacode inspects the serialized Java objects of a submitted topology, to tell which workers can run it.
//
// Many topologies have Java only as wrappers around shell commands. [UnwrapForNative] extracts those commands, and
// reports what else needs a JVM. [CheckRunsOnStock] reports what needs native workers, and [UnwrapForHost] what needs
// stock workers.
package javacode

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/jar"
	"github.com/gale/gale/internal/thrift/storm"
)

// ErrOldPackages is the error for a topology whose Java code was built against Storm 0.9 or 0.10.
var ErrOldPackages = errors.New("it was built for the backtype.storm packages, which no worker of Storm 1 or 2 has: " +
	"rebuild it against org.apache.storm, or submit it with the client of Storm 1.2 and " +
	"-c client.jartransformer.class=org.apache.storm.hack.StormShadeTransformer")

// ErrNeedsNative is wrapped by the error for a topology that stock workers cannot run.
var ErrNeedsNative = errors.New("only native workers can run it")

// UnwrapForNative is like [UnwrapShells], and also fails if anything else in t needs a JVM.
func UnwrapForNative(t *storm.StormTopology, jarPath string) error {
	if err := UnwrapShells(t, jarPath); err != nil {
		return err
	}
	topology, err := stormwire.ToModel(t)
	if err != nil {
		return err
	}
	for _, c := range topology.Components {
		if c.Kind == model.Java {
			return fmt.Errorf("%s %q is a serialized Java component", c.Role, c.ID)
		}
		for _, in := range c.Inputs {
			if in.Grouping.Kind == model.Custom {
				return fmt.Errorf("bolt %q takes %q with a custom Java grouping", c.ID, in.Component)
			}
		}
	}
	if len(t.WorkerHooks) > 0 {
		return errors.New("the topology has worker hooks")
	}
	return nil
}

// CheckRunsOnStock returns an error that says why stock workers cannot run a topology, or nil if they can.
func CheckRunsOnStock(t *storm.StormTopology, cfg conf.Config, jarPath string) error {
	topology, err := stormwire.ToModel(t)
	if err != nil {
		return err
	}
	if len(conf.Tasks.Get(cfg)) > 0 {
		return fmt.Errorf("%w, because %s numbers its tasks", ErrNeedsNative, conf.Tasks.Name)
	}
	manifest, _ := jar.Inspect(jarPath)
	notGo := !topology.IsGo()
	if manifest != nil && !notGo {
		manifest.Restore(topology)
	}
	// A stock worker runs Java components and Java groupings, so only the rest is checked.
	topology.Components = slices.DeleteFunc(topology.Components, func(c model.Component) bool {
		return t.Spouts[c.ID].SpoutObject.Shell == nil && t.Bolts[c.ID].BoltObject.Shell == nil
	})
	if manifest == nil || notGo {
		for i, c := range topology.Components {
			topology.Components[i].Inputs = slices.DeleteFunc(c.Inputs, func(in model.Input) bool { return in.Grouping.Kind == model.Custom })
		}
	}
	if obstacles := topology.StormObstacles(cfg); len(obstacles) > 0 {
		return fmt.Errorf("%w, because %s", ErrNeedsNative, strings.Join(obstacles, ", and "))
	}
	return nil
}

// HasOldPackages reports whether a topology's Java objects show it to be built for Storm 0.9 or 0.10, or for JStorm.
func HasOldPackages(t *storm.StormTopology) bool {
	var objects [][]byte
	for _, spout := range t.Spouts {
		objects = append(objects, spout.SpoutObject.SerializedJava)
	}
	for _, bolt := range t.Bolts {
		objects = append(objects, bolt.BoltObject.SerializedJava)
	}
	return t.StormVersion == "" && slices.ContainsFunc(objects, func(o []byte) bool {
		return bytes.Contains(o, []byte("backtype.storm.")) || bytes.Contains(o, []byte("backtype/storm/"))
	})
}
