package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/cluster/nimbusclient"
	"github.com/gale/gale/internal/compat/javacode"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// Import copies topologies from one cluster to another. It changes nothing in the first.
type Import struct {
	From, To *nimbusclient.Client
	// Names selects the topologies to copy. If it is empty, all are copied.
	Names []string
	// Inactive keeps the spouts of the copies from running.
	Inactive bool
	// JarDir gets the jar of each topology that must be rebuilt.
	JarDir string
	Output io.Writer
}

// Run copies the topologies. It goes on after one that fails, and skips those that the new cluster already has.
func (im Import) Run(ctx context.Context) error {
	s, err := readSource(ctx, im.From)
	if err != nil {
		return fmt.Errorf("the old cluster: %w", err)
	}
	dir, err := os.MkdirTemp("", "gale-import")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var errs []error
	for _, name := range im.Names {
		if !slices.ContainsFunc(s.summary.Topologies, func(t storm.TopologySummary) bool { return t.Name == name }) {
			errs = append(errs, fmt.Errorf("the old cluster has no topology %.200q", name))
		}
	}
	for _, listed := range s.summary.Topologies {
		if len(im.Names) > 0 && !slices.Contains(im.Names, listed.Name) || listed.Status == storm.Killed.String() {
			continue
		}
		t, err := s.fetch(ctx, listed.ID, dir)
		if err == nil {
			err = im.copy(ctx, s, t)
		}
		if errors.As(err, new(*storm.AlreadyAliveException)) {
			fmt.Fprintf(im.Output, "Left alone, since it exists: %s\n", listed.Name)
		} else if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", listed.Name, err))
		} else {
			fmt.Fprintf(im.Output, "Imported topology: %s\n", listed.Name)
		}
	}
	return errors.Join(errs...)
}

func (im Import) copy(ctx context.Context, s source, t fetchedTopology) error {
	cfg := t.ownConf(s.conf)
	if unwrapped := t.code; s.old {
		if needsJava := javacode.UnwrapForNative(&unwrapped, t.jar); needsJava != nil {
			return im.saveJarForRebuild(t, fmt.Errorf("%w, and %w", needsJava, s.rebuildAdvice()))
		}
		cfg[conf.TopologyRuntime.Name] = cluster.NativeRuntime
	}
	t.keepRebalances(cfg)
	s.keepJStormSettings(t, cfg)
	text, err := cfg.MarshalJSON()
	if err != nil {
		return err
	}
	jar, err := os.Open(t.jar)
	if err != nil {
		return err
	}
	defer jar.Close()
	location, err := im.To.Upload(ctx, jar)
	if err != nil {
		return err
	}
	options := &storm.SubmitOptions{InitialStatus: storm.InitiallyActive}
	if im.Inactive || t.Status == storm.Inactive.String() {
		options.InitialStatus = storm.InitiallyInactive
	}
	_, err = storm.SubmitTopologyWithOpts.Call(ctx, im.To, storm.SubmitArgs{Name: t.Name, UploadedJarLocation: location, JSONConf: string(text), Topology: t.code, Options: options})
	return err
}

// saveJarForRebuild saves the jar of a topology that cannot be copied, and returns the error for the user. The
// topology's serialized objects name the old classes, so its main class must build it again.
func (im Import) saveJarForRebuild(t fetchedTopology, needsJava error) error {
	if err := model.ValidateName(t.Name); err != nil {
		return err
	}
	saved := filepath.Join(im.JarDir, t.Name+".imported.jar")
	from, err := os.Open(t.jar)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(saved, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return fmt.Errorf("%w; its jar is not saved: %w", needsJava, err)
	}
	_, err = io.Copy(to, from)
	if err = errors.Join(err, to.Close()); err != nil {
		return fmt.Errorf("cannot write %s: %w", saved, errors.Join(err, os.Remove(saved)))
	}
	return fmt.Errorf("%w; its jar is now %s", needsJava, saved)
}

// ownConf returns what the topology has set, and those of the old cluster's defaults that concern topologies and still hold.
func (t fetchedTopology) ownConf(nimbus conf.Config) conf.Config {
	own := conf.Config{}
	for key, value := range t.conf {
		hasPrefix := func(prefixes ...string) bool {
			return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(key, p) })
		}
		inherited := reflect.DeepEqual(value, nimbus[key])
		switch {
		case value == nil, hasPrefix("storm.id", "storm.local.", "storm.zookeeper.", "nimbus.", "topology.executor."):
		case inherited && (!hasPrefix("topology.") || strings.Contains(fmt.Sprint(value), "backtype.")):
		default:
			own[key] = value
		}
	}
	return own
}

// keepRebalances takes the numbers of workers and executors from the running topology, since a rebalance may have
// changed them. The numbers of tasks are already in the code.
func (t fetchedTopology) keepRebalances(cfg conf.Config) {
	executors, workers := map[string]int32{}, map[string]bool{}
	for _, e := range t.Executors {
		executors[e.ComponentID]++
		workers[fmt.Sprint(e.Host, ":", e.Port)] = true
	}
	if len(workers) == 0 {
		return
	}
	if _, set := cfg[conf.TopologyAckerExecutors.Name]; !set {
		cfg[conf.TopologyAckerExecutors.Name] = conf.TopologyWorkers.Get(cfg)
	}
	cfg[conf.TopologyWorkers.Name] = len(workers)
	for id, count := range executors {
		if spout, ok := t.code.Spouts[id]; ok {
			spout.Common.ParallelismHint = &count
			t.code.Spouts[id] = spout
		} else if bolt, ok := t.code.Bolts[id]; ok {
			bolt.Common.ParallelismHint = &count
			t.code.Bolts[id] = bolt
		}
	}
}
