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

// These entries of scheduler_meta keep a supervisor in one node, which comes and goes as a whole.
const (
	runtimesEntry = "gale.runtimes"
	platformEntry = "gale.platform"
)

// Supervisor is what a live supervisor says of itself.
type Supervisor struct {
	ID, Host string
	// Ports are its slots.
	Ports, UsedPorts []int32
	// Runtimes are the kinds of worker that it can start. Those of a Java supervisor follow from its version.
	Runtimes []string
	// Platform is GOOS/GOARCH.
	Platform string
	Version  string
	Started  time.Time
	// Resources are what it offers to the resource-aware scheduler, and Meta its labels.
	Resources map[string]float64
	Meta      map[string]string
	// ServerPort is that of its Thrift service, or 0.
	ServerPort int32
}

// IsJava reports whether it is Storm's or JStorm's own supervisor.
func (s Supervisor) IsJava() bool { return !slices.Contains(s.Runtimes, NativeRuntime) }

// JavaSupervisorBeat returns the time in the node of a Java supervisor, or 0 if there is no such node.
func (s *State) JavaSupervisorBeat(ctx context.Context, id string) (secs int64, _ error) {
	info, err := s.supervisorInfo(ctx, id)
	if errors.Is(err, store.ErrNotFound) || info.SchedulerMeta[runtimesEntry] != "" {
		return 0, nil
	}
	return info.TimeSecs, err
}

// AnnounceSupervisor writes a supervisor's ephemeral node, as of now.
func (s *State) AnnounceSupervisor(ctx context.Context, sup Supervisor, now time.Time) error {
	meta := map[string]string{}
	maps.Copy(meta, sup.Meta)
	meta[runtimesEntry], meta[platformEntry] = strings.Join(sup.Runtimes, ","), sup.Platform
	return s.announceSupervisor(ctx, sup.ID, storm.SupervisorInfo{
		TimeSecs:      now.Unix(),
		Hostname:      sup.Host,
		AssignmentID:  sup.ID,
		UsedPorts:     convert[int64](sup.UsedPorts),
		Meta:          convert[int64](sup.Ports),
		SchedulerMeta: meta,
		UptimeSecs:    now.Unix() - sup.Started.Unix(),
		Version:       sup.Version,
		ResourcesMap:  offer(sup.Resources),
		ServerPort:    sup.ServerPort,
	})
}

// Answers reports whether the store can be reached.
func (s *State) Answers(ctx context.Context) bool {
	_, err := s.store.Children(ctx, nimbusesRoot)
	return err == nil
}

// Supervisors returns the live supervisors, sorted by id.
func (s *State) Supervisors(ctx context.Context) ([]Supervisor, error) {
	var all []Supervisor
	err := s.eachSupervisor(ctx, func(id string, info storm.SupervisorInfo) {
		sup := Supervisor{
			ID:         id,
			Host:       info.Hostname,
			Ports:      convert[int32](info.Meta),
			UsedPorts:  convert[int32](info.UsedPorts),
			Runtimes:   strings.FieldsFunc(info.SchedulerMeta[runtimesEntry], func(r rune) bool { return r == ',' }),
			Platform:   info.SchedulerMeta[platformEntry],
			Version:    info.Version,
			Started:    time.Unix(info.TimeSecs-info.UptimeSecs, 0),
			ServerPort: info.ServerPort,
		}
		if len(sup.Runtimes) == 0 {
			sup.Runtimes = []string{jvm.Runtime(s.family(), info.Version)}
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

// WatchSupervisors signals when a supervisor may have come or gone, until ctx ends.
func (s *State) WatchSupervisors(ctx context.Context) <-chan struct{} {
	return s.supervisorStore().Watch(ctx, supervisorsRoot)
}

func convert[To, From int32 | int64](numbers []From) []To {
	converted := make([]To, len(numbers))
	for i, n := range numbers {
		converted[i] = To(n)
	}
	return converted
}
