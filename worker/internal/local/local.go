// Package local runs a whole topology in this process, with no daemon. It serves gale local, worker.Run and package
// workertest. Start reading at [Start].
package local

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/running"
	"github.com/gale/gale/worker/internal/transport"
)

// Options configure a local run.
type Options struct {
	Name string
	// Workers is their number. If there are several, they talk to each other over loopback.
	Workers     int
	ResourceDir string
	Logger      *slog.Logger
}

// Cluster is a running topology.
type Cluster struct {
	Workers []*running.Worker
	// DeadLetters is the location of the dead letters. It exists only once one has been stored.
	DeadLetters string
	pidDir      string
}

// Start runs a topology.
func Start(code *blueprint.Blueprint, opts Options) (_ *Cluster, err error) {
	described, err := code.Describe()
	if err != nil {
		return nil, err
	}
	spec := workerlink.Spec{
		TopologyID: topologyID(opts.Name, time.Now().Unix()), Node: "local", Incarnation: 1,
		Conf:     conf.Merge(conf.Defaults(), conf.Config{conf.TopologyName.Name: opts.Name}, described.Conf),
		Topology: described.Topology, ResourceDir: opts.ResourceDir,
	}
	if err := model.CheckGuarantee(&spec.Topology, spec.Conf); err != nil {
		return nil, err
	}
	spec.Tasks, err = model.Number(&spec.Topology, spec.Conf)
	if err != nil {
		return nil, err
	}
	c := &Cluster{}
	c.pidDir, err = os.MkdirTemp("", "gale-pids-")
	if err != nil {
		return nil, err
	}
	spec.PidDir, spec.CheckpointDir = c.pidDir, filepath.Join(c.pidDir, "checkpoints")
	slots, listeners := make([]gale.Slot, opts.Workers), make([]net.Listener, opts.Workers)
	defer func() {
		if err != nil {
			for _, l := range listeners {
				if l != nil {
					_ = l.Close()
				}
			}
			_ = c.Stop(time.Second)
		}
	}()
	if err := c.configureStorage(&spec, opts); err != nil {
		return nil, err
	}
	for i := range slots {
		slots[i] = gale.Slot{Node: spec.Node, Host: "127.0.0.1"}
		if opts.Workers > 1 {
			listeners[i], err = transport.Listen("127.0.0.1:0")
			if err != nil {
				return nil, err
			}
			slots[i].Port = int32(listeners[i].Addr().(*net.TCPAddr).Port)
		}
	}
	assignRoundRobin(&spec, slots)
	spec.Directive = gale.Directive{Active: true, Assignment: gale.Assignment{Slots: slots}}
	for i, slot := range slots {
		spec.Port = slot.Port
		w, err := running.Start(&spec, code, listeners[i], opts.Logger)
		if err != nil {
			return nil, err
		}
		c.Workers = append(c.Workers, w)
	}
	return c, nil
}

// assignRoundRobin gives the tasks to the slots in turn, in the order of their declaration.
func assignRoundRobin(spec *workerlink.Spec, slots []gale.Slot) {
	runs := map[string]model.ComponentTasks{}
	for _, run := range spec.Tasks {
		runs[run.Component] = run
	}
	turn := 0
	for _, c := range spec.Topology.Components {
		for id := runs[c.ID].First; id <= runs[c.ID].Last; id++ {
			slot := &slots[turn%len(slots)]
			slot.Executors = append(slot.Executors, model.Executor{First: id, Last: id})
			turn++
		}
	}
}

// Finished reports whether every spout has ended, and all tuples have been processed.
func (c *Cluster) Finished() bool { return running.Finished(c.Workers...) }

// Failure says why a worker cannot go on, if one cannot.
func (c *Cluster) Failure() (err error) {
	for _, w := range c.Workers {
		err = errors.Join(err, context.Cause(w.Failed))
	}
	return err
}

// Stop drains and closes all workers.
func (c *Cluster) Stop(grace time.Duration) error {
	errs := make([]error, len(c.Workers))
	var stopping sync.WaitGroup
	for i, w := range c.Workers {
		stopping.Go(func() { errs[i] = w.Stop(grace) })
	}
	stopping.Wait()
	return errors.Join(errors.Join(errs...), os.RemoveAll(c.pidDir))
}
