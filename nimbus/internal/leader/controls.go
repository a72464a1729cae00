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

	"github.com/gale/gale/thrift/gale"
	"github.com/gale/gale/thrift/storm"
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
				if level.ResetLogLevelTimeoutEpoch = 0; level.ResetLogLevelTimeoutSecs > 0 {
					level.ResetLogLevelTimeoutEpoch = time.Now().UnixMilli() + 1000*int64(level.ResetLogLevelTimeoutSecs)
				}
				levels[logger] = level
			}
		}
		top.controls.LogLevels = levels
		return t.wrote(t.State.PutLogLevels(t.ctx, id, levels))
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
		return t.wrote(t.State.PutCredentials(t.ctx, top.ID, top.controls.Credentials))
	})
}

// Debug answers [storm.Debug]. Turning the sampling off keeps its percentage.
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
		key := cmp.Or(args.Component, top.ID)
		options := storm.DebugOptions{Enable: &args.Enable, SamplingPct: cmp.Or(top.Base.ComponentDebug[key].SamplingPct, new(0.0))}
		if args.Enable {
			options.SamplingPct = new(min(max(args.SamplingPercentage, 0), 100))
		}
		top.Base.ComponentDebug = writable(top.Base.ComponentDebug)
		top.Base.ComponentDebug[key] = options
		return t.wrote(t.State.PutBase(t.ctx, top.ID, top.Base))
	})
}

func (t *topology) requireComponent(id string) error {
	if !slices.ContainsFunc(t.Record.Tasks, func(run gale.ComponentTasks) bool { return run.Component == id }) {
		return fmt.Errorf("topology %q has no component %.300q", t.Base.Name, id)
	}
	return nil
}

// concerns reports whether a request is for the worker in a slot.
func concerns(request storm.ProfileRequest, slot gale.Slot) bool {
	return request.NodeInfo.Node == slot.Host && slices.Equal(request.NodeInfo.Port, []int64{int64(slot.Port)})
}

// isPlaced reports whether a request is for one of the topology's workers.
func (t *topology) isPlaced(request storm.ProfileRequest) bool {
	return slices.ContainsFunc(t.Assignment.Slots, func(slot gale.Slot) bool { return concerns(request, slot) })
}

func sameSubject(a, b storm.ProfileRequest) bool {
	return a.Action == b.Action && a.NodeInfo.Node == b.NodeInfo.Node && slices.Equal(a.NodeInfo.Port, b.NodeInfo.Port)
}

// RequestProfile stores a request for a worker, in the place of any with the same action.
func (t *Term) RequestProfile(id string, request storm.ProfileRequest) error {
	return t.adjust(Ref{ID: id}, func(top *topology) error {
		if request.Action < storm.StopProfile || request.Action > storm.RestartWorker {
			return fmt.Errorf("%s is no action of the profiler", request.Action)
		}
		if !top.isPlaced(request) {
			return fmt.Errorf("topology %q has no worker on the host %.300q and the port %.100s", top.Base.Name, request.NodeInfo.Node, fmt.Sprint(request.NodeInfo.Port))
		}
		others := slices.DeleteFunc(slices.Clone(top.controls.Profiles), func(open storm.ProfileRequest) bool { return sameSubject(open, request) })
		top.controls.Profiles = append(others, request)
		return t.wrote(t.State.PutProfile(t.ctx, id, request))
	})
}

// FinishProfile answers [gale.FinishProfile].
func (t *Term) FinishProfile(id string, done storm.ProfileRequest) error {
	err := t.adjust(Ref{ID: id}, func(top *topology) error {
		return t.dropProfiles(top, func(open storm.ProfileRequest) bool {
			return sameSubject(open, done) && open.TimeStamp == done.TimeStamp
		})
	})
	if errors.As(err, new(*storm.NotAliveException)) {
		return nil
	}
	return err
}

// dropProfiles needs writing, and a topology that is not published yet.
func (t *Term) dropProfiles(top *topology, chosen func(storm.ProfileRequest) bool) error {
	var kept []storm.ProfileRequest
	for _, open := range top.controls.Profiles {
		if !chosen(open) {
			kept = append(kept, open)
		} else if err := t.wrote(t.State.DeleteProfile(t.ctx, top.ID, open)); err != nil {
			return err
		}
	}
	top.controls.Profiles = kept
	return nil
}

// PendingProfiles answers [storm.GetComponentPendingProfileActions].
func (t *Term) PendingProfiles(args storm.PendingProfilesArgs) (pending []storm.ProfileRequest, _ error) {
	top, err := t.find(Ref{ID: args.ID})
	if err != nil {
		return nil, err
	}
	for _, request := range top.controls.Profiles {
		if request.Action == args.Action && slices.ContainsFunc(top.Assignment.Slots, func(slot gale.Slot) bool {
			return concerns(request, slot) && top.tasksByComponent(slot, true)[args.ComponentID] > 0
		}) {
			pending = append(pending, request)
		}
	}
	return pending, nil
}
