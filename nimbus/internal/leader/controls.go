package leader

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift/storm"
)

// adjust publishes what change makes of a copy of a topology. change stores it, and must not write to its maps.
func (t *Term) adjust(ref Ref, change func(*topology) error) error {
	return t.change(func() error {
		top, err := t.find(ref)
		if err != nil {
			return err
		}
		next := *top
		if err = change(&next); err == nil {
			t.publish(next)
		}
		return err
	})
}

func writable[V any](m map[string]V) map[string]V { return maps.Collect(maps.All(m)) }

var levelNames = []string{"ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"}

// LogConfig returns a topology's log levels.
func (t *Term) LogConfig(id string) (storm.LogConfig, error) {
	top, err := t.find(Ref{ID: id})
	if err != nil {
		return storm.LogConfig{}, err
	}
	return storm.LogConfig{NamedLoggerLevel: top.controls.LogLevels}, nil
}

// SetLogConfig updates and removes the levels of the loggers that it names, and keeps the others.
func (t *Term) SetLogConfig(id string, changes storm.LogConfig) error {
	return t.adjust(Ref{ID: id}, func(top *topology) error {
		levels := map[string]storm.LogLevel{}
		for logger, level := range top.controls.LogLevels {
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
		top.controls.LogLevels = levels
		return t.wrote(t.State.Controls.PutLogLevels(t.ctx, id, levels))
	})
}

// AddCredentials lays new credentials over a topology's present ones.
func (t *Term) AddCredentials(name string, credentials storm.Credentials) error {
	return t.adjust(Ref{Name: name}, func(top *topology) error {
		if owner := credentials.TopoOwner; owner != "" && owner != top.Base.Owner {
			return &storm.AuthorizationException{Msg: fmt.Sprintf("the credentials are for a topology of %.300q, but %q belongs to %q", owner, name, top.Base.Owner)}
		}
		top.controls.Credentials = writable(top.controls.Credentials)
		maps.Copy(top.controls.Credentials, credentials.Creds)
		return t.wrote(t.State.Credentials.Put(t.ctx, top.ID, top.controls.Credentials))
	})
}

// Debug answers [storm.Debug]. Turning the sampling off keeps its percentage.
// Unlike in Storm, a setting for the whole topology replaces those of its components.
func (t *Term) Debug(args storm.DebugArgs) error {
	return t.adjust(Ref{Name: args.Name}, func(top *topology) error {
		if args.Component != "" {
			if err := top.requireComponent(args.Component); err != nil {
				return err
			}
		}
		if math.IsNaN(args.SamplingPercentage) {
			return errors.New("the sampling percentage is not a number: give one from 0 to 100")
		}
		if args.Enable && top.work.Runtime != "" && top.requireComponent(model.EventLoggerID) != nil {
			return fmt.Errorf("the workers of %s sample through event loggers, and %q has none: on Storm 1 or later, submit it with topology.eventlogger.executors=1", top.work.Runtime, args.Name)
		}
		key := cmp.Or(args.Component, top.ID)
		options := storm.DebugOptions{Enable: &args.Enable, SamplingPct: cmp.Or(top.Base.ComponentDebug[key].SamplingPct, new(0.0))}
		if args.Enable {
			options.SamplingPct = new(min(max(args.SamplingPercentage, 0), 100))
		}
		top.Base.ComponentDebug = writable(top.Base.ComponentDebug)
		if args.Component == "" {
			clear(top.Base.ComponentDebug)
		}
		top.Base.ComponentDebug[key] = options
		return t.wrote(t.State.Topologies.PutBase(t.ctx, top.ID, top.Base))
	})
}

func (t *topology) requireComponent(id string) error {
	if !slices.ContainsFunc(t.Record.Tasks, func(run model.ComponentTasks) bool { return run.Component == id }) {
		return fmt.Errorf("topology %q has no component %.300q", t.Base.Name, id)
	}
	return nil
}
