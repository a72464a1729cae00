package plugins

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/model"
	"github.com/gale/gale/internal/thrift"
	"github.com/gale/gale/internal/thrift/storm"
)

// Cluster is what an IScheduler sees.
type Cluster struct {
	Supervisors []Supervisor `json:"supervisors"`
	Topologies  []Topology   `json:"topologies"`
	Blacklisted []string     `json:"blacklisted"`
}

// Supervisor becomes Storm's SupervisorDetails.
type Supervisor struct {
	ID        string             `json:"id"`
	Host      string             `json:"host"`
	Ports     []int32            `json:"ports"`
	Meta      map[string]string  `json:"meta"`
	Resources map[string]float64 `json:"resources"`
}

// Topology becomes Storm's TopologyDetails, and its assignment.
type Topology struct {
	ID string `json:"id"`
	// Version changes with the topology's code or configuration.
	Version    int64      `json:"-"`
	Owner      string     `json:"owner"`
	NumWorkers int32      `json:"numWorkers"`
	LaunchSecs int32      `json:"launchSecs"`
	Executors  []Executor `json:"executors"`
	// Workers are the live ones.
	Workers []Worker `json:"workers"`
}

// Executor is an executor with its component.
type Executor struct {
	model.Executor
	Component string `json:"component"`
}

// Worker is a slot with its executors.
type Worker struct {
	Node      string           `json:"node"`
	Port      int32            `json:"port"`
	Executors []model.Executor `json:"executors"`
}

// Placement is what the scheduler has decided for a topology.
type Placement struct {
	Workers []Worker `json:"workers"`
	// Status is the scheduler's own remark.
	Status string `json:"status"`
}

// SortWorkers puts workers and their executors into one order, so that equal assignments compare as equal.
func SortWorkers(workers []Worker) {
	for i := range workers {
		workers[i].Executors = slices.SortedFunc(slices.Values(workers[i].Executors), func(a, b model.Executor) int { return cmp.Compare(a.First, b.First) })
	}
	slices.SortFunc(workers, func(a, b Worker) int { return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Port, b.Port)) })
}

// After returns the cluster as it is once the placements are carried out.
func (c Cluster) After(placements map[string]Placement) Cluster {
	c.Topologies = slices.Clone(c.Topologies)
	for i, t := range c.Topologies {
		c.Topologies[i].Workers = append([]Worker(nil), placements[t.ID].Workers...)
		SortWorkers(c.Topologies[i].Workers)
	}
	return c
}

// A Scheduler calls the IScheduler of a host. It is not safe for concurrent use.
type Scheduler struct {
	Host *Host
	// Load returns a topology's code and configuration. They can be large, so each JVM gets each version only once.
	Load func(id string) (storm.StormTopology, conf.Config, error)

	sentTo *process
	sent   map[string]int64
}

// Schedule returns the placement of each topology, by its id.
func (s *Scheduler) Schedule(ctx context.Context, c Cluster) (placements map[string]Placement, _ error) {
	err := s.Host.call(ctx, "schedule", func(p *process) (any, error) { return s.arguments(p, c) }, &placements)
	if err != nil {
		s.sentTo = nil
	}
	return placements, err
}

func (s *Scheduler) arguments(p *process, c Cluster) (any, error) {
	type loaded struct {
		Topology
		Code []byte      `json:"code,omitempty"`
		Conf conf.Config `json:"conf,omitempty"`
	}
	topologies, versions := make([]loaded, len(c.Topologies)), map[string]int64{}
	for i, t := range c.Topologies {
		topologies[i].Topology, versions[t.ID] = t, t.Version
		if version, known := s.sent[t.ID]; known && version == t.Version && p == s.sentTo {
			continue
		}
		code, cfg, err := s.Load(t.ID)
		if err == nil {
			topologies[i].Conf = cfg
			topologies[i].Code, err = thrift.Marshal(&code)
		}
		if err != nil {
			return nil, fmt.Errorf("topology %s: %w", t.ID, err)
		}
	}
	s.sentTo, s.sent = p, versions
	return arguments{"supervisors": c.Supervisors, "topologies": topologies, "blacklisted": c.Blacklisted}, nil
}
