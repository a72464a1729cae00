// Package controls changes what operators can set on a running topology without restarting it. [Service] sets log
// levels, event sampling and metrics, and [Profiles] queues requests to profile workers. Each change is stored, and
// reaches the supervisors with their work.
package controls

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/cluster"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
	"github.com/gale/gale/nimbus/internal/leader/term"
	"github.com/gale/gale/nimbus/internal/leader/topologies"
)

// Service sets log levels, event sampling and metrics.
type Service struct {
	Term       *term.Term
	Topologies *topologies.Editor
	Store      *cluster.ControlStore
	Records    *cluster.RecordStore
	Bases      *cluster.TopologyStore
}

var levelNames = []string{"ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"}

// LogConfig returns a topology's log levels.
func (s *Service) LogConfig(id string) (storm.LogConfig, error) {
	top, err := s.Topologies.Find(topologies.Ref{ID: id})
	if err != nil {
		return storm.LogConfig{}, err
	}
	return storm.LogConfig{NamedLoggerLevel: top.Controls.LogLevels}, nil
}

// SetLogConfig updates and removes the levels of the loggers that it names, and keeps the others.
func (s *Service) SetLogConfig(id string, changes storm.LogConfig) error {
	return s.Topologies.Modify(topologies.Ref{ID: id}, func(top *topologies.Topology) error {
		levels := map[string]storm.LogLevel{}
		for logger, level := range top.Controls.LogLevels {
			level.Action = storm.KeepLevel
			levels[logger] = level
		}
		for logger, level := range changes.NamedLoggerLevel {
			switch {
			case logger == "":
				return errors.New("a logger needs a name: the root logger is called ROOT")
			case level.Action == storm.RemoveLevel:
				delete(levels, logger)
			case level.Action != storm.UpdateLevel:
			case !slices.Contains(levelNames, strings.ToUpper(level.TargetLogLevel)):
				return fmt.Errorf("%.100q is no log level: use one of %s", level.TargetLogLevel, strings.Join(levelNames, ", "))
			default:
				level.ResetLogLevelTimeoutEpoch = 0
				if level.ResetLogLevelTimeoutSecs > 0 {
					level.ResetLogLevelTimeoutEpoch = time.Now().UnixMilli() + 1000*int64(level.ResetLogLevelTimeoutSecs)
				}
				levels[logger] = level
			}
		}
		top.Controls.LogLevels = levels
		return s.Term.StepDownOnError(s.Store.PutLogLevels(s.Term.Context(), id, levels))
	})
}

// Debug answers [storm.Debug], which turns the sampling of events on or off. Turning it off keeps its percentage.
// Unlike in Storm, a setting for the whole topology replaces the settings of its components.
func (s *Service) Debug(args storm.DebugArgs) error {
	return s.Topologies.Modify(topologies.Ref{Name: args.Name}, func(top *topologies.Topology) error {
		if args.Component != "" {
			if err := top.RequireComponent(args.Component); err != nil {
				return err
			}
		}
		if math.IsNaN(args.SamplingPercentage) {
			return errors.New("the sampling percentage is not a number: give one from 0 to 100")
		}
		if args.Enable && !cluster.IsNative(top.Record.Runtime) && top.RequireComponent(model.EventLoggerID) != nil {
			return fmt.Errorf("the workers of %s sample through event loggers, and %q has none: on Storm 1 or later, submit it with topology.eventlogger.executors=1", top.Work.Runtime, args.Name)
		}
		key := cmp.Or(args.Component, top.ID)
		options := storm.DebugOptions{Enable: &args.Enable, SamplingPct: cmp.Or(top.Base.ComponentDebug[key].SamplingPct, new(0.0))}
		if args.Enable {
			options.SamplingPct = new(min(max(args.SamplingPercentage, 0), 100))
		}
		top.Base.ComponentDebug = maps.Collect(maps.All(top.Base.ComponentDebug))
		if args.Component == "" {
			clear(top.Base.ComponentDebug)
		}
		top.Base.ComponentDebug[key] = options
		return s.Term.StepDownOnError(s.Bases.PutBase(s.Term.Context(), top.ID, top.Base))
	})
}

// SetMetrics turns the metrics of a topology's stock workers on or off, if they have such a switch. The layout
// derives that switch from the record when the status is stored.
func (s *Service) SetMetrics(name string, on bool) error {
	return s.Topologies.Modify(topologies.Ref{Name: name}, func(top *topologies.Topology) error {
		top.Record.Workers.MetricsOff = !on
		if err := s.Term.StepDownOnError(s.Records.Put(s.Term.Context(), top.ID, top.Record)); err != nil {
			return err
		}
		return s.Term.StepDownOnError(s.Bases.PutBase(s.Term.Context(), top.ID, top.Base))
	})
}
