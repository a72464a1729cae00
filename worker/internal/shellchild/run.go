// Package shellchild is the child's side of the multilang protocol. It runs one Go spout or bolt as a shell component
// of another engine, such as Apache Storm. Start reading at [Run].
//
// The component runs on gale's own runtime, inside a small wrapper topology whose other components are stubs for the
// parent. So Keep, ticks, a blocking Next and restarts work as they always do, while other goroutines answer the
// parent.
package shellchild

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/engine/blueprint"
	"github.com/gale/gale/internal/engine/deadletter"
	"github.com/gale/gale/internal/engine/shellwire"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/model/workerlink"
	"github.com/gale/gale/internal/thrift/gale"
	"github.com/gale/gale/worker/internal/running"
)

const (
	// queueSize is how many tuples wait between the component and the parent, at each step.
	queueSize = 256
	// stopGrace is short, since the parent takes nothing more.
	stopGrace = 2 * time.Second
)

// adapter translates between the parent's messages and the wrapper topology, for a spout or for a bolt.
type adapter interface {
	// handleMessage deals with one message of the parent.
	handleMessage(ctx context.Context, m *shellwire.Message, worker *running.Worker)
}

// Run serves the parent until ctx or its input ends. component is the id of the
// spout or bolt in program. If it is empty, the parent runs the whole program, and says which.
func Run(ctx context.Context, program *blueprint.Blueprint, component string, in io.Reader, out io.Writer) error {
	reader := shellwire.JSON{}.NewReader(in, func(text []byte) { slog.Warn("the parent sent no message", "text", string(text)) })
	var m shellwire.Message
	if err := reader.Read(&m); err != nil {
		return fmt.Errorf("read the handshake: %w", err)
	}
	s, err := newWrapperTopology(m.Setup, program, component)
	if err != nil {
		return err
	}
	p := &parent{out: out}
	var r adapter
	if s.own.Role == model.Spout {
		r = newSpoutAdapter(s, p)
	} else {
		r = newBoltAdapter(s, p)
	}
	if err := os.WriteFile(filepath.Join(s.PidDir, strconv.Itoa(os.Getpid())), nil, 0o600); err != nil {
		return err
	}
	p.send(object{"pid": os.Getpid()})
	worker, err := s.start()
	if err != nil {
		return err
	}

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		for ctx.Err() == nil {
			if err := reader.Read(&m); err != nil {
				end(err)
				return
			}
			r.handleMessage(ctx, &m, worker)
		}
	}()
	go running.Poll(ctx, func() bool {
		for _, e := range worker.TakeErrors() {
			p.report(e.Message)
		}
		return false
	})
	<-ctx.Done()
	if err = context.Cause(ctx); errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) {
		err = nil
	}
	return errors.Join(err, worker.Stop(stopGrace))
}

// findComponent returns the component that the parent wants, and the program's configuration. It fails if the program
// needs something that multilang cannot do.
func findComponent(program *blueprint.Blueprint, named, inParent string) (*blueprint.Component, conf.Config, error) {
	described, err := program.Describe()
	if err != nil {
		return nil, nil, err
	}
	scope := described.Topology
	if named == "" {
		named = inParent
	} else if c := scope.Component(named); c != nil {
		// The parent's topology decides the component's inputs, so the program's own do not count.
		scope.Components = []model.Component{{ID: c.ID, Role: c.Role, Streams: c.Streams}}
	}
	c := program.Component(named)
	if c == nil {
		var ids []string
		for _, c := range program.Components() {
			ids = append(ids, c.ID)
		}
		return nil, nil, fmt.Errorf("the Go program has no component %q: give its launcher one of %q as an argument", named, ids)
	}
	if obstacles := scope.StormObstacles(described.Conf); len(obstacles) > 0 {
		return nil, nil, fmt.Errorf("this Go program needs a gale cluster, because %s", strings.Join(obstacles, ", and "))
	}
	return c, described.Conf, nil
}

func (s *wrapperTopology) start() (*running.Worker, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	id, _ := s.Conf["storm.id"].(string)
	spec := &workerlink.Spec{
		TopologyID: id, Node: "guest", Incarnation: 1, ResourceDir: dir, PidDir: s.PidDir, Tasks: s.tasks,
		// The stubs learn of outcomes through tuple trees, whether or not the parent has ackers.
		Conf: conf.Merge(s.Conf, conf.Config{
			conf.TopologyAckerExecutors.Name: 1, conf.TopologyExecutorReceiveBufferSize.Name: queueSize,
			// No barrier can pass through the parent.
			conf.CheckpointsEnabled.Name: false,
		}),
	}
	// The parent deletes its worker's directory, so the dead letters are kept among the logs.
	spec.Controls.Storage.DeadLetters, err = filepath.Abs(filepath.Join(conf.StormLogDir.Get(s.Conf), deadletter.Dir(conf.TopologyName.Get(s.Conf))))
	if err != nil {
		return nil, err
	}
	if s.own.Role == model.Spout {
		spec.Conf[conf.TopologyEnableMessageTimeouts.Name] = false // The parent times its tuples.
	}
	for _, c := range s.code.Components() {
		spec.Topology.Components = append(spec.Topology.Components, c.Component)
	}
	spec.Directive = s.directive(s.own.Role == model.Bolt)
	return running.Start(spec, &s.code, nil, slog.Default())
}

func (s *wrapperTopology) directive(active bool) gale.Directive {
	return gale.Directive{Active: active, Assignment: gale.Assignment{Slots: []gale.Slot{{Node: "guest", Executors: s.executors}}}}
}
