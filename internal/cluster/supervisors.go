package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/storm"
)

// NativeRuntime runs Go and shell components without a JVM.
const NativeRuntime = "native"

// IsNative reports whether a runtime has gale's own workers, with or without a JVM as their component host.
func IsNative(runtime string) bool { return runtime == NativeRuntime || jvm.IsHosted(runtime) }

// gale keeps its own facts about a supervisor in these entries of scheduler_meta. A supervisor thus has only one
// node, which appears and disappears as a whole.
const (
	runtimesEntry = "gale.runtimes"
	platformEntry = "gale.platform"
)

// Supervisor is what a live supervisor announces about itself.
type Supervisor struct {
	ID, Host string
	// Ports are its slots.
	Ports, UsedPorts []int32
	// Runtimes are the kinds of worker that it can start. A Java supervisor's runtime follows from its version.
	Runtimes []string
	// Platform is GOOS/GOARCH.
	Platform string
	Version  string
	Started  time.Time
	// Resources are what it offers to the resource-aware scheduler, and Meta its labels.
	Resources map[string]float64
	Meta      map[string]string
	// ServerPort is the port of its Thrift service, or 0.
	ServerPort int32
}

// IsJava reports whether it is a legacy supervisor, and not gale's.
func (s Supervisor) IsJava() bool { return !slices.Contains(s.Runtimes, NativeRuntime) }

// SupervisorStore stores the live supervisors and the drained hosts.
type SupervisorStore struct {
	layout SupervisorLayout
	// family is the runtime family of the Java supervisors that can join this cluster.
	family string
}

// Announce writes a supervisor's ephemeral node, with now as its heartbeat.
func (s *SupervisorStore) Announce(ctx context.Context, sup Supervisor, now time.Time) error {
	meta := map[string]string{}
	maps.Copy(meta, sup.Meta)
	meta[runtimesEntry], meta[platformEntry] = strings.Join(sup.Runtimes, ","), sup.Platform
	return s.layout.AnnounceSupervisor(ctx, sup.ID, storm.SupervisorInfo{
		TimeSecs:      now.Unix(),
		Hostname:      sup.Host,
		AssignmentID:  sup.ID,
		UsedPorts:     ConvertPorts[int64](sup.UsedPorts),
		Meta:          ConvertPorts[int64](sup.Ports),
		SchedulerMeta: meta,
		UptimeSecs:    now.Unix() - sup.Started.Unix(),
		Version:       sup.Version,
		ResourcesMap:  offer(sup.Resources),
		ServerPort:    sup.ServerPort,
	})
}

// All returns the live supervisors, sorted by id.
func (s *SupervisorStore) All(ctx context.Context) ([]Supervisor, error) {
	ids, err := s.layout.SupervisorIDs(ctx)
	if err != nil {
		return nil, err
	}
	read := func(id string, info *storm.SupervisorInfo) (err error) {
		*info, err = s.layout.SupervisorInfo(ctx, id)
		return err
	}
	var all []Supervisor
	err = eachRead(ids, read, func(id string, info storm.SupervisorInfo) {
		sup := Supervisor{
			ID:         id,
			Host:       info.Hostname,
			Ports:      ConvertPorts[int32](info.Meta),
			UsedPorts:  ConvertPorts[int32](info.UsedPorts),
			Runtimes:   strings.FieldsFunc(info.SchedulerMeta[runtimesEntry], func(r rune) bool { return r == ',' }),
			Platform:   info.SchedulerMeta[platformEntry],
			Version:    info.Version,
			Started:    time.Unix(info.TimeSecs-info.UptimeSecs, 0),
			ServerPort: info.ServerPort,
		}
		if len(sup.Runtimes) == 0 {
			sup.Runtimes = []string{jvm.Runtime(s.family, info.Version)}
		}
		delete(info.SchedulerMeta, runtimesEntry)
		delete(info.SchedulerMeta, platformEntry)
		if len(info.SchedulerMeta) > 0 {
			sup.Meta = info.SchedulerMeta
		}
		if len(info.ResourcesMap) > 0 {
			sup.Resources = map[string]float64{}
			AddResources(sup.Resources, info.ResourcesMap)
		}
		all = append(all, sup)
	})
	return all, err
}

// Watch signals when a supervisor may have joined or left, until ctx ends.
func (s *SupervisorStore) Watch(ctx context.Context) <-chan struct{} {
	return s.layout.WatchSupervisors(ctx)
}

// JavaHeartbeat returns the time in the node of a Java supervisor, or 0 if no Java supervisor has this id.
func (s *SupervisorStore) JavaHeartbeat(ctx context.Context, id string) (secs int64, _ error) {
	info, err := s.layout.SupervisorInfo(ctx, id)
	if errors.Is(err, store.ErrNotFound) || info.SchedulerMeta[runtimesEntry] != "" {
		return 0, nil
	}
	return info.TimeSecs, err
}

// Drained returns the hosts that must run no workers.
func (s *SupervisorStore) Drained(ctx context.Context) (map[string]bool, error) {
	return s.layout.Drained(ctx)
}

// SetDrained adds a host to the drained ones, or removes it from them.
func (s *SupervisorStore) SetDrained(ctx context.Context, host string, drained bool) error {
	return s.layout.SetDrained(ctx, host, drained)
}

// ConvertPorts converts between the two integer types in which ports are stored.
func ConvertPorts[To, From int32 | int64](numbers []From) []To {
	converted := make([]To, len(numbers))
	for i, n := range numbers {
		converted[i] = To(n)
	}
	return converted
}
