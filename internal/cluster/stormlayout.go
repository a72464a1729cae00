package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/gale/gale/internal/cluster/store"
	"github.com/gale/gale/internal/cluster/stormwire"
	"github.com/gale/gale/internal/conf"
	"github.com/gale/gale/internal/java/jvm"
	"github.com/gale/gale/internal/thrift/storm"
)

// StormLayout is the [Layout] of Apache Storm: gzipped Thrift structs under /storms, /assignments and so on.
type StormLayout struct{ nodes nodes }

// NewStormLayout returns Storm's layout in s.
func NewStormLayout(s store.Store) *StormLayout { return &StormLayout{nodes{s}} }

// Family implements [Layout].
func (*StormLayout) Family() string { return jvm.Storm }

// Store implements [Layout].
func (s *StormLayout) Store() store.Store { return s.nodes.Store }

// RejectForeign implements [TopologyLayout].
func (s *StormLayout) RejectForeign(ctx context.Context) error {
	const foreignRoot = "/topology"
	ids, err := s.nodes.Children(ctx, foreignRoot)
	if err != nil || len(ids) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s/%s is a topology of JStorm, which gale cannot take over: kill it there, or give gale another storm.zookeeper.root",
		ErrUnreadable, foreignRoot, ids[0])
}

// TopologyIDs implements [TopologyLayout].
func (s *StormLayout) TopologyIDs(ctx context.Context) ([]string, error) {
	return s.nodes.Children(ctx, stormsRoot)
}

// Base implements [TopologyLayout].
func (s *StormLayout) Base(ctx context.Context, id string) (base storm.StormBase, err error) {
	err = s.nodes.get(ctx, stormsRoot+"/"+id, &base)
	return base, err
}

// PutBase implements [TopologyLayout].
func (s *StormLayout) PutBase(ctx context.Context, id string, base storm.StormBase) error {
	return s.nodes.put(ctx, stormsRoot+"/"+id, base)
}

// RemoveTopology implements [TopologyLayout]. The assignment goes first, since Storm's Nimbus cannot start while an
// assignment has no status.
func (s *StormLayout) RemoveTopology(ctx context.Context, id string) error {
	return s.nodes.deleteAll(ctx, assignmentsRoot+"/"+id, stormsRoot+"/"+id)
}

// PurgeTopology implements [TopologyLayout]. Every layout has Storm's nodes, so [TopologyStore.Purge] deletes those.
func (*StormLayout) PurgeTopology(context.Context, string) error { return nil }

// AssignmentIDs implements [AssignmentLayout].
func (s *StormLayout) AssignmentIDs(ctx context.Context) ([]string, error) {
	return s.nodes.Children(ctx, assignmentsRoot)
}

// Assignment implements [AssignmentLayout].
func (s *StormLayout) Assignment(ctx context.Context, id string) (a storm.Assignment, err error) {
	err = s.nodes.get(ctx, assignmentsRoot+"/"+id, &a)
	return a, err
}

// PutAssignment implements [AssignmentLayout].
func (s *StormLayout) PutAssignment(ctx context.Context, id string, a Assignment, owner, codeDir string) error {
	return s.nodes.put(ctx, assignmentsRoot+"/"+id, a.Storm(owner, codeDir))
}

// SupervisorIDs implements [SupervisorLayout].
func (s *StormLayout) SupervisorIDs(ctx context.Context) ([]string, error) {
	return s.nodes.Children(ctx, supervisorsRoot)
}

// SupervisorInfo implements [SupervisorLayout].
func (s *StormLayout) SupervisorInfo(ctx context.Context, id string) (info storm.SupervisorInfo, err error) {
	err = s.nodes.get(ctx, supervisorsRoot+"/"+id, &info)
	return info, err
}

// AnnounceSupervisor implements [SupervisorLayout].
func (s *StormLayout) AnnounceSupervisor(ctx context.Context, id string, info storm.SupervisorInfo) error {
	return s.nodes.announce(ctx, supervisorsRoot+"/"+id, info)
}

