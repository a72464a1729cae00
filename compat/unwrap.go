package compat

import (
	"errors"
	"fmt"

	"github.com/gale/gale/internal/plan"
	"github.com/gale/gale/internal/stormwire"
	"github.com/gale/gale/thrift/storm"
)

// ErrOldPackages says that Java code was built against Storm 0.9 or 0.10.
var ErrOldPackages = errors.New("it was built for the backtype.storm packages, which no worker of Storm 1 or 2 has: " +
	"rebuild it against org.apache.storm, or submit it with the client of Storm 1.2 and " +
	"-c client.jartransformer.class=org.apache.storm.hack.StormShadeTransformer")

// Unwrap is like [UnwrapShells], and also fails if anything else in t needs a JVM.
func Unwrap(t *storm.StormTopology, jarPath string) error {
	if err := UnwrapShells(t, jarPath); err != nil {
		return err
	}
	topology, err := stormwire.ToPlan(t)
	if err != nil {
		return err
	}
	for _, c := range topology.Components {
		if c.Shell == nil {
			return fmt.Errorf("%s %q is a serialized Java component", c.Kind, c.ID)
		}
		for _, in := range c.Inputs {
			if in.Grouping.Kind == plan.Custom {
				return fmt.Errorf("bolt %q takes %q with a custom Java grouping", c.ID, in.Component)
			}
		}
	}
	if len(t.WorkerHooks) > 0 {
		return errors.New("the topology has worker hooks")
	}
	return nil
}