// WatchSupervisors implements [SupervisorLayout].
func (s *StormLayout) WatchSupervisors(ctx context.Context) <-chan struct{} {
	return s.nodes.Watch(ctx, supervisorsRoot)
}

// Storm stores no drained hosts, so they lie under /gale.
const drainedRoot = "/gale/drained"

// drainedPrefix keeps the node of a host named "." valid.
const drainedPrefix = "host-"

// Drained implements [SupervisorLayout].
func (s *StormLayout) Drained(ctx context.Context) (map[string]bool, error) {
	names, err := s.nodes.Children(ctx, drainedRoot)
	hosts := map[string]bool{}
	for _, name := range names {
		if host, err := url.QueryUnescape(name[min(len(name), len(drainedPrefix)):]); err == nil {
			hosts[host] = true
		}
	}
	return hosts, err
}

// SetDrained implements [SupervisorLayout].
func (s *StormLayout) SetDrained(ctx context.Context, host string, drained bool) error {
	path := drainedRoot + "/" + drainedPrefix + url.QueryEscape(host)
	if !drained {
		return s.nodes.Delete(ctx, path)
	}
	return s.nodes.Put(ctx, path, nil)
}

// javaForm turns Go's form encoding into that of java.net.URLEncoder.
var javaForm = strings.NewReplacer("~", "%7E", "%2A", "*")

func errorsPath(topologyID, component string) string {
	name := javaForm.Replace(url.QueryEscape(component))
	if name == "." || name == ".." {
		// ZooKeeper has no such nodes.
		name = strings.Repeat("%2E", len(name))
	}
	return errorsRoot + "/" + topologyID + "/" + name
}

// ReportError implements [ErrorLayout].
func (s *StormLayout) ReportError(ctx context.Context, topologyID, component string, report storm.ErrorInfo) error {
	data, err := stormwire.Encode(report)
	if err != nil {
		return err
	}
	path := errorsPath(topologyID, component)
	if _, err := s.nodes.Append(ctx, path+"/e", data); err != nil {
		return err
	}
	if err := s.nodes.Put(ctx, path+"-last-error", data); err != nil {
		return err
	}
	names, err := s.nodes.Children(ctx, path)
	for ; err == nil && len(names) > ErrorsKept; names = names[1:] {
		err = s.nodes.Delete(ctx, path+"/"+names[0])
	}
	return err
}

// Errors implements [ErrorLayout].
func (s *StormLayout) Errors(ctx context.Context, topologyID, component string) ([]storm.ErrorInfo, error) {
	var reports []storm.ErrorInfo
	err := eachChild(ctx, s.nodes, errorsPath(topologyID, component), func(_ string, report storm.ErrorInfo) {
		report.Error = conf.MaskedText(report.Error)
		reports = append(reports, report)
	})
	slices.Reverse(reports)
	return reports, err
}

// LastError implements [ErrorLayout].
func (s *StormLayout) LastError(ctx context.Context, topologyID, component string) ([]storm.ErrorInfo, error) {
	var report storm.ErrorInfo
	switch err := s.nodes.get(ctx, errorsPath(topologyID, component)+"-last-error", &report); {
	case err == nil:
		report.Error = conf.MaskedText(report.Error)
		return []storm.ErrorInfo{report}, nil
	case errors.Is(err, store.ErrNotFound), errors.Is(err, ErrUnreadable):
		return nil, nil
	default:
		return nil, err
	}
}

// JavaAddress implements [NimbusLayout]. Storm's daemons use the same port as gale's.
func (*StormLayout) JavaAddress(self Address) Address { return self }

// JavaLeader implements [NimbusLayout]. Storm's Nimbuses take part in the same election as gale's.
func (s *StormLayout) JavaLeader(ctx context.Context) (Address, bool, error) {
	return electedLeader(ctx, s.nodes)
}
